"""ASAM measurement data files, MDF 3 and 4."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from asammdf import MDF
from asammdf.blocks.mdf_v4 import MDF4

from jaxpump.data.files.column import Column, copied, left_out, titled
from jaxpump.data.samples import BLOCK

# Its own clean-up prints a traceback after a damaged file; this one is quiet.
MDF4.__del__ = MDF.__del__  # type: ignore[method-assign, assignment]
_LONGEST_STEP = 3600
"""A master with longer steps does not count seconds, whatever it claims."""


def read(path: Path) -> Iterator[Column]:
    """The numeric channels in physical values, each group with its master as its time."""
    with MDF(path) as file:
        groups: list[Any] = file.groups
        for number, group in enumerate(groups):
            length, parents = group.channel_group.cycles_nr, (f"group{number + 1}",)
            for index, channel in enumerate(group.channels if length else ()):
                chunks = partial(_chunks, path, number, index, length)
                samples = copied(length, chunks)
                first = _values(file, number, index, 0, min(length, 2))
                if file.masters_db.get(number) == index and getattr(channel, "sync_type", 1) == 1:
                    is_time = bool(np.ptp(first) <= _LONGEST_STEP)
                    unit = "s" if is_time else "unknown"
                    yield titled("time", samples, unit, parents=parents, is_time=is_time)
                elif np.isfinite(first).any() or any(np.isfinite(c).any() for c in chunks()):
                    # The channel's own unit overrules that of its conversion.
                    unit = channel.unit or file.get_channel_unit(group=number, index=index)
                    yield titled(channel.name, samples, unit, parents=parents)
                else:
                    yield left_out(channel.name, "no measurement")


def _values(file: MDF, group: int, index: int, start: int, count: int) -> np.ndarray:
    """NaN where a sample is invalid or is no number, as when its conversion says `n/a`."""
    if file.masters_db.get(group) == index:  # `get` misplaces a virtual master's later parts.
        return file.get_master(group, record_offset=start, record_count=count)
    span: dict[str, Any] = {"record_offset": start, "record_count": count}
    part = file.get(None, group, index, ignore_invalidation_bits=True, **span)
    values = part.samples
    if values.dtype.kind not in "biuf" or values.ndim > 1:
        values = np.array([v if isinstance(v, int | float) else np.nan for v in values.tolist()])
    invalid = part.invalidation_bits
    return values if invalid is None else np.where(invalid, np.nan, values)


def _chunks(path: Path, group: int, index: int, length: int) -> Iterator[np.ndarray]:
    with MDF(path) as file:
        for start in range(0, length, BLOCK):
            yield _values(file, group, index, start, min(BLOCK, length - start))
