"""What a manifest's row or a file's name says about a recording."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from jaxpump.data.conditions import MISSING, NOTES, THOUSANDS
from jaxpump.data.dates import parse_date
from jaxpump.data.options import ReadOptions
from jaxpump.data.recordings import read_recording
from jaxpump.data.timing import same_rate
from jaxpump.errors import InputError, naming
from jaxpump.names import NUMBER, canonical, listing, tidy
from jaxpump.signals.recording import Recording

READING_FIELDS = {"label", "rate", "run", "time", "time_column", "unit", "signal", "tach"}
READING_FIELDS |= {"tach_file", "tach_rate", "pulses_per_rev", *NOTES}
"""The fields that are no operating conditions."""


@dataclass(frozen=True, eq=False)
class Entry:
    """A file of a data set, before it is read."""

    name: str  # The file as tables show it.
    path: Path
    fields: Mapping[str, str]  # Label, rate and conditions as written, under lower-case keys.
    origin: str  # Where the fields come from, for messages.
    tach_file: Path | None = None

    def read(self, options: ReadOptions) -> Recording:
        """The recording, with its label and conditions."""
        label = canonical(options.label or "label")
        fields = {key: text for key, value in self.fields.items() if (text := tidy(value))}
        if re.match(r"\d\d?:", fields.get("time", "")) and "date" in fields:
            fields["time"] = f"{fields.pop('date')} {fields['time']}"
        conditions = [key for key in fields if key not in {*READING_FIELDS, label}]
        with naming(self.origin):
            for file in filter(None, (self.path, self.tach_file)):
                if not file.is_file():
                    name = self.name if file is self.path else file.name
                    raise InputError(
                        f"'{name}' is not a file. Give paths from the manifest's folder."
                    )
            if options.label and label not in self.fields:
                raise InputError(f"--label '{options.label}' is none of {listing(self.fields)}.")
            for key in conditions:
                if MISSING.fullmatch(fields[key]):
                    raise InputError(f"{key} is '{fields[key]}'. Give a value or leave it empty.")
            time = parse_date(fields["time"]) if "time" in fields else None
            own, tach_rate = _own_options(fields, options), _number(fields, "tach_rate")
        return replace(
            read_recording(self.path, own, tach_file=self.tach_file, tach_rate=tach_rate),
            name=self.name,
            label=fields.get(label),
            conditions={key: canonical(fields[key]) for key in conditions},
            run=canonical(fields["run"]) if "run" in fields else None,
            time=time,
            machine=fields.get("machine"),
        )


def _own_options(fields: Mapping[str, str], options: ReadOptions) -> ReadOptions:
    """The options, with those that the fields give in their place."""
    rate = _number(fields, "rate")
    if rate and options.rate and not same_rate(rate, options.rate):
        raise InputError(
            f"the rate is {rate:g} Hz but --rate is {options.rate:g}. "
            "Leave --rate out, or correct one of them."
        )
    signal = re.split("[,;]", fields["signal"]) if "signal" in fields else options.signal
    return replace(
        options,
        rate=rate or options.rate,
        rpm=_number(fields, "rpm") or options.rpm,
        signal=tuple(signal),
        tach=fields.get("tach", options.tach),
        pulses_per_rev=int(_number(fields, "pulses_per_rev") or options.pulses_per_rev),
        unit=fields.get("unit", options.unit),
        time=fields.get("time_column", options.time),
    )


def _number(fields: Mapping[str, str], key: str) -> float | None:
    if (text := fields.get(key)) is None:
        return None
    value = float(canonical(text)) if NUMBER.fullmatch(canonical(text)) else 0
    if value <= 0:
        raise InputError(f"{key} is '{text}'. Give a plain positive number.")
    # 897.125 rpm is a speed, but 1.500 rpm is probably 1500.
    if THOUSANDS.fullmatch(text) and (key != "rpm" or value < 100):
        raise InputError(
            f"{key} '{text}' may have decimals or thousands. "
            f"Write {canonical(text)} or {text.replace('.', '')}."
        )
    if key == "pulses_per_rev" and value % 1:
        raise InputError(f"{key} is '{text}'. Give a whole number.")
    return value
