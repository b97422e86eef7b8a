"""What a data set holds and what looks wrong with it, before any training."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxpump.data import ReadOptions, parse_conditions, read_dataset, select
from jaxpump.data.conditions import name_of
from jaxpump.data.domains import banded_conditions
from jaxpump.data.pattern import near_misses
from jaxpump.data.samples import blocks
from jaxpump.errors import InputError
from jaxpump.names import HEALTHY_NAMES, canonical, listing, natural_key
from jaxpump.signals.recording import Channel, Recording
from jaxpump.signals.shaft import shaft_track

_some = partial(listing, limit=5)
_ENOUGH = 1000
"""Samples needed before a pile at one value means anything; slow sensors repeat themselves."""


class Flaw(NamedTuple):
    """Something that looks wrong.

    Attributes:
        kind: `unreadable`, `unmatched`, `not finite`, `dead channel`, `clipping`, `duplicate`,
            `label copy`, `missing class`, `mixed rates` or `shaft speed`.
        message: What was seen, and where.
    """

    kind: str
    message: str


@dataclass(frozen=True, eq=False)
class Inspection:
    """The result of `inspect`.

    Attributes:
        table: A row per class and combination of conditions, which form its index, with
            `recordings`, `seconds`, and as text `rate` in Hz and `speed` in rpm.
        signals: The channels' names and units.
        findings: Empty if nothing looks wrong.
        left_out: The files' columns and lines that are not used, by what they were taken for.
    """

    table: pd.DataFrame
    signals: tuple[str, ...]
    findings: tuple[Flaw, ...]
    left_out: dict[str, list[str]]


def inspect(
    data: str | Path | Sequence[Recording],
    options: ReadOptions | None = None,
    *,
    where: str | None = None,
) -> Inspection:
    """Summarise and check a data set, given as `read_dataset` takes it or as recordings.

    A file that cannot be read is a finding, unless none can. `where` keeps only the recordings
    that match, such as `rpm=900` or `label=healthy`.
    """
    errors: list[InputError] = []
    findings = []
    if isinstance(data, str | Path):
        recordings = read_dataset(data, options, on_error=errors.append)
        if options and options.pattern and (left := near_misses(Path(data), options.pattern)):
            findings.append(Flaw("unmatched", f"The pattern leaves out {_some(left)}."))
    else:
        recordings = list(data)
    if not recordings:
        raise errors[0] if errors else InputError("There are no recordings to inspect.")
    wanted = parse_conditions(where) if where else {}
    recordings = select(recordings, wanted)
    findings += [Flaw("unreadable", str(error)) for error in errors]
    # Measured conditions are shown and checked by their ranges, as a fit groups them.
    banded = zip(recordings, banded_conditions(recordings), strict=True)
    recordings = [replace(each, conditions=conditions) for each, conditions in banded]
    findings += _signal_findings(recordings)
    if "label" not in wanted:
        findings += _class_findings(recordings)
    findings += _rate_findings(recordings)
    speeds = {each: _speed(each, findings) for each in recordings}
    signals = tuple(f"{c.name} [{c.unit}]" if c.unit else c.name for c in recordings[0].channels)
    left_out: dict[str, list[str]] = {}
    pairs = (pair for each in recordings for pair in getattr(each, "left_out", {}).items())
    for name, role in dict.fromkeys(pairs):
        left_out.setdefault(role, []).append(name)
    return Inspection(_table(recordings, speeds), signals, tuple(findings), left_out)


def _table(recordings: list[Recording], speeds: dict[Recording, float | None]) -> pd.DataFrame:
    keys = list(dict.fromkeys(key for each in recordings for key in each.conditions))
    groups = defaultdict(list)
    for each in recordings:
        groups[*(each.conditions.get(key, "") for key in keys), each.label or ""].append(each)
    order = sorted(groups, key=lambda cells: [natural_key(cell) for cell in cells])
    rows = [
        {
            "recordings": len(group),
            "seconds": sum(each.duration for each in group),
            "rate": listing(f"{each.rate:g}" for each in group),
            "speed": _span([rpm for each in group if (rpm := speeds[each])]),
        }
        for group in map(groups.__getitem__, order)
    ]
    return pd.DataFrame(rows, pd.MultiIndex.from_tuples(order, names=[*keys, "label"]))


def _speed(recording: Recording, findings: list[Flaw]) -> float | None:
    """The mean measured speed, or else the nominal one; why it is unusable joins `findings`."""
    if recording.tach is not None:
        try:
            return 60 * float(np.ptp(shaft_track(recording).revolutions)) / recording.duration
        except InputError as error:
            findings.append(Flaw("shaft speed", str(error)))
    return recording.rpm


def _span(speeds: list[float]) -> str:
    ends = (min(speeds), max(speeds)) if speeds else ()
    return " to ".join(dict.fromkeys(f"{speed:.0f}" for speed in ends))


class _Scan:
    """One pass over a channel, in bounded memory."""

    def __init__(self, channel: Channel) -> None:
        self.length, self.not_finite, self.flat_tail = len(channel.samples), 0, 0
        self.extremes: Counter[float] = Counter()
        self.changes, digest, last = 0, hashlib.sha256(), None
        for block in blocks(channel.samples):
            digest.update(np.ascontiguousarray(block, np.float32).data)
            changes = block[::-1] != block[-1]
            carried = self.flat_tail if last == block[-1] else 0
            self.flat_tail = int(changes.argmax()) if changes.any() else carried + len(block)
            self.changes += int(np.count_nonzero(np.diff(block)))
            last = block[-1]
            self.not_finite += int(np.count_nonzero(~np.isfinite(block)))
            levels, counts = np.unique(block[np.isfinite(block)], return_counts=True)
            for index in {*range(len(levels))[:2], *range(len(levels))[-2:]}:
                self.extremes[float(levels[index])] += int(counts[index])
        self.digest, self.is_constant = digest.digest(), self.flat_tail == self.length

    def fault(self) -> tuple[str, str] | None:
        """The kind of finding and how to word it."""
        if self.not_finite:
            return "not finite", "has NaN or infinite samples"
        if self.is_constant:
            return "dead channel", "is constant"
        if set(self.extremes) == {0, 1} and self.changes < self.length / 20:
            return "label copy", "only steps between 0 and 1, as a label does,"
        if self.flat_tail >= max(_ENOUGH, self.length / 10):
            return "dead channel", "stops changing before the end"
        levels = sorted(self.extremes)
        if len(levels) < 3 or self.length < _ENOUGH:
            return None
        for end, beside in (levels[:2], levels[:-3:-1]):
            # A rounded sine dwells up to 2.4 times as long on its peak as beside it, and
            # pressures and flows rest at zero.
            if end and self.extremes[end] >= max(10, self.length / 1000, 5 * self.extremes[beside]):
                return "clipping", "piles up at its highest or lowest value"
        return None


def _signal_findings(recordings: list[Recording]) -> Iterator[Flaw]:
    faults, copies = defaultdict(list), defaultdict(list)
    levels: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for recording in recordings:
        try:
            scans = [_Scan(channel) for channel in recording.channels]
        except InputError as error:  # A long file is not read until now.
            yield Flaw("unreadable", str(error))
            continue
        for channel, scan in zip(recording.channels, scans, strict=True):
            if fault := scan.fault():
                faults[channel.name, *fault].append(recording.name)
            if recording.label and scan.extremes:
                levels[channel.name][recording.label] += min(scan.extremes), max(scan.extremes)
        if not all(scan.is_constant for scan in scans):
            copies[tuple(scan.digest for scan in scans)].append(recording.name)
    for name, by_class in levels.items():
        middles = [np.mean(values) for values in by_class.values()]
        if max(map(np.ptp, by_class.values())) < np.ptp(middles) / 20:
            yield Flaw(
                "label copy",
                f"'{name}' keeps one level in each class, so it gives the label away. "
                "Unless it is a real sensor, choose the others with --signal.",
            )
    for (name, kind, wording), names in faults.items():
        share = f"{len(names)} of {len(recordings)} recordings"
        yield Flaw(kind, f"'{name}' {wording} in {share}: {_some(names)}.")
    for names in copies.values():
        if len(names) > 1:
            yield Flaw("duplicate", f"These hold the same samples: {_some(names)}.")


def _class_findings(recordings: list[Recording]) -> Iterator[Flaw]:
    found = defaultdict(set)
    for each in recordings:
        if each.label:
            found[name_of(each.conditions)].add(each.label)
    classes = set().union(*found.values())
    if len(classes) == 1 and canonical(*classes) not in HEALTHY_NAMES:
        only = f"The only class is '{classes.pop()}'."
        yield Flaw("missing class", f"{only} Naming faults takes at least two.")
    for label in sorted(classes, key=natural_key):
        if lacking := [where for where, labels in found.items() if label not in labels]:
            yield Flaw("missing class", f"'{label}' has no recording at {_some(lacking)}.")


def _rate_findings(recordings: list[Recording]) -> Iterator[Flaw]:
    rates = defaultdict(list)
    for each in recordings:
        rates[f"{each.rate:.3g}"].append(each)
    if len(rates) > 1:
        parts = (f"{g[0].rate:g} Hz in {_some([r.name for r in g])}" for g in rates.values())
        yield Flaw("mixed rates", f"{'; '.join(parts)}.")
