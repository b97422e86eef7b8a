"""How unlike its diagnosed class a recording is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxpump.inference.cells import Examples, stretch_labels, weighted_quantile
from jaxpump.inference.prototypes import (
    fit_prototypes,
    flatten,
    squared_distances,
    stretch_points,
    summarise,
)

UNCERTAIN_ABOVE = 0.6


class Novelty(NamedTuple):
    """Class centres and a metric in which to compare a recording's mean window with them.

    Attributes:
        centres: `[classes, features]`.
        offsets: What each source, and last the target, adds to them.
        precision: Inverse covariance, `[features, features]`.
        floor: Squared distance that the noise of a single window adds.
    """

    centres: np.ndarray
    offsets: np.ndarray
    precision: np.ndarray
    floor: np.ndarray

    def score(self, mean: np.ndarray, count: int, label: int, domain: int = -1) -> float:
        """Distance to the class `label` over that to the nearest other, for `count` windows.

        It is near 0 on the class, and near 1 both between two classes and far from all of them.
        Being a ratio, it needs no guess at how far a new condition moves every class.
        """
        point = flatten(summarise(mean[None])) - self.offsets[domain]
        distances = squared_distances(point, self.centres, self.precision)[0]
        distances -= min(self.floor / count, distances.min())
        return float(np.sqrt(distances[label] / max(np.delete(distances, label).min(), 1e-12)))


def fit_novelty(sources: Sequence[Examples], target: Examples | None, classes: int) -> Novelty:
    """Fit to labelled sources, and to a target with guessed labels."""
    prototypes = fit_prototypes(sources, classes)
    offset, covariance = np.zeros(prototypes.centres.shape[1]), prototypes.shift
    if target is not None:
        labels = stretch_labels(target)
        means = stretch_points(target)
        # Medians, so that a fault never seen before cannot make itself look ordinary.
        left = means - prototypes.centres[labels]
        offset = weighted_quantile(left, labels, 0.5)
        misfit = weighted_quantile((left - offset) ** 2, labels, 0.5)
        covariance = prototypes.scatter + np.diag(misfit)
    precision = np.linalg.inv(covariance)
    offsets = np.vstack([prototypes.offsets, offset])
    return Novelty(prototypes.centres, offsets, precision, np.sum(precision * prototypes.within))
