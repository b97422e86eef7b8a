"""The feature map: where the network puts each window, flattened to two dimensions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from jaxpump.errors import InputError
from jaxpump.report.style import INK, add_legend, axes_or_new, colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SOURCE: dict[str, Any] = {"marker": "o", "markersize": 5, "markeredgewidth": 0, "alpha": 0.45}
_TARGET: dict[str, Any] = {"marker": "^", "markeredgewidth": 0.5, "markeredgecolor": INK}


def plot_feature_map(
    features: ArrayLike,
    labels: ArrayLike,
    classes: Sequence[Any],
    is_target: ArrayLike = False,
    *,
    method: str = "pca",
    seed: int = 0,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Windows in the colour of their class: dots for the sources, triangles for the target.

    Args:
        features: `[n, d]`, such as `model.record.features` or `model.features(windows)`.
        labels: Each row's index in `classes`.
        classes: The names.
        is_target: Whether each row comes from the target.
        method: `pca` keeps distances. `tsne` parts the clusters better, and takes seconds.
        seed: Fixes t-SNE.
        legend: Name the colours beside the axes.
        ax: Where to draw.
    """
    if method not in ("pca", "tsne"):
        raise InputError(f"Unknown method '{method}'. Use pca or tsne.")
    features, labels = np.asarray(features, float), np.asarray(labels)
    indexed = labels.dtype.kind in "iu" and np.isin(labels, range(len(classes))).all()
    if features.ndim != 2 or labels.shape != features.shape[:1] or not indexed:
        raise InputError(
            f"Got features of shape {features.shape} and {labels.dtype} labels of shape "
            f"{labels.shape}. Give [n, d], and for each row its index among the classes."
        )
    points = _principal_components(features) if method == "pca" else _tsne(features, seed)
    ax, target = axes_or_new(ax), np.broadcast_to(np.asarray(is_target, bool), labels.shape)
    for rows, look in ((~target, _SOURCE), (target, _TARGET)):
        for index in np.unique(labels[rows]):
            ax.plot(*points[rows & (labels == index)].T, linestyle="", color=colour(index), **look)
    name = "Principal component" if method == "pca" else "t-SNE"
    ax.set(xticks=[], yticks=[], xlabel=f"{name} 1", ylabel=f"{name} 2")
    if legend:
        from matplotlib.lines import Line2D

        looks: dict[Any, dict[str, Any]]
        looks = {name: {"marker": "s", "color": colour(i)} for i, name in enumerate(classes)}
        if target.any():
            looks["(source)"] = _SOURCE | {"color": "grey"}
            looks["(target)"] = _TARGET | {"color": "grey"}
        add_legend(ax, {key: Line2D([], [], linestyle="", **look) for key, look in looks.items()})
    return ax


def _principal_components(features: np.ndarray) -> np.ndarray:
    # Importing scikit-learn for this would double the time that a page takes.
    centred = np.pad(features - features.mean(axis=0), ((0, 1), (0, 1)))
    directions = np.linalg.svd(centred, full_matrices=False).Vh[:2]
    return centred[:-1] @ directions.T


def _tsne(features: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.manifold import TSNE

    perplexity = min(30, (len(features) - 1) / 3)
    return TSNE(perplexity=perplexity, random_state=seed).fit_transform(features)
