"""The UCI hydraulic rig: a file per sensor, a row per load cycle."""

import warnings
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from jaxpump.data.options import ReadOptions
from jaxpump.errors import InputError
from jaxpump.names import canonical, listing
from jaxpump.signals.recording import Channel, Recording

CYCLE_SECONDS = 60
PROFILE = ("cooler", "valve", "leakage", "accumulator")
CONDITIONS = ("accumulator", "cooler")
PHYSICAL = {
    **dict.fromkeys(("PS1", "PS2", "PS3", "PS4", "PS5", "PS6"), "bar"),
    "EPS1": "W",
    **dict.fromkeys(("FS1", "FS2"), "l/min"),
    **dict.fromkeys(("TS1", "TS2", "TS3", "TS4"), "°C"),
    "VS1": "mm/s",
}
SENSORS = PHYSICAL | {"CE": "%", "CP": "kW", "SE": "%"}
ARCHIVE = "https://archive.ics.uci.edu/dataset/447/condition+monitoring+of+hydraulic+systems"


def is_uci(folder: Path) -> bool:
    """Whether the folder holds any of the rig's sensor files."""
    return any((folder / f"{sensor}.txt").is_file() for sensor in SENSORS)


def read_uci(folder: Path, options: ReadOptions) -> list[Recording]:
    """One recording per cycle; consecutive cycles in the same state share a run."""
    label = options.label and canonical(options.label)
    if label and label not in PROFILE:
        raise InputError(f"{folder}: --label is '{options.label}'. Give {listing(PROFILE)}.")
    profile = _read_rows(folder / "profile.txt")[:, : len(PROFILE)]
    if profile.shape[1] < len(PROFILE):
        raise InputError(f"{folder / 'profile.txt'}: each row must give {', '.join(PROFILE)}.")
    sensors = [_read_sensor(folder, name, len(profile)) for name in _choose(folder, options)]
    fastest = max(cycles[0].rate for cycles in sensors)
    if options.rate and not np.isclose(options.rate, fastest):
        raise InputError(
            f"{folder}: the files give {fastest:g} Hz, not {options.rate:g} Hz. Leave --rate out."
        )
    runs = np.cumsum(np.r_[True, (profile[1:] != profile[:-1]).any(axis=1)])
    recordings = []
    for index, channels in enumerate(zip(*sensors, strict=True)):
        state = dict(zip(PROFILE, map(canonical, profile[index]), strict=True))
        recordings.append(
            Recording(
                f"cycle {index + 1}",
                channels,
                label=state[label] if label else None,
                conditions={key: state[key] for key in CONDITIONS if key != label},
                run=f"run {runs[index]}",
            )
        )
    return recordings


def _choose(folder: Path, options: ReadOptions) -> list[str]:
    chosen = []
    for glob in options.signal:
        matches = [name for name in SENSORS if fnmatchcase(name, glob.strip().upper())]
        if not matches:
            raise InputError(f"{folder}: no sensor is named '{glob}'. Use {listing(SENSORS)}.")
        chosen += matches
    return list(dict.fromkeys(chosen or PHYSICAL))


def _read_sensor(folder: Path, name: str, cycles: int) -> list[Channel]:
    path = folder / f"{name}.txt"
    rows, unit = _read_rows(path), SENSORS[name]
    if len(rows) != cycles:
        raise _damaged(path, f"it has {len(rows)} rows but profile.txt has {cycles}")
    if rows.shape[1] % CYCLE_SECONDS and CYCLE_SECONDS % rows.shape[1]:
        raise _damaged(path, f"{rows.shape[1]} columns are no round rate over {CYCLE_SECONDS} s")
    if unit == "bar":
        rows, unit = rows / 10, "MPa"
    return [Channel(name, row, len(row) / CYCLE_SECONDS, unit) for row in rows]


def _read_rows(path: Path) -> np.ndarray:
    if not path.is_file():
        raise InputError(
            f"{path} is missing. Name the sensors that you have with --signal, "
            f"or download the whole archive from {ARCHIVE}."
        )
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):
            rows = np.loadtxt(path, np.float32, ndmin=2, comments=None, encoding="utf-8-sig")
    except (ValueError, UserWarning, OSError) as error:
        raise _damaged(path, str(error).split(";")[0]) from error
    if not (finite := np.isfinite(rows).all(axis=1)).all():
        raise _damaged(path, f"line {finite.argmin() + 1} has NaN or an infinite value")
    return rows


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is damaged ({cause}). Unpack the archive again.")
