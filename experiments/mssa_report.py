"""Tables and figures of the MSSA study. Each says that it is simulated."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from mssa_rig import CLASSES, LABELS, TASKS, Task, source_speeds
from study import figure, gains, spread

from jaxpump import Model
from jaxpump.diagnosis.metrics import classification_scores
from jaxpump.report import plot_confusion, plot_feature_map, plot_soft_labels

SIMULATED = "Simulated: virtual rig"
REPORTED = pd.DataFrame(
    {
        "Source I only": [81.56, 50.00, 47.81, 50.00, 60.31, 98.75, 82.81, 44.69],
        "Source II only": [70.31, 30.94, 35.31, 50.00, 70.31, 54.96, 39.69, 46.88],
        "DAN": [73.75, 100, 78.43, 50.00, 61.88, 55.00, 97.50, 86.88],
        "MSSA": [79.06, 100, 81.25, 50.00, 73.44, 97.81, 99.69, 100],
        "MSSA + SL": [99.06, 100, 91.88, 100, 99.69, 100, 99.69, 99.69],
    },
    list(TASKS),
).T
"""The paper's Table 2, in percent, from its own real rig."""
CONTROL, ORACLE = "No adaptation", "Trained on the target's labels"
ORDER = (
    *("Template matching", CONTROL, "Source I only", "Source II only", "DAN"),
    *("MSSA", "MSSA + smoothing", "MSSA + SL", ORACLE),
)
DRAWN = ("No adaptation", "DAN", "MSSA", "MSSA + SL")
# A run has lost a class if it finds less of it than guessing would.
LEAST_RECALL = 1 / len(CLASSES)


def tables(runs: pd.DataFrame, harder: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Tables by title. `harder` holds the runs of the three kinds of labels, by hardship."""
    accuracy = 100 * runs.pivot_table("oracle_accuracy", "method", "target").loc[list(ORDER)]
    summary = {
        "Mean": _mean(runs),
        "Runs that lose a class": _lost(runs),
        "Gain over no adaptation": gains(runs, CONTROL),
        "Paper": REPORTED[accuracy.columns].mean(axis=1).round(1),
    }
    labels = {}
    for hardship, own in harder.items():
        cells = (_mean(own) + " (" + _lost(own) + ")")[["MSSA", "MSSA + smoothing", "MSSA + SL"]]
        labels[hardship] = cells.to_dict() | {
            f"SL over {other}": gains(own, other)["MSSA + SL"] for other in cells.index[:2]
        }
    found = {
        "Target accuracy in %, ± deviation over seeds": accuracy.round(1).assign(**summary),
        "Labels: accuracy in % (runs that lose a class)": pd.DataFrame(labels).T,
    }
    return {f"{title}. {SIMULATED}": table for title, table in found.items()}


def _mean(runs: pd.DataFrame) -> pd.Series:
    by_seed = runs.fillna({"oracle_accuracy": 0}).groupby(["method", "seed"]).oracle_accuracy.mean()
    return by_seed.groupby("method").agg(spread)


def _lost(runs: pd.DataFrame) -> pd.Series:
    by_method = runs.groupby("method").oracle_lowest_recall
    return by_method.agg(lambda recalls: f"{(~(recalls >= LEAST_RECALL)).sum()} of {len(recalls)}")


def draw_accuracy(runs: pd.DataFrame, folder: Path) -> None:
    title = f"Mean over seeds, and each seed as a dot. {SIMULATED}"
    with figure(folder / "accuracy.png", title, 1, 1, (11, 3.4)) as [[ax]]:
        tasks, width = list(runs.target.unique()), 0.86 / len(ORDER)
        for index, method in enumerate(ORDER):
            own = runs[runs.method == method].reset_index()
            places = own.target.map(tasks.index) + (index - (len(ORDER) - 1) / 2) * width
            means = own.oracle_accuracy.groupby(places).mean()
            ax.bar(means.index, 100 * means, width, label=method)
            ax.plot(places, 100 * own.oracle_accuracy, "k.", markersize=2.5)
        ax.set_xticks(range(len(tasks)), tasks)
        ax.set(ylabel="Target accuracy [%]", xmargin=0.01)
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def draw_waveforms(name: str, task: Task, folder: Path) -> None:
    """One scaled revolution of each class in each domain, and the model's at the target's."""
    rpm, pressure = TASKS[name]
    columns = {
        f"Source, {speed} rpm": windows
        for speed, (windows, _) in zip(source_speeds(name), task.sources, strict=True)
    } | {f"Target, {rpm} rpm": task.test}
    title = f"{name} at {pressure} MPa. {SIMULATED}"
    with figure(folder / f"waveforms_{name}.png", title, len(CLASSES), 4, (2.8, 1.2)) as axes:
        for index, row in enumerate(axes):
            waves = [windows[index == LABELS][0, :, 0] for windows in columns.values()]
            for ax, wave in zip(row, [*waves, task.templates[index]], strict=True):
                ax.plot(np.linspace(0, 360, len(wave), endpoint=False), wave, linewidth=0.7)
                ax.set(xticks=[], xmargin=0)
            row[0].set_ylabel(CLASSES[index])
        titles = [*columns, f"Calibrated model, {rpm} rpm [MPa]"]
        for top, bottom, text in zip(axes[0], axes[-1], titles, strict=True):
            top.set_title(text, fontsize=10)
            bottom.set(xticks=[0, 180, 360], xlabel="Shaft angle [°]")


def draw_soft_labels(matrices: dict[str, np.ndarray], folder: Path) -> None:
    columns = min(len(matrices), 4)
    shape = -(-len(matrices) // columns), columns
    with figure(
        folder / "soft_labels.png", f"Soft labels. {SIMULATED}", *shape, (2.8, 2.7)
    ) as axes:
        for ax, (name, matrix) in zip(axes.flat, matrices.items(), strict=False):
            title = "{}: {} rpm, {} MPa".format(name, *TASKS[name])
            plot_soft_labels(matrix, CLASSES, ax=ax).set_title(title, fontsize=10)


def draw_training(name: str, task: Task, models: Mapping[str, Model], folder: Path) -> None:
    """Each model's confusion, its source weights over training, and a t-SNE of its features."""
    title = f"{name}, seed 0. {SIMULATED}"
    with figure(folder / f"training_{name}.png", title, 3, len(models), (2.9, 2.5)) as axes:
        for (method, model), column in zip(models.items(), axes.T, strict=True):
            confusion, weights, features = column
            scores = classification_scores(LABELS, model.predict_proba(task.test), model.classes)
            plot_confusion(scores["confusion"], CLASSES, ax=confusion).set_title(method)
            votes = model.record.history["source_weights"]
            # A batch's weight is noisy, so the line is the mean of the last ten steps.
            weights.plot(pd.Series(votes[:, 0]).rolling(10, min_periods=1).mean(), linewidth=0.8)
            voter = "both, merged" if votes.shape[1] == 1 else f"{source_speeds(name)[0]} rpm"
            weights.set(xlabel="Training step", ylabel=f"Weight of {voter}", ylim=(0, 1.05))
            domains = [windows[::3] for windows in (*(x for x, _ in task.sources), task.test)]
            labels = np.tile(LABELS[::3], len(domains))
            is_target = np.arange(len(labels)) >= len(labels) - len(domains[-1])
            shown = model.features(np.concatenate(domains)), labels, CLASSES, is_target
            plot_feature_map(*shown, method="tsne", legend=method == DRAWN[-1], ax=features)
