"""Every built-in method on four real rigs, on raw windows and on the fused view.

Each cell is one `jaxpump.compare` with the default recipe, so a stopped study goes on. Of a rig's
conditions, the first, the middle and the last are the target in turn.
"""

import argparse
from pathlib import Path

import pandas as pd
from mssa_real import RIGS, three_targets
from study import write_tables

import jaxpump

VIEWS = ("time", "fused")


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """A column for each rig, and their mean with its deviation over the seeds. A failure is 0."""
    runs = runs.assign(score=100 * runs.oracle_balanced_accuracy.fillna(0))
    table = runs.pivot_table("score", "method", "rig", sort=False)
    by_seed = runs.groupby(["method", "seed"]).score.mean().groupby("method")
    failed = runs.status.ne("ok").groupby(runs.method).sum()
    return table.assign(mean=by_seed.mean(), deviation=by_seed.std(), failed=failed).round(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/method_table"))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    tables = {}
    for view in VIEWS:
        runs = []
        for rig in RIGS:
            options = {"view": view, "seeds": args.seeds, "out": args.out / view / rig}
            runs.append(jaxpump.compare(three_targets(rig), **options).runs.assign(rig=rig))
        tables[f"Balanced accuracy in %, view {view}"] = summarise(pd.concat(runs))
        write_tables(args.out / "tables.md", tables)


if __name__ == "__main__":
    main()
