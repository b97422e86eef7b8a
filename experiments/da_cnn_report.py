"""Tables and figures of the DA-CNN study."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import silhouette_score
from study import figure, gains, spread
from valve import CLASSES, PAPER_POINTS, PAPER_RATE, SIGNALS, SWITCHING_SECOND

from jaxpump import Model
from jaxpump.data.uci import CYCLE_SECONDS
from jaxpump.diagnosis.metrics import classification_scores
from jaxpump.fitting.split_windows import SplitWindows
from jaxpump.losses import mk_mmd
from jaxpump.report import plot_confusion, plot_feature_map, plot_losses

SCORES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "macro_f1": "F1"}
REPORTED = {
    **dict.fromkeys(("SVM", "LSTM", "Plain CNN"), "under 70"),
    "Single kernel": "89.3",
    "DA-CNN": "97.5",
}
DRAWN = ("Plain CNN", "DA-CNN")


def size_table(split: SplitWindows) -> pd.DataFrame:
    [source], [validation] = split.sources.values(), split.validation.values()
    parts = {"Source": source, "Validation": validation, "Target test": split.test}
    counts = {name: pd.Series(labels).value_counts() for name, (_, labels) in parts.items()}
    table = pd.DataFrame(counts, pd.Index(CLASSES, name="Valve"))
    return pd.concat([table, table.sum().to_frame("All").T]).assign(
        **{"Target, unlabelled": [""] * len(CLASSES) + [len(split.target)]}
    )


def score_table(
    runs: pd.DataFrame, baselines: Mapping[str, np.ndarray], split: SplitWindows
) -> pd.DataFrame:
    """Means ± deviations over the seeds. `baselines` holds predicted classes."""
    table = runs.groupby("method", sort=False)[[f"oracle_{name}" for name in SCORES]].agg(spread)
    for name, predicted in baselines.items():
        scores = classification_scores(
            split.test[1], np.float32(predicted[:, None] == CLASSES), CLASSES
        )
        table.loc[name] = [f"{100 * scores[score]:.1f}" for score in SCORES]
    others = {"Gain in accuracy": gains(runs, DRAWN[0]), "Paper's accuracy": pd.Series(REPORTED)}
    return table.set_axis(list(SCORES.values()), axis=1).assign(**others)


def lambda_table(runs: pd.DataFrame) -> pd.DataFrame:
    columns = {"validation": "Source validation", "oracle_accuracy": "Target accuracy"}
    return runs.set_index("trade_off")[list(columns)].rename(columns=columns).map("{:.1%}".format)


def model_table(models: Mapping[str, Model]) -> pd.DataFrame:
    """The paper's other measures. The silhouette is the sources' and the diagnosed classes'."""

    def measures(model: Model) -> dict[str, str]:
        record, scores = model.record, model.metrics["target"]
        source, target = (record.features[record.feature_domains == index] for index in (0, 1))
        return {
            "Precision": f"{scores['macro_precision']:.1%}",
            "Recall": f"{scores['macro_recall']:.1%}",
            "MK-MMD": f"{mk_mmd(source, target):.3f}",
            "Silhouette": f"{silhouette_score(record.features, record.feature_labels):.3f}",
        }

    return pd.DataFrame({name: measures(model) for name, model in models.items()}).T


def draw_inputs(cycles: SplitWindows, file: Path) -> None:
    """Each class's median cycle at both pressures."""
    parts = {130: next(iter(cycles.sources.values())), 90: cycles.test}
    with figure(file, "Median cycles", 2, 2, (4.5, 2.2)) as axes:
        for column, (bar, (windows, labels)) in zip(axes.T, parts.items(), strict=True):
            seconds = np.linspace(0, CYCLE_SECONDS, windows.shape[1], endpoint=False)
            for channel, (ax, signal) in enumerate(zip(column, SIGNALS, strict=True)):
                for name in CLASSES:
                    typical = np.median(windows[labels == name, :, channel], axis=0)
                    ax.plot(seconds, typical, label=f"{name} %", linewidth=1)
                ax.axvspan(SWITCHING_SECOND - 0.5, SWITCHING_SECOND + 1, color="0.9", zorder=0)
                edges = np.arange(0, CYCLE_SECONDS, PAPER_POINTS / PAPER_RATE)
                ax.set(title=f"{signal} at {bar} bar", ylabel="z-score", xticks=edges)
            column[-1].set_xlabel("Time [s]; ticks at the edges of the paper's windows")
        axes[0, 0].legend(title="Valve", ncols=2, frameon=False)


def draw_training(models: Mapping[str, Model], file: Path) -> None:
    """Losses, confusion matrix and t-SNE, without and with adaptation."""
    title = "Seed 0. In the t-SNE, the target has the colours of its diagnoses"
    with figure(file, title, len(models), 3, (3.7, 3)) as axes:
        for (name, model), (losses, confusion, features) in zip(models.items(), axes, strict=True):
            record, scores = model.record, model.metrics["target"]
            terms = "classification", "discrepancy"
            plot_losses(record.history, terms, ax=losses).set_title(name)
            plot_confusion(scores["confusion"], scores["labels"], ax=confusion)
            shown = record.features, record.feature_labels, model.classes
            plot_feature_map(*shown, record.feature_domains == 1, method="tsne", ax=features)
