"""From a task to all that is known before a network trains: windows, folds and discriminants."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jaxpump.diagnosis.lda import Mixture
from jaxpump.diagnosis.network import Scaling
from jaxpump.fitting.adapt import adapt
from jaxpump.fitting.examples import Examples
from jaxpump.fitting.scaling import aligned_scaling, plain_scaling, telling_points
from jaxpump.fitting.task import Task
from jaxpump.fitting.transfer import fit_discriminants
from jaxpump.fitting.windows import Windowed, window_task
from jaxpump.models import DENSE_NETWORK, choose_network
from jaxpump.signals import FUSED
from jaxpump.train import Config, Data, Hyper, Plan, make_data, make_hyper, make_plan
from jaxpump.train.config import SOFT_LABELS_FROM_SOURCES
from jaxpump.train.driver import Progress, silent


class Judged(NamedTuple):
    """Windows of one domain, with the discriminants' opinion of them.

    Attributes:
        examples: Held-out ones have their true labels, and a target's the discriminants' guesses.
        mixture: Discriminants that learnt nothing from those labels.
        domain: The windows' index among its domains.
        probs: What it gives them, `[n, classes]`.
    """

    examples: Examples
    mixture: Mixture
    domain: int
    probs: np.ndarray


@dataclass(frozen=True, eq=False)
class Prepared:
    """A task, ready for any config with the same `preparation`.

    Attributes:
        task: What was given.
        windowed: The unscaled windows.
        fuses: The discriminants vote beside the network.
        mixture: The discriminants, for every domain.
        targets: What they make of each, if the model may adapt to it.
        folds: Each held-out source, or else one source's validation windows.
        across: Whether those are sources.
        validation: The validation windows of each source that has any.
        scaling: The network's preprocessing.
        datas: What the network trains on: the real problem's, whose `validation` is the sources',
            and then that of any rehearsed folds, whose `validation` is the held-out source.
        soft_labels: From `soft_k` and `soft_mu` to the matrix, if there is one.
    """

    task: Task
    windowed: Windowed
    fuses: bool
    mixture: Mixture
    targets: Sequence[Judged]
    folds: Sequence[Judged]
    across: bool
    validation: Sequence[Judged]
    scaling: Scaling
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

    def resolve(self, config: Config) -> Config:
        """`config` with the network that suits the view, unless it names one."""
        if config.network or config.extractor:
            return config
        if self.windowed.view == FUSED:
            return replace(config, network=DENSE_NETWORK)
        points = self.data.windows.shape[1]
        return replace(
            config, network=choose_network(points, fixed_points=self.windowed.fixed_points)
        )

    def plan(self, config: Config) -> Plan:
        """The static half of a run."""
        return make_plan(self.resolve(config), self.data)

    def hyper(self, config: Config) -> Hyper:
        """The traced half of a run."""
        matrix = self.soft_labels and self.soft_labels(config.soft_k, config.soft_mu)
        return make_hyper(config, self.data, matrix)


def prepare(task: Task, config: Config, progress: Progress = silent) -> Prepared:
    """Cut the windows, fit and test the discriminants, and adapt them to the unlabelled targets."""
    task = task.learning_from_target(config.learn_from_target, config.healthy)
    windowed = window_task(task, config, progress)
    soft_labels = _soft_labels(task, config, windowed)
    classes = len(task.classes)
    progress("Discriminants", 0, 1)
    fitted = fit_discriminants(windowed, classes, task.healthy_class(config.healthy))
    models, before_validation, folds, fold_models, transfer = fitted
    across = folds[0].source is not None
    adapts = config.adapts and bool(windowed.targets)
    tested = []
    for fold, own in zip(folds, fold_models, strict=True):
        fold_mixture = adapt(own, transfer, [fold.held_out], adapts=adapts)
        tested.append(_judged(fold.held_out, fold_mixture, len(fold.sources)))
    unvalidated = adapt(before_validation, transfer, [], adapts=False)
    validation = [
        _judged(part, unvalidated, source)
        for source, part in enumerate(windowed.validation)
        if len(part.labels)
    ]
    mixture = adapt(models, transfer, windowed.targets, task.known_sources, adapts=adapts)
    adapted = enumerate(windowed.targets if adapts else [], len(task.sources))
    targets = [_guessed(_judged(target, mixture, domain)) for domain, target in adapted]

    layout = _Layout(windowed, config, classes, adapts)
    guessed = [target.examples for target in targets] or windowed.targets
    scaling, data = layout(windowed.sources, guessed, list(enumerate(windowed.validation)))
    datas = [data]
    for fold, test in zip(folds, tested, strict=True):
        if config.rehearse and across:
            others = [each for index, each in enumerate(windowed.sources) if index != fold.source]
            stand_ins = [_guessed(test).examples] if windowed.targets else []
            datas.append(layout(others, stand_ins, [(-1, fold.held_out)])[1])
    return Prepared(
        task=task,
        windowed=windowed,
        fuses=config.fuse and windowed.spec is not None and config.view in ("auto", FUSED),
        mixture=mixture,
        targets=targets,
        folds=tested,
        across=across,
        validation=validation,
        scaling=scaling,
        datas=datas,
        soft_labels=soft_labels,
    )


class _Layout(NamedTuple):
    """Scales windows for the network, and lays them out as its data."""

    windowed: Windowed
    config: Config
    classes: int
    adapts: bool

    def __call__(
        self,
        sources: Sequence[Examples],
        targets: Sequence[Examples],
        scored: Sequence[tuple[int, Examples]],
    ) -> tuple[Scaling, Data]:
        """`scored` has the windows that the network should predict, after their domains."""
        guided = self.adapts and self.config.align
        scaling = self._scaling(sources, targets, guided)
        labelled = [(scaling.apply(s.windows, i), s.labels) for i, s in enumerate(sources)]
        unlabelled = [scaling.apply(t.windows, i) for i, t in enumerate(targets, len(sources))]
        # Sources repeat to fill the heads, so that a rehearsal shares the real run's program.
        heads = range(len(self.windowed.sources))
        return scaling, make_data(
            [labelled[head % len(labelled)] for head in heads],
            np.concatenate(unlabelled) if targets else None,
            validation=np.concatenate([scaling.apply(each.windows, i) for i, each in scored]),
            balance=self.config.balance,
            target_clusters=np.concatenate([t.labels for t in targets]) if guided else None,
        )

    def _scaling(
        self, sources: Sequence[Examples], targets: Sequence[Examples], guided: bool
    ) -> Scaling:
        spec, domains = self.windowed.spec, len(sources) + max(len(targets), 1)
        if not (self.windowed.fixed_points and (self.config.align or self.windowed.view == FUSED)):
            z_score = (spec.scale if spec else self.config.scale) != "window"
            return plain_scaling(sources, domains, z_score=z_score)
        points = (
            telling_points(sources, spec, self.classes) if spec and spec.view == FUSED else None
        )
        return aligned_scaling(sources, targets if guided else [], domains, self.classes, points)


def _judged(examples: Examples, mixture: Mixture, domain: int) -> Judged:
    return Judged(examples, mixture, domain, mixture.probabilities(np, examples.windows, domain))


def _guessed(judged: Judged) -> Judged:
    return judged._replace(examples=judged.examples.labelled_by(judged.probs))


def _soft_labels(task: Task, config: Config, windowed: Windowed) -> Any:
    if config.soft_labels is None and config.pump is None:
        return None
    # Imported here because most fits never need the simulator.
    from jaxpump.fitting.class_likeness import soft_labels_from_sources
    from jaxpump.pump.soft_labels import soft_label_source

    if config.soft_labels in SOFT_LABELS_FROM_SOURCES and config.pump is None:
        return soft_labels_from_sources(config.soft_labels, windowed, task.classes)
    target = [r for group in task.targets.values() for r in group] if task.recordings else None
    return soft_label_source(config.soft_labels, task.classes, target or None, config.pump)
