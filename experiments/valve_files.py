"""Generated files in the layout and at the rates of the published UCI archive."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jaxpump.data.uci import CYCLE_SECONDS

PUBLISHED_CYCLES = {130: 599, 115: 399, 100: 399, 90: 808}
_OPENINGS = np.array([100, 90, 80, 73])
_SENSORS = {"PS2": (100, 120.0), "FS1": (10, 8.0)}  # Rate in Hz, and level.


def write_archive(
    folder: Path, cycles: Mapping[int, int] = PUBLISHED_CYCLES, run: int = 10
) -> None:
    """Write `cycles` at each accumulator pressure. The valve state changes every `run` cycles.

    A worn valve switches later and ripples more. This is a load to time, not a model of the rig.
    """
    rng = np.random.default_rng(0)
    bar = np.repeat(list(cycles), list(cycles.values()))
    state = np.arange(len(bar)) // run % len(_OPENINGS)
    folder.mkdir(parents=True, exist_ok=True)
    for name, (rate, level) in _SENSORS.items():
        seconds, wear = np.arange(CYCLE_SECONDS * rate) / rate, state[:, None]
        signal = (seconds > 9.1 + 0.25 * wear) + 0.1 * wear * np.sin(2 * np.pi * seconds)
        signal += bar[:, None] / 1000 + rng.normal(0, 0.05, signal.shape)
        np.savetxt(folder / f"{name}.txt", level * signal, "%.2f", "\t")
    profile = np.broadcast_arrays(100, _OPENINGS[state], 0, bar, 0)
    np.savetxt(folder / "profile.txt", np.transpose(profile), "%d", "\t")
