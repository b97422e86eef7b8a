"""Measure what each selection rule loses against an oracle, on real rigs.

The network votes alone, since the settings change nothing else. Each sweep is kept under --out
and resumes, so rules can be compared without training again.
"""

import argparse
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from jaxpump.sweeps.rules import DEFAULT_RULE, RULES
from rigs import TASKS

import jaxpump

SEARCH = {
    "learning_rate": "log:1e-5:3e-2",
    "trade_off": "log:0.02:10",
    "weight_decay": "log:1e-5:3e-2",
    "noise": "0:0.6",
    "dropout": "0:0.6",
}


class Case(NamedTuple):
    """One sweep, for a task's `target`-th target. `healthy` keeps only that class in it."""

    task: str
    target: int = 0
    view: str = "auto"
    healthy: bool = False

    @property
    def name(self) -> str:
        extras = [self.view != "auto" and self.view, self.healthy and "healthy only"]
        return ", ".join(filter(None, [self.task, *extras]))


CASES = (
    Case("spectraquest by rpm"),
    Case("spectraquest by rpm", 2, view="order"),
    Case("motors by rpm"),
    Case("motors by rpm", 1, healthy=True),
    Case("cwru_bearings by size"),
    Case("piston_pump by axis"),
    Case("leakage by cooler"),
    Case("accumulator by cooler", 1),
)


def run(case: Case, seed: int, out: Path) -> pd.DataFrame:
    task = TASKS[case.task]
    sources, target = next(islice(task.domains(), case.target, None))
    target = [r for r in target if not case.healthy or r.label == task.healthy]
    settings = {"view": case.view, "healthy": task.healthy, "fuse": False, "steps": 300}
    return jaxpump.sweep(
        sources, target, search=SEARCH, trials=12, seed=seed, out=out / case.name, **settings
    ).runs


def regrets(runs: pd.DataFrame) -> dict[str, float]:
    """Points of balanced accuracy lost against the best setting. A tie counts as a random pick."""
    sound = runs[runs["status"] == "ok"]
    accuracy = 100 * sound["oracle_balanced_accuracy"]
    row = {"best": accuracy.max(), "span": accuracy.max() - accuracy.min()}
    for name, rule in RULES.items():
        scores = rule.score(*(sound[column] for column in rule.reads)).round(9)
        row[name] = accuracy.max() - accuracy[scores == scores.max()].mean()
    return row | {"random": accuracy.max() - accuracy.mean()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/selection"))
    out = parser.parse_args().out
    rows = {case.name: regrets(run(case, seed, out)) for seed, case in enumerate(CASES)}
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.round(1).to_string(), f"\n\nThe default is {DEFAULT_RULE}.")


if __name__ == "__main__":
    main()
