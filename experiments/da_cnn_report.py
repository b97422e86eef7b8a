"""Tables and figures of the DA-CNN study."""

from pathlib import Path

import numpy as np
import pandas as pd
from study import RunLog, figure, spread
from valve import CLASSES, PAPER_POINTS, PAPER_RATE, SIGNALS, SWITCHING_SECOND, Task

from jaxpump.data.uci import CYCLE_SECONDS
from jaxpump.report import plot_confusion, plot_feature_map, plot_losses

SCORES = {
    "accuracy": "Accuracy",
    "macro_precision": "Precision",
    "macro_recall": "Recall",
    "macro_f1": "F1",
    "balanced_accuracy": "Balanced",
}
REPORTED = {
    **dict.fromkeys(("SVM", "LSTM", "Plain CNN"), "under 70"),
    "Single kernel": "89.3",
    "DA-CNN": "97.5",
}
REPORTED_ALIGNMENT = {"Plain CNN": "1.843, 0.214", "DA-CNN": "0.052, 0.857"}
DRAWN = ("Plain CNN", "DA-CNN")
NAMES = [f"{opening} %" for opening in CLASSES]


def tables(
    log: RunLog, task: Task, grid: pd.DataFrame, runs: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """One protocol's tables by title. Spreads are standard deviations over the seeds."""
    methods = runs.rename(columns={"method": "Method"}).groupby("Method", sort=False)
    places = task.test.cycles.shape[1]

    def summary(columns: dict[str, str], **style: int) -> pd.DataFrame:
        return methods[list(columns)].agg(spread, **style).rename(columns=columns)

    sizes = {name: np.bincount(part.labels) for name, part in task._asdict().items()}
    chosen = grid.set_index(grid.weight.rename("Lambda")).validation.map("{:.1%}".format)
    found = {
        f"Cycles of {places} x {task.test.cycles.shape[2]} points": pd.DataFrame(
            sizes, pd.Index(NAMES, name="Valve")
        ),
        "Lambda grid, seed 0": chosen.to_frame("Source validation"),
    }
    for unit in ("window", "cycle") if places > 1 else ("cycle",):
        scores = summary({f"{unit}_{score}": title for score, title in SCORES.items()})
        found[f"Target per {unit}, %"] = scores.assign(**{"Paper's accuracy": pd.Series(REPORTED)})
        confusions = [
            log.arrays(**key)[f"{unit}_confusion"] for key in _keys(runs[runs.method == "DA-CNN"])
        ]
        found[f"DA-CNN per {unit}, mean counts"] = _counts(np.mean(confusions, axis=0))
    if places > 1:
        found["Balanced accuracy by a window's place in the cycle, %"] = summary(
            {f"place{i}_balanced_accuracy": f"Window {i}" for i in range(1, places + 1)}
        )
    features = summary({"source_test": "Source test, %"}).join(
        summary({"mmd": "MMD", "silhouette": "Silhouette"}, scale=1, digits=3)
    )
    features["Paper's MMD, silhouette"] = pd.Series(REPORTED_ALIGNMENT)
    return found | {"Features of the two test parts": features[features.MMD != ""]}


def draw_inputs(cycles: Task, folder: Path, note: str) -> None:
    """Each class's median cycle at both pressures."""
    with figure(folder / "inputs.png", f"Median cycles; {note}", 2, 2, (4.5, 2.2)) as axes:
        for column, (bar, part) in zip(
            axes.T, {130: cycles.source, 90: cycles.test}.items(), strict=True
        ):
            seconds = np.linspace(0, CYCLE_SECONDS, part.windows.shape[1], endpoint=False)
            for channel, (ax, signal) in enumerate(zip(column, SIGNALS, strict=True)):
                for index, name in enumerate(NAMES):
                    typical = np.median(part.windows[part.labels == index, :, channel], axis=0)
                    ax.plot(seconds, typical, label=name, linewidth=1)
                ax.axvspan(SWITCHING_SECOND - 0.5, SWITCHING_SECOND + 1, color="0.9", zorder=0)
                edges = np.arange(0, CYCLE_SECONDS, PAPER_POINTS / PAPER_RATE)
                ax.set(title=f"{signal} at {bar} bar", ylabel="z-score", xticks=edges)
            column[-1].set_xlabel("Time [s]; ticks at the edges of the paper's windows")
        axes[0, 0].legend(title="Valve", ncols=2, frameon=False)


def draw_training(log: RunLog, task: Task, runs: pd.DataFrame, file: Path, note: str) -> None:
    """Losses, confusion matrix and t-SNE of the first seed, without and with adaptation."""
    with figure(file, note, len(DRAWN), 3, (3.7, 3)) as axes:
        for method, (losses, confusion, features) in zip(DRAWN, axes, strict=True):
            run = log.arrays(**_keys(runs[runs.method == method])[0])
            plot_losses(run, ("classification", "discrepancy"), ax=losses).set_title(method)
            plot_confusion(run["window_confusion"], NAMES, ax=confusion)
            is_target = np.arange(len(run["labels"])) >= len(task.source_test.windows)
            shown = run["features"], run["labels"], NAMES, is_target
            plot_feature_map(*shown, method="tsne", ax=features)


def _keys(runs: pd.DataFrame) -> list[dict]:
    return runs[["protocol", "method", "seed", "weight"]].to_dict("records")


def _counts(confusion: np.ndarray) -> pd.DataFrame:
    hits = confusion.diagonal()
    counts = {"TP": hits, "FP": confusion.sum(axis=0) - hits, "FN": confusion.sum(axis=1) - hits}
    return pd.DataFrame(counts, pd.Index(NAMES, name="Valve")).round(1)
