"""National Instruments' TDMS files."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsFile
from nptdms.log import log_manager
from nptdms.reader import TdmsReader
from nptdms.scaling import get_scaling
from nptdms.timestamp import TdmsTimestamp

from jaxpump.data.files.column import Column, copied, left_out, memory_columns, seconds, titled
from jaxpump.data.units import to_base
from jaxpump.errors import InputError

log_manager.set_level(logging.ERROR)  # What it warns of is checked here.
_STEADY = ("wf_increment", "unit_string", "NI_Scale[")


class _Segments(TdmsReader):
    """Notes properties that change between segments, where npTDMS keeps only the last value."""

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self.changed: dict[str, str] = {}
        self.starts: dict[str, float | None] = {}
        self._counts: dict[str, int] = {}
        self.read_metadata()
        file.seek(self._segments[-1].position + 12 if self._segments else 0)
        self.is_open_ended = file.read(8) == b"\xff" * 8

    def _update_object_properties(self, found: dict | None, *more: Any) -> None:
        for path, pairs in (found or {}).items():
            old, count = self._get_or_create_object(path).properties, self._counts.get(path, 0)
            start, first = _start(old | dict(pairs)), self.starts.get(path)
            if not count or first is None:
                self.starts[path] = start
            elif start is not None and start != _start(old):
                step = old.get("wf_increment", 1)
                if step != 1 and abs(start - first - count * step) > (1.5 + count / 1e4) * step:
                    self.changed[path] = "start time"
            for key, value in pairs if count else ():
                if key.startswith(_STEADY) and old.get(key, value) != value:
                    self.changed[path] = "rate (wf_increment)" if key == _STEADY[0] else key
        self._counts = {path: each.num_values for path, each in self.object_metadata.items()}
        super()._update_object_properties(found, *more)


def read(path: Path) -> Iterator[Column]:
    """The numeric and time channels of every group, and numeric properties as scalars."""
    with path.open("rb") as raw:  # Given a path, npTDMS would trust an index that may be stale.
        file = TdmsFile.read_metadata(raw)
        raw.seek(0)
        segments = _Segments(raw)
    is_cut = file.file_status.incomplete_final_segment and not segments.is_open_ended
    if is_cut or not file.groups():
        raise InputError("empty or cut short. Copy or export it again.")
    yield from _scalars((), file.properties)
    for group in file.groups():
        yield from _scalars((group.name,), group.properties)
        for channel in group.channels():
            if not len(channel) or channel.dtype.kind not in "biufM":
                yield left_out(channel.name, "no measurement")
                continue
            own, start = channel.properties, segments.starts.get(channel.path)
            problem = _scale_problem(channel.name, own, group.properties, file.properties)
            if key := segments.changed.get(channel.path):
                problem = f"the {key} of '{channel.name}' jumps between segments. Split the file."
            factor, axis = to_base(own.get("wf_xunit_string"))
            step = 0 if axis == "rpm" else own.get("wf_increment", 0) * factor  # Hz: a spectrum.
            # LabVIEW writes a step of 1 and no date for an array that has no timing.
            is_timed = step > 0 and (step != 1 or (start or 0) > 1e8)
            yield titled(
                channel.name,
                copied(len(channel), partial(_chunks, path, group.name, channel.name)),
                "s" if channel.dtype.kind == "M" else own.get("unit_string"),
                rate=float(f"{1 / step:.9g}") if is_timed else None,
                start=start,
                parents=(group.name,),
                problem=problem,
                is_time=channel.dtype.kind == "M",
            )
            yield from _scalars((group.name, channel.name), own)


def _start(properties: dict) -> float | None:
    date, offset = properties.get("wf_start_time"), properties.get("wf_start_offset")
    stamp = max(float(seconds(date.as_datetime64())), 0) if isinstance(date, TdmsTimestamp) else 0
    return stamp + (offset or 0) if stamp or offset is not None else None


def _scale_problem(name: str, *levels: dict) -> str | None:
    stated = levels[2] | levels[1] | levels[0]
    kinds = [value for key, value in stated.items() if key.endswith("]_Scale_Type")]
    is_raw = stated.get("NI_Scaling_Status") != "scaled" and stated.get("NI_Number_Of_Scales") != 0
    if kinds and is_raw and get_scaling(*levels) is None:
        return f"the scale {', '.join(kinds)} of '{name}' cannot be applied. Export it scaled."
    return None


def _scalars(parents: tuple[str, ...], properties: dict) -> Iterator[Column]:
    for key, value in properties.items():
        yield from memory_columns((*parents, key), value)


def _chunks(path: Path, group: str, name: str) -> Iterator[np.ndarray]:
    with path.open("rb") as raw:
        yield from (chunk[:] for chunk in TdmsFile.open(raw)[group][name].data_chunks())
