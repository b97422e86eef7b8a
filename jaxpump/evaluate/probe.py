"""Judge a view of the data with the closed-form class model, and without target labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxpump.inference.cells import Examples, stretch_means
from jaxpump.inference.prototypes import (
    Placement,
    fit_prototypes,
    flatten,
    place,
    squared_distances,
    summarise,
    window_distances,
)

_MOST_HELD_OUT = 3


class Probe(NamedTuple):
    """What the class model makes of one view. Scores run from 0 to 1.

    Attributes:
        validation: Balanced accuracy on windows held out of the sources.
        transfer: Balanced accuracy on each whole source, with the model fitted on the others.
        clarity: How much nearer the target's recordings lie to one class than to the next.
        guesses: A class for each target window.
    """

    validation: float | None
    transfer: float | None
    clarity: float | None
    guesses: np.ndarray

    @property
    def score(self) -> float:
        """The product of the scores that the data allows: a view must pass every test."""
        return float(np.prod([score for score in self[:3] if score is not None]))


def probe(
    sources: Sequence[Examples],
    validation: Sequence[Examples],
    target: Examples | None,
    classes: int,
) -> Probe:
    """Fit the class model to `sources` and score it."""
    prototypes = fit_prototypes(sources, classes)
    placement = place(prototypes, target)
    checked = [
        (
            window_distances(prototypes, Placement(offset, prototypes.scatter, y), x).argmin(
                axis=1
            ),
            y,
        )
        for offset, (x, y, _) in zip(prototypes.offsets, validation, strict=True)
        if len(y)
    ]
    held_out = _balanced(*map(np.concatenate, zip(*checked, strict=True))) if checked else None
    clarity = None
    if target is not None:
        means = stretch_means(flatten(summarise(target.windows)), target.stretches)
        precision = np.linalg.inv(placement.covariance)
        distances = np.sort(
            squared_distances(means - placement.offset, prototypes.centres, precision)
        )
        clarity = 1 - float(np.sqrt(distances[:, 0].clip(0) / distances[:, 1].clip(1e-12)).mean())
    return Probe(
        held_out, _transfer(sources, classes, target is not None), clarity, placement.labels
    )


def _transfer(sources: Sequence[Examples], classes: int, adapt: bool) -> float | None:
    scores = []
    for index in np.unique(np.linspace(0, len(sources) - 1, _MOST_HELD_OUT).round().astype(int)):
        held, rest = sources[index], [*sources[:index], *sources[index + 1 :]]
        if len({label for source in rest for label in source.labels.tolist()}) == classes:
            prototypes = fit_prototypes(rest, classes)
            placement = place(prototypes, held if adapt else None)
            distances = window_distances(prototypes, placement, held.windows)
            scores.append(_balanced(distances.argmin(axis=1), held.labels))
    return float(np.mean(scores)) if scores else None


def _balanced(predicted: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean([(predicted[labels == c] == c).mean() for c in np.unique(labels)]))
