"""Tables and figures of the MSSA study. Each says that it is simulated."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from mssa_rig import CLASSES, LABELS, TASKS, Task, source_speeds
from study import RunLog, figure, interval, spread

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
BASELINES = ("No adaptation", "MSSA + smoothing")
DRAWN = ("No adaptation", "DAN", "MSSA", "MSSA + SL")


def tables(runs: pd.DataFrame, main: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Tables by title. `main` names the methods of the comparison; the rest explain it."""
    runs = runs.rename(columns={"method": "Method"})
    compared = runs[runs.Method.isin(main)]
    accuracy = compared.pivot_table("accuracy", "Method", "task", spread, sort=False)
    reported = REPORTED[accuracy.columns].rename_axis("Method")
    reported["Mean"] = reported.mean(axis=1)
    accuracy = accuracy.assign(Mean=_mean(compared), Paper=reported.Mean.round(1))

    methods = runs.groupby("Method", sort=False)
    whole = runs[~runs.lost_class].groupby("Method")
    causes = {
        "Accuracy": _mean(runs),
        "Source validation": methods.validation.mean().mul(100).round(1),
        "Runs that lose a class": methods.lost_class.agg(lambda x: f"{x.sum()} of {len(x)}"),
        "Accuracy of the others": whole.accuracy.mean().mul(100).round(1),
    }
    found = {
        "Target accuracy in %, mean ± deviation over seeds": accuracy,
        **{f"Paired gain over {b}, in points": _gains(compared, b) for b in BASELINES},
        "Controls, in %": pd.DataFrame(causes, causes["Accuracy"].index),
    }
    return {f"{title}. {SIMULATED}": table for title, table in found.items()} | {
        "The paper's accuracy in %, on its own real rig": reported.round(1)
    }


def _mean(runs: pd.DataFrame) -> pd.Series:
    by_seed = runs.groupby(["Method", "seed"], sort=False).accuracy.mean()
    return by_seed.groupby("Method", sort=False).agg(spread)


def _gains(runs: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Runs are paired by task and seed, and so share their data and their initial extractor."""
    wide = runs.pivot_table("accuracy", ["task", "seed"], "Method", sort=False)
    # A method without a seed has one run a task, which stands for all seeds.
    wide = wide.fillna(wide.groupby("task").transform("mean"))
    gains = wide.drop(columns=baseline).sub(wide[baseline], axis=0)
    return pd.DataFrame(
        {
            "Mean": gains.mean().mul(100).map("{:+.1f}".format),
            "Median": gains.median().mul(100).map("{:+.1f}".format),
            "95 % over seeds": gains.groupby("seed").mean().apply(interval),
            "95 % over tasks": gains.groupby("task").mean().apply(interval),
        }
    )


def draw_accuracy(runs: pd.DataFrame, folder: Path) -> None:
    title = f"Mean over seeds, and each seed as a dot. {SIMULATED}"
    with figure(folder / "accuracy.png", title, 1, 1, (11, 3.4)) as [[ax]]:
        tasks, methods = list(runs.task.unique()), runs.groupby("method", sort=False)
        width = 0.86 / len(methods)
        for index, (method, own) in enumerate(methods):
            places = own.task.map(tasks.index) + (index - (len(methods) - 1) / 2) * width
            means = own.accuracy.groupby(places).mean()
            ax.bar(means.index, 100 * means, width, label=method)
            ax.plot(places, 100 * own.accuracy, "k.", markersize=2.5)
        ax.set_xticks(range(len(tasks)), tasks)
        ax.set(ylabel="Target accuracy [%]", xmargin=0.01)
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def draw_waveforms(name: str, task: Task, folder: Path) -> None:
    """One scaled revolution of each class in each domain, and the model's at the target's."""
    rpm, pressure = TASKS[name]
    columns = {
        f"Source, {speed} rpm": windows
        for speed, windows in zip(source_speeds(name), task.sources, strict=True)
    } | {f"Target, {rpm} rpm": task.target}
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


def draw_training(log: RunLog, name: str, seeds: int, folder: Path) -> None:
    """Confusion summed over the seeds, each seed's source weights, and the first seed's t-SNE."""
    title = f"{name}: counts and weights of all seeds, t-SNE of seed 0. {SIMULATED}"
    with figure(folder / f"training_{name}.png", title, 3, len(DRAWN), (2.9, 2.5)) as axes:
        for method, (confusion, weights, features) in zip(DRAWN, axes.T, strict=True):
            runs = [log.arrays(method=method, task=name, seed=seed) for seed in range(seeds)]
            counts = sum(run["confusion"] for run in runs)
            plot_confusion(counts, CLASSES, ax=confusion).set_title(method)
            for run in runs:
                # A batch's weight is noisy, so each line is the mean of the last ten steps.
                first = pd.Series(run["source_weights"][:, 0]).rolling(10, min_periods=1).mean()
                weights.plot(first, linewidth=0.8)
            merged = runs[0]["source_weights"].shape[1] == 1
            voter = "both, merged" if merged else f"{source_speeds(name)[0]} rpm"
            weights.set(xlabel="Training step", ylabel=f"Weight of {voter}", ylim=(0, 1.05))
            labels = runs[0]["labels"]
            is_target = np.arange(len(labels)) >= len(labels) - len(LABELS)
            shown = runs[0]["features"], labels, CLASSES, is_target
            plot_feature_map(*shown, method="tsne", legend=method == DRAWN[-1], ax=features)
