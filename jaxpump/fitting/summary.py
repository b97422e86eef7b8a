"""What a fit found and measured, as plain data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxpump.diagnosis.diagnoser import Diagnoser
from jaxpump.diagnosis.scores import classification_scores
from jaxpump.fitting.diagnoses import describe_domain
from jaxpump.fitting.evidence import Evidence, Forecast
from jaxpump.fitting.prepare import Prepared
from jaxpump.train.driver import Run


def summarise_fit(
    model: Diagnoser,
    prepared: Prepared,
    run: Run,
    evidence: Evidence,
    forecasts: Sequence[Forecast],
) -> dict[str, Any]:
    """The content of `metrics.json`, before the targets are diagnosed."""
    task, windowed, config = prepared.task, prepared.windowed, model.config
    heads = [" + ".join(task.sources)] if config.row.merge_sources else task.sources
    expected, low, high = np.mean([each[:3] for each in forecasts], axis=0).tolist()
    metrics: dict[str, Any] = {
        "simulated": task.simulated,
        "classes": list(task.classes),
        "method": str(config.method),
        "seed": int(config.seed),
        "steps": int(run.state.step),
        "view": {"name": windowed.view, "window": model.spec and model.spec.describe_window()},
        "domains": _domains(prepared, forecasts),
        "expected_accuracy": expected,
        "expected_accuracy_interval": [low, high],
        "expected_accuracy_basis": forecasts[0].basis,
        "near_chance": all(each.near_chance for each in forecasts),
        "rehearsed": evidence.across_conditions,
        "members": _members(model, evidence),
        "source_weights": dict(zip(heads, run.outcome.source_weights.tolist(), strict=True)),
    }
    if prepared.soft_labels:
        metrics["soft_labels"] = np.asarray(prepared.hyper(config).soft_labels).tolist()
    if task.learnt_from:
        metrics["learnt_from"] = [recording.name for recording in task.learnt_from]
    if len(labels := prepared.validation_labels):
        parts = [
            (i, part.windows) for i, part in enumerate(windowed.validation) if len(part.labels)
        ]
        probs = np.concatenate([model.probabilities(np, windows, i) for i, windows in parts])
        truth = [task.classes[label] for label in labels]
        metrics["validation"] = classification_scores(truth, probs, task.classes)
    return metrics


def _members(model: Diagnoser, evidence: Evidence) -> list[dict[str, Any]]:
    """Each member's share of the vote, and its own accuracy on the evidence."""
    alone = evidence.alone.tolist() or [None] * len(model.members)
    rows = zip(model.members, evidence.shares.tolist(), alone, strict=True)
    return [{"name": member.name, "share": share, "accuracy": own} for member, share, own in rows]


def _domains(prepared: Prepared, forecasts: Sequence[Forecast]) -> list[dict[str, Any]]:
    task, problem = prepared.task, prepared.problem

    domains = []
    for (name, group), source in zip(task.sources.items(), problem.sources, strict=True):
        lacking = [label for index, label in enumerate(task.classes) if index not in source.labels]
        own = describe_domain(task, name, "source", group, len(source.labels))
        domains.append(own | {"lacks": lacking})
    for index, (name, group) in enumerate(task.targets.items()):
        holds = placement.kind if (placement := prepared.placement(index)) else None
        count = len(problem.targets[index].labels)
        own = {"holds": holds, "expected_accuracy": forecasts[index].accuracy}
        domains.append(describe_domain(task, name, "target", group, count) | own)
    return domains
