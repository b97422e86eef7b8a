"""Pump leakage across cooler states on the UCI rig, in folds by run, beside logistic regression."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from rigs import LEAKAGE, Task, parse_arguments, run_jobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxpump

FOLDS = 5


def cycles(recordings) -> np.ndarray:
    return np.array([np.concatenate([c.samples[:] for c in r.channels]) for r in recordings])


def job(task: Task, seed: int, args) -> Iterator[dict]:
    """Each fold is predicted by a model that adapted to the other four, without their labels."""
    sources, target = task.domains(args.data)
    truth, labelled = [r.label for r in target], [r for group in sources.values() for r in group]
    baseline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=5000))
    baseline.fit(cycles(labelled), [r.label for r in labelled])
    plain = jaxpump.fit(sources, method="source-only", seed=seed)
    predicted = {
        "logistic regression": baseline.predict(cycles(target)),
        "source-only": [plain.diagnose(recording).label for recording in target],
        "default": np.empty(len(target), object),
    }
    for rest, fold in StratifiedGroupKFold(FOLDS).split(target, truth, [r.run for r in target]):
        model = jaxpump.fit(sources, [target[i] for i in rest], test_share=0, seed=seed)
        predicted["default"][fold] = [model.diagnose(target[i]).label for i in fold]
    for method, labels in predicted.items():
        score = 100 * balanced_accuracy_score(truth, labels)
        yield {"task": task.name, "seed": seed, "method": method, "score": score}


def main() -> None:
    args = parse_arguments(__doc__, "leakage")
    pairs = [(task, seed) for task in LEAKAGE for seed in range(args.seeds)]
    rows = run_jobs({f"{t.name}_{seed}": partial(job, t, seed, args) for t, seed in pairs}, args)
    table = rows.pivot_table("score", ["method", "seed"], "task", sort=False)
    table["mean"] = table.mean(axis=1)
    print(table.groupby("method").agg(["mean", "std"]).round(1).to_string())


if __name__ == "__main__":
    main()
