"""The tasks on which the defaults are scored: a rig, and the condition that changes."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import jaxpump
from jaxpump import ReadOptions, Recording
from jaxpump.data.domains import Domains, varying_conditions
from jaxpump.datasets import rig_folder
from jaxpump.pump import rig_recordings

_UCI = {"signal": ("PS2", "FS1")}
_CWRU = {"pattern": "{label}_{load}.mat", "rate": 12000}
_READING = {
    "spectraquest": ("hit_spectraquest", {"pattern": "{label}_{rpm}.mat", "rate": 51200}),
    "cwru": ("cwru", _CWRU | {"signal": ("*_DE_time",)}),
    "cwru, fan-end sensor": ("cwru", _CWRU | {"signal": ("*_FE_time",)}),
    "leakage": ("uci_hydraulic", _UCI | {"label": "leakage"}),
    "leakage, 14 sensors": ("uci_hydraulic", {"label": "leakage"}),
    "valve": ("uci_hydraulic", _UCI | {"label": "valve"}),
    "accumulator": ("uci_hydraulic", _UCI | {"label": "accumulator"}),
}


class Task(NamedTuple):
    """Each value of `condition` is the target in turn, unless `targets` names some.

    `healthy` is the healthy class, if the rig has one. `where` lists parts of the data that are
    each taken by themselves.
    """

    rig: str
    condition: str
    healthy: str | None = None
    targets: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    where: tuple[str | None, ...] = (None,)

    @property
    def name(self) -> str:
        return f"{self.rig} by {self.condition}" + "".join(f", from {s}" for s in self.sources)

    def domains(self) -> Iterator[Domains]:
        recordings = read(self.rig)
        for where in self.where:
            for value in self.targets or varying_conditions(recordings)[self.condition]:
                target = f"{self.condition}={value}"
                yield jaxpump.make_domains(
                    recordings, target=target, sources=self.sources, where=where
                )


_PRESSURES = tuple(f"pressure={pressure}" for pressure in (5, 10, 15, 20))
TASKS = {
    task.name: task
    for task in (
        Task("spectraquest", "rpm", "Normal"),
        Task("motors", "rpm", "healthy"),
        Task("cwru_bearings", "size"),
        Task("piston_pump", "axis", "normal"),
        Task("leakage", "cooler", "0"),
        Task("leakage, 14 sensors", "cooler", "0"),
        Task("valve", "accumulator", "100", ("90",), ("accumulator=130",)),
        Task("simulated", "rpm", "N", where=_PRESSURES),
        Task("cwru_bearings", "end"),
        Task("motors", "motor", "healthy"),
        Task("cavitation", "rpm", "healthy"),
        Task("accumulator", "cooler", "130"),
        Task("cwru", "load"),
        Task("cwru, fan-end sensor", "load"),
        Task("cwru_bearings", "load"),
        Task("valve", "cooler", "100"),
        Task("gearbox", "rpm", "healthy"),
        Task("gearbox", "load", "healthy"),
        Task("fan", "rpm", "healthy"),
        Task("actuator", "direction", "healthy"),
    )
}
LEARNABLE = (
    "spectraquest by rpm",
    "motors by rpm",
    "gearbox by rpm",
    "cwru_bearings by size",
    "piston_pump by axis",
)
HARD = ("cavitation by rpm", "cwru_bearings by end", "motors by motor", "gearbox by load")


@cache
def read(rig: str) -> list[Recording]:
    if rig == "simulated":
        return rig_recordings(revolutions=100)
    folder, options = _READING.get(rig, (rig, {}))
    return jaxpump.read_dataset(rig_folder(folder), ReadOptions(**options))
