"""A folder to recordings."""

import re
from dataclasses import replace
from pathlib import Path

from jaxpump.data.conditions import canonical
from jaxpump.data.options import ReadOptions
from jaxpump.data.recordings import read_recording
from jaxpump.data.uci import read_uci
from jaxpump.signals.recording import Recording


def read_dataset(path: str | Path, options: ReadOptions) -> list[Recording]:
    """Read a pattern folder or the UCI folder."""
    if not options.pattern:
        return read_uci(Path(path), options)
    regex = re.sub(r"\\{(\w+)\\}", r"(?P<\1>.+?)", re.escape(options.pattern))
    recordings = []
    for file in sorted(Path(path).iterdir()):
        if match := re.fullmatch(regex, file.name):
            fields = match.groupdict()
            label = fields.pop("label", None)
            one = read_recording(file, options)
            rpm = float(fields["rpm"]) if "rpm" in fields else one.rpm
            facts = {key: canonical(value) for key, value in fields.items()}
            recordings.append(replace(one, name=file.name, label=label, conditions=facts, rpm=rpm))
    return recordings
