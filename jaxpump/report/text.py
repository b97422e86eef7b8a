"""A fit in a few lines of plain text."""

from collections.abc import Iterator, Mapping
from typing import Any


def describe_fit(metrics: Mapping[str, Any]) -> str:
    """The summary that the `fit` command prints."""
    return "\n".join(f"{title:<11} {text}" for title, text in _lines(metrics))


def _lines(metrics: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if metrics["simulated"]:
        yield "SIMULATED", "These results come from simulated recordings."
    yield "Classes", ", ".join(map(str, metrics["classes"]))
    for domain in metrics["domains"]:
        yield domain["role"].capitalize(), _domain(domain)
    if len(rates := {rate for domain in metrics["domains"] for rate in domain["rates"]}) > 1:
        yield "Rates", f"{min(rates):g} to {max(rates):g} Hz, all brought to the lowest"
    view = metrics["view"]
    window = f", {view['window']} a window" if view["window"] else ""
    yield "View", f"{view['name']}{window} ({view['reason']})"
    soft = " with soft labels" if "soft_labels" in metrics else ""
    yield "Method", f"{metrics['method']}{soft}, {metrics['steps']} steps"
    yield "Weights", ", ".join(f"{k}: {v:.2f}" for k, v in metrics["source_weights"].items())
    if "validation" in metrics:
        yield "Validation", _scores(metrics["validation"], "source windows")
    if "target" in metrics:
        yield "Score", _scores(metrics["target"], "held-out target windows")
        if metrics["target_per_recording"]["count"] != metrics["target"]["count"]:
            yield "", _scores(metrics["target_per_recording"], "held-out target recordings")
    if rows := metrics.get("diagnoses"):
        found = [row["label"] for row in rows]
        counts = ", ".join(f"{c}: {found.count(c)}" for c in metrics["classes"] if c in found)
        doubtful = sum(row["uncertain"] for row in rows)
        yield "Diagnoses", f"{counts} ({doubtful} of {len(rows)} recordings uncertain)"


def _domain(domain: Mapping[str, Any]) -> str:
    parts = [f"{domain['recordings']} recordings"] if domain["recordings"] else []
    parts.append(f"{domain['windows']} training windows")
    parts += [
        f"pooled over {len(values)} values of {key}" for key, values in domain["pooled"].items()
    ]
    if domain.get("lacks"):
        parts.append(f"borrows {', '.join(map(str, domain['lacks']))} from the other sources")
    return f"{domain['name']}: {', '.join(parts)}"


def _scores(scores: Mapping[str, Any], what: str) -> str:
    return (
        f"accuracy {scores['accuracy']:.1%}, balanced {scores['balanced_accuracy']:.1%}, "
        f"macro F1 {scores['macro_f1']:.1%} on {scores['count']} {what}"
    )
