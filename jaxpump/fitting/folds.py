"""Leave-one-source-out folds: rehearsals in which labelled windows stand in for the target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxpump.fitting.examples import Examples, evenly

# Each fold trains a network.
_MOST_FOLDS = 4


class Fold(NamedTuple):
    """Windows to learn from and windows to test on.

    Attributes:
        sources: All that the discriminants learn from.
        held_out: What plays the target.
        source: The index of the source that it is, or `None` if it is a source's validation part.
    """

    sources: Sequence[Examples]
    held_out: Examples
    source: int | None


def leave_one_source_out(sources: Sequence[Examples], classes: int) -> list[Fold]:
    """A fold for each source that has several classes, and that the others can do without."""
    folds = []
    for index, source in enumerate(sources):
        others = [*sources[:index], *sources[index + 1 :]]
        known = {label for other in others for label in other.labels.tolist()}
        if np.ptp(source.labels) and len(known) == classes:
            folds.append(Fold(others, source, index))
    return [folds[index] for index in evenly(len(folds), _MOST_FOLDS)]


def validation_fold(sources: Sequence[Examples], validation: Sequence[Examples]) -> Fold:
    """The fold for sources of which none can be left out. A class without validation repeats."""
    largest = int(np.argmax([len(np.unique(source.labels)) for source in sources]))
    source, held = sources[largest], validation[largest]
    missing = source.take(~np.isin(source.labels, held.labels))
    return Fold(sources, Examples.joined([held, missing]), None)
