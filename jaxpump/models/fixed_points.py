"""Tell windows whose points have a fixed meaning, as a cycle's do, from raw waveforms."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

Labelled = tuple[np.ndarray, np.ndarray]
"""Windows `[n, points, channels]` and their class indices."""

# A shorter window has no spectrum to speak of.
SHORTEST_WAVEFORM = 16
# Points that tell the classes this well do so by no accident of phase.
_SURE_ACCURACY = 0.9
# Share of the way from chance to perfect. Below it, points beat the spectra only by luck.
_LEAST_ADJUSTED_ACCURACY = 1 / 3


def has_fixed_points(sources: Sequence[Labelled]) -> bool:
    """Whether windows share a course, or their points tell the classes as well as their spectra.

    A waveform starts at any phase, so neither holds for it.
    """
    if sources[0][0].shape[1] < SHORTEST_WAVEFORM or _share_a_course(sources):
        return True
    if all(np.ptp(labels) == 0 for _, labels in sources):
        return False
    spectra = [(np.log(np.abs(np.fft.rfft(x, axis=1))[:, 1:] + 1e-30), y) for x, y in sources]
    chance = 1 / len(np.unique(np.concatenate([labels for _, labels in sources])))
    needed = max(_accuracy(spectra), chance + _LEAST_ADJUSTED_ACCURACY * (1 - chance))
    return _accuracy(sources) >= min(needed, _SURE_ACCURACY)


def _share_a_course(sources: Sequence[Labelled]) -> bool:
    """Whether each source's mean window explains most of the variance, in some channel."""
    centred = [x - x.mean(axis=1, keepdims=True, dtype=float) for x, _ in sources]
    total = sum((x * x).sum(axis=(0, 1)) for x in centred)
    left = sum(len(x) * x.var(axis=0).sum(axis=0) for x in centred)
    freedom = 1 - len(centred) / sum(map(len, centred))
    return bool(np.any(left < freedom * total / 2))


def _accuracy(sources: Sequence[Labelled]) -> float:
    """Of the nearest class mean, from one source to the next, or else between their halves."""
    pairs = [(a, b) for a, b in pairwise(sources) if len(np.intersect1d(a[1], b[1])) > 1]
    right = []
    for (known, labels), (unseen, truth) in pairs or map(_halves, sources):
        known, unseen, classes = _standardised(known), _standardised(unseen), np.unique(labels)
        means = np.array([known[labels == label].mean(axis=0) for label in classes])
        scores = unseen @ means.T - (means**2).sum(axis=1) / 2
        right.append(np.mean(classes[scores.argmax(axis=1)] == truth))
    return float(np.mean(right))


def _standardised(windows: np.ndarray) -> np.ndarray:
    rows = windows.reshape(len(windows), -1)
    return (rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-30)


def _halves(source: Labelled) -> tuple[Labelled, Labelled]:
    """The earlier and the later windows of each class. A lone window is in both."""
    windows, labels = source
    early, late = np.zeros((2, len(labels)), bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        early[rows[: max(len(rows) // 2, 1)]] = True
        late[rows[len(rows) // 2 :]] = True
    return (windows[early], labels[early]), (windows[late], labels[late])
