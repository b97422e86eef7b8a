"""Fit a health model: one that has seen only the healthy machine."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxpump.data import ReadOptions
from jaxpump.diagnosis.checks import BORDER, Checks
from jaxpump.diagnosis.domains import Domain
from jaxpump.diagnosis.health import ABNORMAL, WILD_LEVEL, health_probabilities
from jaxpump.diagnosis.model import Model
from jaxpump.diagnosis.record import Record, typical_window
from jaxpump.errors import InputError
from jaxpump.fitting.health import FEWEST_WINDOWS, Take, fit_health, healthy_takes
from jaxpump.fitting.limits import level_range, speed_range
from jaxpump.fitting.machine import HeldOut
from jaxpump.fitting.summary import describe_domain, describe_view, with_diagnoses
from jaxpump.fitting.task import CHECK_LABELS, Task
from jaxpump.fitting.windows import window_arrays
from jaxpump.models.fixed_points import SHORTEST_WAVEFORM
from jaxpump.names import canonical
from jaxpump.signals import WindowSpec, make_window_spec
from jaxpump.signals.levels import LEVELS
from jaxpump.train import Config
from jaxpump.train.driver import Progress
from jaxpump.train.unread import refuse_unread_by_health_model

# A fault can make a machine this much louder. More is a wrong gain or unit.
_LOUDEST_FAULT = 300
# The `structure` of a signal that is nearly white noise, and of one that is nearly a pure hum.
_NOISE, _HUM = np.log(0.06), np.log(10)


def fit_health_model(
    task: Task, config: Config, reading: ReadOptions | None, progress: Progress
) -> Model:
    """The model of a `task` with one class. Its targets are diagnosed, and teach it nothing."""
    _check_class(task, config)
    refuse_unread_by_health_model(config)
    task = task.learning_from_target(config.learn_from_target, config.healthy)
    progress("Windows", 0, 1)
    spec = _window_spec(task, config)
    takes = healthy_takes(task, spec, 0)
    progress("Windows", 1, 1)
    speeds = [float(rpm) for take in takes for rpm in take.rpm if rpm]
    reach = speed_range([], speeds, adapted=False)
    domains = tuple(
        Domain(name, role, task.conditions(group), reach) for name, role, group in task.domains
    )
    health, held_out = fit_health(takes, spec, 0, domains)
    if health is None:
        count = sum(len(take.windows) for take in takes)
        raise InputError(
            f"The healthy data makes {count} window{'' if count == 1 else 's'}, and a health model "
            f"needs at least {FEWEST_WINDOWS}. Record for longer, or give a shorter --window."
        )
    watched = np.isfinite(health.machines[-1].limits).any(axis=(0, 2))
    views = [each.name for each, used in zip(health.indicators, watched, strict=True) if used]
    metrics = {
        "simulated": task.simulated,
        "classes": [task.classes[0], ABNORMAL],
        "method": "health",
        "view": describe_view(spec),
        "domains": _describe_domains(task, takes),
        "health": _describe_limit(task, held_out) | {"views": views},
    }
    confidence = float(health_probabilities(np, np.array([BORDER])).max())
    nothing = np.zeros(0, int)
    model = Model(
        classes=(task.classes[0], ABNORMAL),
        config=config,
        reading=task.remembered(reading or ReadOptions()),
        spec=spec,
        domains=domains,
        classifier=None,
        health=health,
        checks=Checks(confidence, np.zeros(len(domains), bool), *_level_ranges(spec, takes)),
        record=Record(
            metrics, {}, _examples(task, spec, takes), np.zeros((0, 1)), nothing, nothing
        ),
    )
    return diagnose_targets(model, task)


def diagnose_targets(model: Model, task: Task) -> Model:
    """`model`, with its diagnoses of the task's targets, and scores where labels are known."""
    targets = task.targets.items() if task.recordings else ()
    known = [(r, name) for name, group in targets for r in group if r.label is not None]
    return with_diagnoses(model, task, [each for each in known if each[0] not in task.learnt_from])


