"""Measure what each selection rule loses against an oracle, on three real rigs.

Each sweep's runs are kept under --out, so rules can be compared without training again.
"""

import argparse
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import jaxpump
from jaxpump import ReadOptions
from jaxpump.evaluate.label_free import DEFAULT_RULE, RULES

LEAST_SPAN = 20
SEARCH = {
    "learning_rate": "log:1e-4:3e-2",
    "trade_off": "log:0.02:10",
    "weight_decay": "log:1e-5:3e-2",
    "noise": "0:0.6",
    "dropout": "0:0.6",
}
RIGS = {
    "spectraquest": ("hit_spectraquest", {"pattern": "{label}_{rpm}.mat", "rate": 51200}),
    "cwru": ("cwru", {"pattern": "{label}_{load}.mat", "rate": 12000, "signal": ("*_DE_time",)}),
    "uci": ("uci_hydraulic", {}),
}


class Case(NamedTuple):
    """One sweep. `only` cuts the target down to one class, as a single machine would be."""

    rig: str
    target: str
    label: str | None = None
    only: str | None = None
    views: tuple[str, ...] = ("auto",)
    paper: bool = False

    @property
    def name(self) -> str:
        extras = [self.only and f"only-{self.only}", len(self.views) > 1 and "views"]
        return "_".join(
            filter(None, [self.rig, self.label, self.target, *extras, self.paper and "paper"])
        )


CASES = {  # By seed.
    0: Case("spectraquest", "rpm=600"),
    3: Case("spectraquest", "rpm=600", only="Normal"),
    5: Case("spectraquest", "rpm=600", views=("order", "spectrum", "angle")),
    1: Case("spectraquest", "rpm=900", views=("angle",), paper=True),
    6: Case("cwru", "load=0"),
    10: Case("uci", "cooler=3", "valve"),
    12: Case("uci", "cooler=3", "leakage"),
    13: Case("uci", "cooler=100", "leakage"),
    14: Case("uci", "accumulator=90", "leakage", only="0"),
}


@cache
def read(data: Path, rig: str, label: str | None) -> list[jaxpump.Recording]:
    folder, options = RIGS[rig]
    return jaxpump.read_dataset(data / folder, ReadOptions(**options, label=label))


def run(case: Case, data: Path, seed: int) -> pd.DataFrame:
    sources, target = jaxpump.make_domains(read(data, case.rig, case.label), target=case.target)
    target = [recording for recording in target if case.only in (None, recording.label)]
    result = jaxpump.sweep(
        sources,
        target,
        jaxpump.Config.paper if case.paper else None,
        grid={"view": case.views},
        search=SEARCH,
        trials=12 // len(case.views),
        seeds=1 if case.paper else 2,
        select="transfer",  # Only so that every rule's columns are recorded.
        steps=300,
        seed=seed,
    )
    return result.runs


def regrets(runs: pd.DataFrame) -> dict[str, float]:
    """Points of balanced accuracy lost against the best setting. A tie counts as a random pick."""
    sound = runs[runs.groupby("setting")["status"].transform(lambda status: all(status == "ok"))]
    accuracy = 100 * sound.groupby("setting")["oracle_balanced_accuracy"].mean()
    row = {"best": accuracy.max(), "span": accuracy.max() - accuracy.min()}
    for name, rule in RULES.items():
        scores = rule.score(*(sound[column] for column in rule.reads))
        scores = scores.groupby(sound["setting"]).mean().round(9)
        row[name] = accuracy.max() - accuracy[scores == scores.max()].mean()
    return row | {"random": accuracy.max() - accuracy.mean()}


def summarise(out: Path) -> None:
    files = {(case.rig, case.name): out / f"{case.name}.csv" for case in CASES.values()}
    table = pd.DataFrame({k: regrets(pd.read_csv(f)) for k, f in files.items() if f.exists()}).T
    print(table.droplevel(0).round(1).to_string())
    wide = table[table["span"] >= LEAST_SPAN].drop(columns=["best", "span"])
    by_rig = wide.groupby(level=0, sort=False).mean()
    print(f"\nMean regret on the {len(wide)} sweeps that span {LEAST_SPAN} points or more")
    print(pd.concat([by_rig, wide.mean().to_frame("all").T]).T.round(1).to_string())
    print(f"\nThe default is {DEFAULT_RULE}. Choosing the rule without each rig:")
    for rig in by_rig.index if len(by_rig) > 1 else ():
        chosen = wide.drop(index=rig, level=0)[list(RULES)].mean().idxmin()
        print(f"  {rig}: {chosen}, which loses {by_rig.loc[rig, chosen]:.1f} there")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds " + ", ".join(f for f, _ in RIGS.values()))
    parser.add_argument("--out", type=Path, default=Path("results/selection"))
    parser.add_argument("--only", default="", metavar="PATTERN", help="regex on the sweeps to run")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for seed, case in CASES.items():
        file = args.out / f"{case.name}.csv"
        if re.search(args.only, case.name) and not file.exists():
            run(case, args.data, seed).to_csv(file, index=False)
    summarise(args.out)


if __name__ == "__main__":
    main()
