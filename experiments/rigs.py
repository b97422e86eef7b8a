"""The public rigs and the virtual one, and what the scripts that use them share."""

import argparse
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import jaxpump
from jaxpump import ReadOptions, Recording
from jaxpump.data.domains import Domains
from jaxpump.pump import rig_recordings

_UCI = {"signal": ("PS2", "FS1")}
FOLDERS = {
    "spectraquest": ("hit_spectraquest", {"pattern": "{label}_{rpm}.mat", "rate": 51200}),
    "cwru": ("cwru", {"pattern": "{label}_{load}.mat", "rate": 12000, "signal": ("*_DE_time",)}),
    "leakage": ("uci_hydraulic", _UCI | {"label": "leakage"}),
    "valve": ("uci_hydraulic", _UCI | {"label": "valve"}),
}
HEALTHY = {"spectraquest": "Normal", "leakage": "0", "simulated": "N"}


class Task(NamedTuple):
    """One condition of one rig as the target."""

    rig: str
    target: str
    where: str | None = None
    sources: tuple[str, ...] = ()
    noise: float = 0

    @property
    def name(self) -> str:
        return ",".join(filter(None, [self.target, self.where, self.noise and "noisy"]))

    def domains(self, data: Path) -> Domains:
        recordings, rng = read(data, self.rig), np.random.default_rng(0)
        if self.noise:
            recordings = [_with_noise(recording, self.noise, rng) for recording in recordings]
        return jaxpump.make_domains(
            recordings, target=self.target, where=self.where, sources=self.sources
        )


SPECTRAQUEST = [Task("spectraquest", f"rpm={rpm}") for rpm in (600, 900, 1200)]
CWRU = [Task("cwru", f"load={load}") for load in range(4)]
LEAKAGE = [Task("leakage", f"cooler={cooler}") for cooler in (3, 20, 100)]
VALVE = Task("valve", "accumulator=90", sources=("accumulator=130",))
# The clean bearing rigs are too easy to tell recipes apart.
NOISY = [task._replace(noise=2) for task in (*SPECTRAQUEST, *CWRU)]
SIMULATED = [
    Task("simulated", f"rpm={rpm}", f"pressure={pressure}")
    for rpm in (1000, 500)
    for pressure in (5, 10, 15, 20)
]


@cache
def read(data: Path, rig: str) -> list[Recording]:
    if rig == "simulated":
        return rig_recordings(revolutions=100)
    folder, options = FOLDERS[rig]
    return jaxpump.read_dataset(data / folder, ReadOptions(**options))


def _with_noise(recording: Recording, ratio: float, rng: np.random.Generator) -> Recording:
    [channel] = recording.channels
    signal = channel.samples[:]
    signal = signal + ratio * signal.std() * rng.normal(size=len(signal))
    return replace(recording, channels=(replace(channel, samples=signal),))


def parse_arguments(description: str, out: str, seeds: int | None = 5) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="holds hit_spectraquest, cwru and uci_hydraulic")
    parser.add_argument("--out", type=Path, default=Path("results", out))
    if seeds:
        parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--only", default="", metavar="PATTERN", help="regex on the jobs to run")
    return parser.parse_args()


def run_jobs(
    jobs: dict[str, Callable[[], Iterable[dict] | pd.DataFrame]], args: argparse.Namespace
) -> pd.DataFrame:
    """Run the jobs that have no CSV under --out yet, and return the rows of all that do."""
    args.out.mkdir(parents=True, exist_ok=True)
    files = {name: args.out / f"{name}.csv" for name in jobs}
    for name, job in jobs.items():
        if re.search(args.only, name) and not files[name].exists():
            pd.DataFrame(job()).to_csv(files[name], index=False)
    done = [pd.read_csv(file) for file in files.values() if file.exists()]
    return pd.concat(done, ignore_index=True)
