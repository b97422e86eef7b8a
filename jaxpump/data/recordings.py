"""One file to one recording, or to its table as it stands."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxpump.data.files import read_columns
from jaxpump.data.files.column import Column
from jaxpump.data.options import ReadOptions
from jaxpump.data.roles import Roles
from jaxpump.data.samples import scaled
from jaxpump.data.tach import read_tach
from jaxpump.data.timing import Timing, same_rate
from jaxpump.data.units import pressure_reference, to_base
from jaxpump.errors import InputError, naming
from jaxpump.signals.recording import Channel, Recording


@dataclass(frozen=True, eq=False)
class FileRecording(Recording):
    """With what its file held besides, and whether each pressure is `gauge` or `absolute`."""

    left_out: Mapping[str, str] = field(default_factory=dict)
    references: Mapping[str, str | None] = field(default_factory=dict)


def read_recording(
    path: str | Path,
    options: ReadOptions | None = None,
    *,
    tach_file: str | Path | None = None,
    tach_rate: float | None = None,
) -> Recording:
    """Read one file. Long channels stay on disk and are read slice by slice.

    Args:
        path: A file in any of the formats that the manual lists.
        options: What the file does not say. `pattern` and `label` play no part here.
        tach_file: A separate file with the tachometer or speed channel.
        tach_rate: That channel's rate in Hz, where its file gives none.

    Returns:
        An unlabelled recording with pressures in MPa. Its channels follow the order of
        `options.signal`, or else of their lower-case names; an only signal is called `signal`.
    """
    options = options or ReadOptions()
    with naming(path):
        own = replace(options, tach="none") if tach_file else options
        roles = Roles(read_columns(Path(path)), own)
        timing = Timing(roles, options.rate)
        signals = roles.choose_signals(options.signal)
        found = [_channel(path, name, column, timing) for name, column in signals.items()]
        fastest, start = max(found, key=lambda pair: pair[0].rate)
        if options.rate and not same_rate(options.rate, fastest.rate):
            raise InputError(
                f"the file gives a rate of {fastest.rate:g} Hz, not the {options.rate:g} Hz given "
                "for it. Correct that rate, or name a time column's unit, as in --time t:ms. "
                "If the file is wrong, add --time none."
            )
        for channel, own_start in found:
            _check_together(channel, own_start, fastest, start)
        column = roles.choose_tach()
        tach = read_tach(column, timing, tach_rate, fastest, start) if column else None
    if tach_file:
        tach = _tach_from_file(Path(tach_file), options, tach_rate, fastest, start)
    return FileRecording(
        str(path),
        tuple(channel for channel, _ in found),
        rpm=options.rpm or roles.nominal_rpm(),
        tach=tach,
        pulses_per_rev=options.pulses_per_rev,
        given_rate=options.rate,
        left_out=roles.left_out({*signals.values(), *timing.clocks, *filter(None, [column])}),
        references={name: pressure_reference(roles.unit(c)) for name, c in signals.items()},
    )


class TableColumn(NamedTuple):
    """A column's name (its position from 1 if it has none), unit as written, and `[rows]`."""

    name: str
    unit: str | None
    values: np.ndarray


def read_table(path: str | Path) -> list[TableColumn]:
    """The numeric columns of a file in any supported format, in order, complete and unconverted.

    `to_base(column.unit)` gives the factor to MPa, seconds or degrees.
    """
    with naming(path):
        columns = [column for column in read_columns(Path(path)) if len(column.samples) > 1]
        if not columns:
            raise InputError("holds no column of numbers.")
        for column in columns:
            if column.problem or column.blank:
                raise InputError(column.problem or column.blank)
        return [TableColumn(c.name, c.unit, np.asarray(c.samples[:], float)) for c in columns]


def _channel(
    path: str | Path, name: str, column: Column, timing: Timing
) -> tuple[Channel, float | None]:
    """The channel, and the time of its first sample if the file gives it."""
    samples, clock = timing.locate(column)
    rate = timing.rate(column, len(samples), clock)
    unit = timing.roles.unit(column)
    factor, unit = to_base(unit) if to_base(unit)[1] == "MPa" else (1.0, unit)
    samples = scaled(samples, factor, f"{path}: in '{column.path}', ")
    return Channel(name, samples, rate, unit), clock.start if clock else column.start


def _check_together(
    channel: Channel, own_start: float | None, fastest: Channel, start: float | None
) -> None:
    slack = 1.5 / channel.rate
    if own_start is not None and start is not None and abs(own_start - start) > slack:
        raise InputError(
            f"'{channel.name}' starts {abs(own_start - start):g} s "
            f"{'after' if own_start > start else 'before'} '{fastest.name}'. Cut them to one "
            "start, choose with --signal, or give --time none and --rate if they are simultaneous."
        )
    if abs(channel.duration - fastest.duration) > 0.02 * fastest.duration + slack:
        raise InputError(
            f"'{channel.name}' lasts {channel.duration:g} s and '{fastest.name}' "
            f"{fastest.duration:g} s. Give each its own rate or time column, "
            "or choose with --signal."
        )


def _tach_from_file(
    path: Path, options: ReadOptions, rate: float | None, signal: Channel, start: float | None
) -> Channel:
    with naming(path):
        roles = Roles(read_columns(path), ReadOptions(rate=rate, tach=options.tach))
        column = roles.choose_tach()
        if column is None and len(roles.signals) != 1:
            raise InputError("has no plain tachometer channel. Name it with --tach.")
        column = column or roles.signals[0]
        channel = read_tach(column, Timing(roles, rate), rate, signal, start)
        return replace(channel, name="tach") if column.name.isdigit() else channel
