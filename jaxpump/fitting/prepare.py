"""From a task to all that is known before a network trains: windows, discriminants, rehearsals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxpump.diagnosis.examples import Examples
from jaxpump.diagnosis.scaling import Scaling
from jaxpump.fitting.panel import Panel, Transfer, choose_readers, fit_panel, learn_transfer
from jaxpump.fitting.placement import Placement
from jaxpump.fitting.problem import Problem, solve
from jaxpump.fitting.stand_ins import choose_stand_ins
from jaxpump.fitting.task import Task
from jaxpump.fitting.windowing import Windowed, window_task
from jaxpump.models import Network, choose_network
from jaxpump.signals import FUSED
from jaxpump.train import Config, Data, Hyper, Plan, make_hyper, make_plan
from jaxpump.train.driver import Progress, silent

# The fused view's parts have different axes, so nothing is gained by sliding a kernel along it.
_FUSED_NETWORK = Network((), features=64)


class Rehearsal(NamedTuple):
    """The problem in which `stand_in` plays the target, and the discriminants' `votes` on it."""

    problem: Problem
    stand_in: Examples
    votes: np.ndarray


@dataclass(frozen=True, eq=False)
class Prepared:
    """A task, ready for any config with the same `preparation`.

    Attributes:
        task: What was given.
        windowed: The unscaled windows.
        fixed_points: A point means the same in every window, so windows can be averaged.
        fuses: The discriminants vote beside the network.
        guided: The model depends on what the target is judged to hold.
        transfer: What the rehearsals show of the discriminants.
        problem: The real problem.
        rehearsals: Those in which a source, or else half of one, plays the target.
        scaling: The network's preprocessing.
        heads: The name of each head: its source, or the merged sources.
        datas: What the network trains on: the real problem's, whose `validation` is the sources',
            and then that of any rehearsals across conditions, whose `validation` is the stand-in.
        soft_labels: From `soft_k` and `soft_mu` to the matrix, if there is one.
    """

    task: Task
    windowed: Windowed
    fixed_points: bool
    fuses: bool
    guided: bool
    transfer: Transfer
    problem: Problem
    rehearsals: Sequence[Rehearsal]
    scaling: Scaling
    heads: tuple[str, ...]
    datas: Sequence[Data]
    soft_labels: Callable[[float, float], np.ndarray] | None

    @property
    def data(self) -> Data:
        """The real problem's."""
        return self.datas[0]

    @property
    def validation_labels(self) -> np.ndarray:
        """Class indices of `data.validation`."""
        return np.concatenate([part.labels for part in self.windowed.validation])

    @cached_property
    def target_votes(self) -> list[np.ndarray]:
        """The discriminants' logits on each placed target, `[members, n, classes]`."""
        problem = self.problem
        placed = enumerate(problem.targets[: len(problem.placements)], len(problem.sources))
        return [problem.votes(target.windows, domain) for domain, target in placed]

    def placement(self, target: int) -> Placement | None:
        """What the target of that index is judged to hold, if the model depends on that."""
        placements = self.problem.placements
        return placements[target] if placements and self.guided else None

    def resolve(self, config: Config) -> Config:
        """`config` with the network that suits the view, unless it names one."""
        if config.network or config.extractor:
            return config
        if self.windowed.view == FUSED:
            return replace(config, network=_FUSED_NETWORK)
        points = self.data.windows.shape[1]
        return replace(config, network=choose_network(points, fixed_points=self.fixed_points))

    def plan(self, config: Config) -> Plan:
        """The static half of a run."""
        return make_plan(self.resolve(config), self.data)

    def hyper(self, config: Config) -> Hyper:
        """The traced half of a run."""
        matrix = self.soft_labels and self.soft_labels(config.soft_k, config.soft_mu)
        return make_hyper(config, self.data, matrix)


def prepare(task: Task, config: Config, progress: Progress = silent) -> Prepared:
    """Cut the windows, rehearse the discriminants and place the target, without its labels."""
    task = task.learning_from_target(config.learn_from_target, config.healthy)
    soft_labels, windowed = _soft_labels(task, config), window_task(task, config, progress)
    spec, classes, healthy = windowed.spec, len(task.classes), task.healthy_class(config.healthy)

    stand_ins = choose_stand_ins(windowed.sources, classes)
    readers, fixed_points = choose_readers(spec, windowed.sources, healthy)
    panels: list[Panel] = []
    for sources in (*(each.sources for each in stand_ins), windowed.sources):
        progress("Rehearsals", len(panels), len(stand_ins))
        panels.append(fit_panel(readers, sources, classes, healthy))
    panel, adapts = panels.pop(), config.adapts and bool(windowed.targets)
    transfer = learn_transfer(panels, stand_ins, healthy, unlike_views=windowed.view == FUSED)
    problem = solve(
        panel, transfer, windowed.sources, windowed.targets, adapts=adapts, known=task.known_sources
    )
    rehearsals = []
    for panel, (sources, stand_in, _) in zip(panels, stand_ins, strict=True):
        rehearsed = solve(
            panel, transfer, sources, [stand_in] * bool(windowed.targets), adapts=adapts
        )
        rehearsals.append(Rehearsal(rehearsed, stand_in, rehearsed.votes(stand_in.windows, -1)))

    # The pistons' own ripple would teach the network which piston is faulty.
    parts = [part for part in spec.parts if part.name != "pistons"] if spec else []
    points = parts[-1].points.stop if parts else windowed.sources[0].windows.shape[1]
    aligned = fixed_points and (config.align or windowed.view == FUSED)
    z_score = (spec.scale if spec else config.scale) != "window"

    def scaling_of(problem: Problem) -> Scaling:
        placed = problem if config.align else problem._replace(placements=())
        return placed.scaling(points, aligned=aligned, z_score=z_score)

    heads = tuple(task.sources)
    scaling, validation = scaling_of(problem), enumerate(windowed.validation)
    datas = [problem.data(scaling, config, len(heads), [(v.windows, i) for i, v in validation])]
    if config.rehearse and transfer.across_conditions:
        datas += [
            rehearsed.data(scaling_of(rehearsed), config, len(heads), [(stand_in.windows, -1)])
            for rehearsed, stand_in, _ in rehearsals
        ]
    fuses = config.fuse and spec is not None and config.view in ("auto", FUSED)
    return Prepared(
        task,
        windowed,
        fixed_points,
        fuses,
        fuses or config.align,
        transfer,
        problem,
        rehearsals,
        scaling,
        heads,
        datas,
        soft_labels,
    )


def _soft_labels(task: Task, config: Config) -> Any:
    if config.soft_labels is None and config.pump is None:
        return None
    # Imported here because most fits never need the simulator.
    from jaxpump.pump.soft_labels import soft_label_source

    target = [r for group in task.targets.values() for r in group] if task.recordings else None
    return soft_label_source(config.soft_labels, task.classes, target or None, config.pump)
