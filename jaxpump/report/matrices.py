"""Figures of class-by-class matrices."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from jaxpump.errors import InputError
from jaxpump.report.style import INK, PLAIN, axes_or_new, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}


def plot_confusion(
    confusion: ArrayLike, labels: Sequence[Any], *, ax: "Axes | None" = None
) -> "Axes":
    """Counts with true classes as rows, each shaded by its share of its row.

    The arguments are `confusion` and `labels` of a score, such as `model.metrics["target"]`.
    """
    ax = _heat_map(confusion, labels, ".10g", ax)
    ax.set(xlabel="Diagnosed as", ylabel="True class")
    return ax


def plot_soft_labels(
    matrix: ArrayLike, classes: Sequence[Any], *, ax: "Axes | None" = None
) -> "Axes":
    """The probabilities that each true class, a row, is trained towards."""
    ax = _heat_map(matrix, classes, ".2f", ax)
    ax.set(xlabel="Share given to", ylabel="True class")
    return ax


def row_shares(matrix: ArrayLike) -> np.ndarray:
    """Each entry over the sum of its row, or zero in an empty row."""
    values = np.asarray(matrix, float)
    totals = values.sum(axis=1, keepdims=True)
    return values / np.where(totals > 0, totals, 1)


def _heat_map(matrix: ArrayLike, labels: Sequence[Any], spec: str, ax: "Axes | None") -> "Axes":
    values, count = np.asarray(matrix, float), len(labels)
    if values.shape != (count, count):
        raise InputError(
            f"Got a matrix of shape {values.shape} for {count} classes. "
            "Give a row and a column for each class."
        )
    ax, shares = axes_or_new(ax), row_shares(values)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    size = min(10, 110 / count)
    for (row, column), value in np.ndenumerate(values):
        if float(text := format(value, spec)):
            ink = "white" if shares[row, column] > 0.55 else INK
            ax.text(column, row, text, ha="center", va="center", color=ink, fontsize=size)
    names = list(map(short, labels))
    slant = _SLANTED if count * max(map(len, names)) > 32 else {}
    ax.set_xticks(range(count), names, **slant, **PLAIN)
    ax.set_yticks(range(count), names, **PLAIN)
    ax.tick_params(length=0)
    return ax
