"""Fit a health model: one that has seen only the healthy machine."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxpump.data import ReadOptions
from jaxpump.diagnosis.checks import LevelLimits
from jaxpump.diagnosis.domain import Domain
from jaxpump.diagnosis.health import ABNORMAL
from jaxpump.diagnosis.health_checks import HealthChecks
from jaxpump.diagnosis.record import Record
from jaxpump.errors import InputError
from jaxpump.fitting.diagnoses import describe_domain, with_diagnoses
from jaxpump.fitting.health.anchors import Anchor, find_anchors
from jaxpump.fitting.health.attach import health_for_domains
from jaxpump.fitting.health.baseline import FEWEST_WINDOWS, HeldOut
from jaxpump.fitting.limits import speed_range
from jaxpump.fitting.model import Model
from jaxpump.fitting.task import CHECK_LABELS, Task
from jaxpump.fitting.windowing import window_task
from jaxpump.signals import WindowSpec, make_window_spec
from jaxpump.train import Config
from jaxpump.train.driver import Progress
from jaxpump.train.unread import refuse_unread_by_health_model

_LEAST_TOLERANCE = np.log(4)
# A fault can make a machine this much louder. More is a wrong gain or unit.
_LOUDEST_FAULT = np.log(300)
# The `structure` of a signal that is nearly white noise, and of one that is nearly a pure hum.
_NOISE, _HUM = np.log(0.06), np.log(10)


def fit_health_model(
    task: Task, config: Config, reading: ReadOptions | None, progress: Progress
) -> Model:
    """The model of a `task` with one class. Its targets are diagnosed, and teach it nothing."""
    if task.healthy_class(config.healthy) is None:
        raise InputError(
            f"The sources hold 1 class ({task.classes[0]}), and a diagnosis needs at least 2. "
            f"{CHECK_LABELS} If that class is the healthy machine, say so with "
            f"--set healthy={task.classes[0]} to fit a health model."
        )
    refuse_unread_by_health_model(config)
    task = task.learning_from_target(config.learn_from_target, config.healthy)
    progress("Windows", 0, 1)
    spec = _window_spec(task, config, progress)
    anchors = find_anchors(task, spec, 0)
    if (count := sum(len(anchor.windows) for anchor in anchors)) < FEWEST_WINDOWS:
        raise InputError(
            f"The healthy data makes {count} window{'s' * (count != 1)}, and a health model needs "
            f"at least {FEWEST_WINDOWS}. Record for longer, or give a shorter --window."
        )
    progress("Windows", 1, 1)
    domains = _domains(task, [anchor.rpm for anchor in anchors if anchor.rpm])
    health, held_out = health_for_domains(task, spec, anchors, 0, domains)
    examples, nothing = _examples(task, spec, anchors), np.zeros(0, int)
    metrics = {
        "simulated": task.simulated,
        "classes": [task.classes[0], ABNORMAL],
        "method": "health",
        "view": {
            "name": spec.view if spec else "given",
            "window": spec and spec.describe_window(),
        },
        "domains": _describe_domains(task, anchors),
        "health": _describe_limit(task, held_out) | {"views": [g.name for g in health.gauges]},
    }
    model = Model(
        classes=(task.classes[0], ABNORMAL),
        config=config,
        reading=task.remembered(reading or ReadOptions()),
        spec=spec,
        domains=domains,
        members=(),
        weights=np.ones(1),
        checks=_checks(anchors),
        record=Record(metrics, {}, examples, np.zeros((0, 1), np.float32), nothing, nothing),
        health=health,
    )
    return diagnose_targets(model, task)


def diagnose_targets(model: Model, task: Task) -> Model:
    """`model`, with its diagnoses of the task's targets, and scores where labels are known."""
    targets = task.targets.items() if task.recordings else ()
    known = [(r, name) for name, group in targets for r in group if r.label is not None]
    return with_diagnoses(model, task, [each for each in known if each[0] not in task.learnt_from])


