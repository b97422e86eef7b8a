"""A Gaussian model of the classes, fitted in closed form before any network is trained.

It ranks the views, guesses which classes the target holds, and measures how unlike the training
data a recording is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxpump.inference.cells import Examples, class_balanced_weights, fit_cells, stretch_means

_MOST_FEATURES = 256
_MOST_ROUNDS = 10
_MISFIT_CAP = 10


class Prototypes(NamedTuple):
    """Class centres `[classes, features]` with their covariances `[features, features]`.

    Attributes:
        centres: Each class, averaged over the sources.
        offsets: What each source adds to every class, `[sources, features]`.
        scatter: How windows of a class vary, within a condition and from one to the next.
        shift: How a whole condition's offset varies.
        within: The part of `scatter` that averages out over a recording's windows.
    """

    centres: np.ndarray
    offsets: np.ndarray
    scatter: np.ndarray
    shift: np.ndarray
    within: np.ndarray


class Placement(NamedTuple):
    """Where a condition lies: its offset, its covariance, and a class for each of its windows."""

    offset: np.ndarray
    covariance: np.ndarray
    labels: np.ndarray


def summarise(windows: np.ndarray) -> np.ndarray:
    """Average neighbouring points until a full covariance is cheap, as `[n, points, channels]`."""
    _, points, channels = windows.shape
    kept = min(points, max(_MOST_FEATURES // channels, 32))
    edges = np.arange(kept + 1) * points // kept
    return np.add.reduceat(windows, edges[:-1], axis=1, dtype=float) / np.diff(edges)[:, None]


def flatten(values: np.ndarray) -> np.ndarray:
    """`[n, ...]` as `[n, features]`."""
    return values.reshape(len(values), -1)


def fit_prototypes(sources: Sequence[Examples], classes: int) -> Prototypes:
    """Fit the model to labelled sources."""
    cells = fit_cells([s._replace(windows=summarise(s.windows)) for s in sources], classes)
    within = sum(r.T @ r / len(r) for r in map(flatten, cells.residuals)) / len(cells.residuals)
    misfits, shifts, noise = flatten(cells.misfits), flatten(cells.shifts), cells.noise.ravel()
    # Few conditions give few directions of change, so part of each is spread over the diagonal.
    shrinkage = noise + np.minimum((misfits**2).sum(axis=0), _MISFIT_CAP * noise)
    scatter = within + misfits.T @ misfits + np.diag(shrinkage)
    shift = scatter + shifts.T @ shifts
    return Prototypes(flatten(cells.centres), flatten(cells.offsets), scatter, shift, within)


def squared_distances(points: np.ndarray, centres: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Mahalanobis distances `[points, centres]`."""
    middle = centres.mean(axis=0)
    points, centres = points - middle, centres - middle
    pulled, drawn = points @ precision, centres @ precision
    own = (pulled * points).sum(axis=1, keepdims=True)
    return own - 2 * pulled @ centres.T + (drawn * centres).sum(axis=1)


def place(prototypes: Prototypes, target: Examples | None) -> Placement:
    """Find the target's offset and classes together, assuming nothing about its class shares.

    Taking the mean as the offset is right only if every class is there in equal parts; on a
    healthy machine it invents faults. So that is one guess among several: the others are no
    offset, and each class alone. Each is refined, and the most probable result wins.
    """
    centres, _, scatter, shift, _ = prototypes
    if target is None:
        return Placement(np.zeros(centres.shape[1]), scatter + shift, np.zeros(0, int))
    means = stretch_means(flatten(summarise(target.windows)), target.stretches)
    # Points at which the target lies outside every class say little about its class.
    outside = np.diag(np.min([(means - centre) ** 2 for centre in centres], axis=0).mean(axis=0))
    guesses = [0, means.mean(axis=0) - centres.mean(axis=0), *(np.median(means, axis=0) - centres)]
    cautious = np.linalg.inv(scatter + shift + outside)
    starts = [squared_distances(means - g, centres, cautious).argmin(axis=1) for g in guesses]
    options = [_refine(prototypes, means, start) for start in np.unique(starts, axis=0)]

    unexplained = np.diag(
        np.min([o.covariance.diagonal() for o in options], axis=0) - scatter.diagonal()
    )
    fit_precision = np.linalg.inv(scatter + unexplained)
    shift_precision = np.linalg.inv(shift + outside)
    evidence = min(len(means), len(centres))

    def cost(option: Placement) -> float:
        left = means - centres[option.labels] - option.offset
        misfit = (left @ fit_precision * left).sum(axis=1).mean()
        variety = -2 * np.log(np.bincount(option.labels)[option.labels] / len(means)).mean()
        if DBG:
            print(
                np.bincount(option.labels),
                misfit,
                variety,
                option.offset @ shift_precision @ option.offset,
            )
        return evidence * (misfit + variety) + option.offset @ shift_precision @ option.offset

    best = min(options, key=cost)
    return best._replace(labels=best.labels[np.unique(target.stretches, return_inverse=True)[1]])


def _refine(prototypes: Prototypes, means: np.ndarray, labels: np.ndarray) -> Placement:
    """Alternate between the offset that fits the classes and the classes that fit the offset."""
    for _ in range(_MOST_ROUNDS):
        weights, left = class_balanced_weights(labels), means - prototypes.centres[labels]
        offset = weights @ left
        covariance = prototypes.scatter + np.diag(weights @ (left - offset) ** 2)
        distances = squared_distances(means - offset, prototypes.centres, np.linalg.inv(covariance))
        labels, earlier = distances.argmin(axis=1), labels
        if (labels == earlier).all():
            break
    return Placement(offset, covariance, labels)


def window_distances(
    prototypes: Prototypes, placement: Placement, windows: np.ndarray
) -> np.ndarray:
    """Squared distance of each window to each class at a placed condition."""
    points = flatten(summarise(windows)) - placement.offset
    return squared_distances(points, prototypes.centres, np.linalg.inv(placement.covariance))


DBG = 0