def _check_class(task: Task, config: Config) -> None:
    [name] = task.classes
    if task.healthy_class(config.healthy) is None:
        raise InputError(
            f"The sources hold 1 class ({name}), and a diagnosis needs at least 2. "
            f"{CHECK_LABELS} If that class is the healthy machine, say so with "
            f"--set healthy={name} to fit a health model."
        )
    if canonical(name) == ABNORMAL:
        raise InputError(
            f"The healthy class is called '{name}', which is a health model's word for all else. "
            "Give the healthy recordings another label."
        )


def _window_spec(task: Task, config: Config) -> WindowSpec | None:
    if not task.recordings:
        # Only for its checks of the arrays.
        return window_arrays(task, config).spec
    # The target has no say in the windows, unless it is sampled too slowly for them.
    recordings = task.in_order(r for group in task.sources.values() for r in group)
    if min(r.rate for r in task.recordings) < min(r.rate for r in recordings):
        recordings = task.in_order(task.recordings)
    spec = make_window_spec(
        recordings, config.view, window=config.window, scale=config.scale, one_class=True
    )
    if spec.scale == "window" and spec.points < SHORTEST_WAVEFORM:
        raise InputError(
            f"{recordings[0].name} gives windows of fewer than {SHORTEST_WAVEFORM} samples, in "
            "which no fault can show. Record for longer, or give a longer --window."
        )
    return spec


def _examples(task: Task, spec: WindowSpec | None, takes: Sequence[Take]) -> np.ndarray:
    """`Record.examples`: a healthy window for each source, and none for a target."""
    shape = len(task.sources) + len(task.targets), 2, *takes[0].windows.shape[1:]
    examples = np.full(shape, np.nan, np.float32)
    for domain in {take.domain for take in takes}:
        windows = np.concatenate([take.windows for take in takes if take.domain == domain])
        examples[domain, 0] = typical_window(windows, fixed_points=bool(spec and spec.spectral))
    return examples


def _level_ranges(
    spec: WindowSpec | None, takes: Sequence[Take]
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """`Checks.low` and `Checks.high`. A faulty machine can be far louder, but it still runs."""
    if spec is None:
        return None, None
    healthy = level_range(np.concatenate([take.levels for take in takes]), spec)
    low, high = (dict(zip(LEVELS, bound.copy(), strict=True)) for bound in healthy)
    louder = np.log(_LOUDEST_FAULT / WILD_LEVEL)
    high["level"] += np.where(spec.has_level, 0, louder)
    high["fluctuation"] += louder
    low["pitch"][:], high["pitch"][:] = -np.inf, np.inf
    low["structure"] = np.minimum(low["structure"], _NOISE)
    high["structure"] = np.maximum(high["structure"], _HUM)
    faulty = [list(low.values()), list(high.values())]
    low, high = np.stack([healthy, faulty], axis=1, dtype=np.float32)
    return low, high


def _describe_domains(task: Task, takes: Sequence[Take]) -> list[dict[str, Any]]:
    windows = np.bincount(
        [t.domain for t in takes], [len(t.windows) for t in takes], len(task.domains)
    )
    listed = task.domains[: len(task.sources) + len(task.targets)]
    return [describe_domain(task, *each, int(n)) for each, n in zip(listed, windows, strict=False)]


def _describe_limit(task: Task, held_out: Sequence[HeldOut]) -> dict[str, Any]:
    """Where the alarm limit comes from, and the worst deviation of each source when held out."""
    names = list(task.sources)
    worst: dict[int, float] = {}
    for reference, _, deviation in sorted(held_out, key=lambda each: each.deviation):
        worst |= dict.fromkeys(reference.domains, deviation)
    kinds = sorted({"speeds" if each.by_speed else "conditions" for each in held_out})
    basis = f"held-out {' and '.join(kinds)}" if kinds else "one condition; any other may alarm"
    rows = [{"name": names[index], "deviation": worst[index]} for index in sorted(worst)]
    return {"limit_basis": basis, "held_out": rows}