def _window_spec(task: Task, config: Config, progress: Progress) -> WindowSpec | None:
    if not task.recordings:
        # Only for its checks of the arrays.
        return window_task(task, config, progress).spec
    # The target has no say in the windows, so that the model is the same with and without one.
    healthy = [recording for group in task.sources.values() for recording in group]
    spec = make_window_spec(healthy, config.view, window=config.window, scale=config.scale)
    slowest = min(recording.rate for recording in task.recordings)
    if slowest < spec.rate:
        return make_window_spec(
            task.recordings, config.view, window=config.window, scale=config.scale
        )
    return spec


def _domains(task: Task, speeds: Sequence[float]) -> tuple[Domain, ...]:
    reach = speed_range([], speeds, adapted=False)
    roles = ("source", task.sources), ("target", task.targets or {"": []})
    return tuple(
        Domain(name, role, task.conditions(group), reach)
        for role, groups in roles
        for name, group in groups.items()
    )


def _examples(task: Task, spec: WindowSpec | None, anchors: Sequence[Anchor]) -> np.ndarray:
    """`Record.examples`: a healthy window for each source, and none for a target."""
    shape = len(task.sources) + len(task.targets), 2, *anchors[0].windows.shape[1:]
    examples = np.full(shape, np.nan, np.float32)
    for anchor in anchors:
        windows = anchor.windows
        typical = np.median(windows, 0) if spec and spec.spectral else windows[len(windows) // 2]
        examples[list(anchor.sources), 0] = typical
    return examples


def _checks(anchors: Sequence[Anchor]) -> HealthChecks:
    levels = [anchor.levels for anchor in anchors if anchor.levels is not None]
    if not levels:
        return HealthChecks(None, None)
    seen = np.array([np.quantile(each, [0.05, 0.5, 0.95], axis=0) for each in levels])
    # A new condition may lie as far beyond the known ones as they lie apart.
    tolerance = np.maximum(np.ptp(seen[:, 1], axis=0), _LEAST_TOLERANCE)
    low, high = seen[:, 0].min(axis=0) - tolerance, seen[:, 2].max(axis=0) + tolerance
    lowest, highest = low.copy(), high.copy()
    highest[:2] += _LOUDEST_FAULT - _LEAST_TOLERANCE
    lowest[2], highest[2] = -100, 100
    lowest[3], highest[3] = np.minimum(low[3], _NOISE), np.maximum(high[3], _HUM)

    def between(low: np.ndarray, high: np.ndarray) -> LevelLimits:
        return LevelLimits(
            *np.asarray([(low + high) / 2, 0 * low, (high - low) / 2], np.float32)[:, None]
        )

    return HealthChecks(between(low, high), between(lowest, highest))


def _describe_domains(task: Task, anchors: Sequence[Anchor]) -> list[dict[str, Any]]:
    def windows(index: int) -> int:
        return sum(len(a.windows) // len(a.sources) for a in anchors if index in a.sources)

    sources = enumerate(task.sources.items())
    return [
        *(describe_domain(task, name, "source", group, windows(i)) for i, (name, group) in sources),
        *(describe_domain(task, name, "target", group, 0) for name, group in task.targets.items()),
    ]


def _describe_limit(task: Task, held_out: Sequence[HeldOut]) -> dict[str, Any]:
    """Where the alarm limit comes from, and the worst deviation of each source when held out."""
    names = list(task.sources)
    worst: dict[int, float] = {}
    for anchor, _, deviation in sorted(held_out, key=lambda each: each.deviation):
        worst |= dict.fromkeys(anchor.sources, deviation)
    kinds = sorted({"speeds" if each.by_speed else "conditions" for each in held_out})
    basis = f"held-out {' and '.join(kinds)}" if kinds else "one condition; any other may alarm"
    rows = [{"name": names[index], "deviation": worst[index]} for index in sorted(worst)]
    return {"limit_basis": basis, "held_out": rows}
