"""Label a new condition's segments jointly, and so find its offset, without its labels.

Its mean is the offset only if every class is there in equal shares. But no offset changes how its
segments differ from each other, so a labelling is scored by those differences.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from jaxpump.diagnosis.lda import log_density
from jaxpump.fitting.examples import Examples
from jaxpump.fitting.lda import ClassModel

# The search starts from, and keeps, at most so many labellings.
_MOST_LABELLINGS = 8


class Cloud(NamedTuple):
    """A condition's segments in one feature's centred metric.

    Attributes:
        points: Their means, `[n, d]`.
        spreads: The mean squared distance of their windows from those, `[n]`.
        centres: The classes, as far apart as is expected there, `[classes, d]`.
        scatter: `Whitener.scatter`.
    """

    points: np.ndarray
    spreads: np.ndarray
    centres: np.ndarray
    scatter: float

    def placed(self, labels: np.ndarray) -> np.ndarray:
        """The centres, moved by the median offset, which an unknown fault does not draw."""
        return self.centres + np.median(self.points - self.centres[labels], axis=0)

    def log_densities(self, labels: np.ndarray) -> np.ndarray:
        """Of each segment under each class, `[n, classes]`, given the shares of `labels`."""
        points = self.points - self.points.mean(axis=0)
        centres = self.centres - self.centres[labels].mean(axis=0)
        lengths = np.square(points).sum(axis=1) + self.spreads
        squared = lengths[:, None] - 2 * points @ centres.T + np.square(centres).sum(axis=1)
        return log_density(np, squared.clip(0).astype(float), self.scatter)

    def gain(self, labels: np.ndarray) -> float:
        """The factor on the classes' differences that fits these `labels`, by least squares."""
        expected = self.centres[labels] - self.centres[labels].mean(axis=0)
        return float(np.sum(self.points * expected) / (np.sum(expected**2) + 1e-30))


class Labelling(NamedTuple):
    """A class for each segment, and its log posterior up to a constant."""

    labels: np.ndarray
    log_posterior: float


def make_cloud(model: ClassModel, target: Examples, gain: float = 1.0) -> Cloud:
    """That of `target`, whose labels are not read. The classes' differences shrink by `gain`."""
    windows = model.centred(model.read(target.windows))
    points = target.segment_means(windows)
    spreads = target.segment_means(np.square(windows - target.per_window(points)).sum(axis=1))
    centres = np.float32(gain) * model.centred(model.centres_at(target.speed))
    return Cloud(points, spreads, centres, model.centred.scatter)


def label_jointly(
    clouds: Sequence[Cloud], weights: np.ndarray, log_odds: np.ndarray
) -> tuple[Labelling, list[Labelling]]:
    """Score the labelling that `log_odds` give, and search for better ones.

    Args:
        clouds: The segments in each feature.
        weights: The features'.
        log_odds: Of each segment's class before any offset is removed, `[n, classes]`.

    Returns:
        That labelling; and the best for each set of classes that was reached, the likeliest first.
    """
    count, classes = log_odds.shape
    rows = np.arange(count)

    def logits(labels: np.ndarray) -> np.ndarray:
        return np.tensordot(weights, [cloud.log_densities(labels) for cloud in clouds], 1)

    starts = [log_odds.argmax(axis=1)]
    starts += [np.full(count, c) for c in np.argsort(-log_odds.mean(axis=0))[:_MOST_LABELLINGS]]
    starts.append(logits(np.arange(classes)).argmax(axis=1))  # From equal shares.
    reached: dict[bytes, Labelling] = {}
    for labels in starts:
        while labels.tobytes() not in reached:
            given, shares = logits(labels), np.bincount(labels, minlength=classes) / count
            # Segments of one class err together, so all of them count as at most one a class.
            fit = min(count, classes) * special.logsumexp(given, axis=1, b=shares).mean()
            support = np.average(log_odds[rows, labels], weights=1 / shares[labels])
            reached[labels.tobytes()] = Labelling(labels, float(fit + support))
            labels = given.argmax(axis=1)
    best: dict[frozenset[int], Labelling] = {}
    for labelling in sorted(reached.values(), key=lambda each: -each.log_posterior):
        best.setdefault(frozenset(labelling.labels.tolist()), labelling)
    return reached[starts[0].tobytes()], list(best.values())[:_MOST_LABELLINGS]
