"""Fit the network's scaling, which can take each condition's offset out of its input."""

from collections.abc import Sequence

import numpy as np

from jaxpump.diagnosis.network import Scaling
from jaxpump.fitting.examples import Examples, class_balanced_weights, fit_effects, with_floor
from jaxpump.signals import WindowSpec

# The network's input is in units of this many standard deviations, and ends at so many of those.
_UNIT, _LIMIT = 4, 8
# A dense layer on more values than this takes most of a fit's time and memory.
_MOST_VALUES = 8192


def plain_scaling(sources: Sequence[Examples], domains: int, *, z_score: bool) -> Scaling:
    """Z-scores per channel from the sources alone, or else no change."""
    channels = sources[0].windows.shape[2]
    centre, scale = np.zeros(channels), np.ones(channels)
    if z_score:
        pooled = np.concatenate([source.windows for source in sources])
        centre, scale = pooled.mean(axis=(0, 1), dtype=float), pooled.std(axis=(0, 1), dtype=float)
    centres = np.broadcast_to(centre, (domains, 1, channels))
    return _as_float32(centres, np.where(scale > 0, scale, 1)[None], np.finfo(np.float32).max)


def telling_points(sources: Sequence[Examples], spec: WindowSpec, classes: int) -> np.ndarray:
    """Those of the fused view that the network reads: with many sensors, only the most telling."""
    # The pistons' own ripple would teach the network which piston is faulty.
    count = sum(len(part.axis) for part in spec.parts if part.name != "pistons")
    most = max(_MOST_VALUES // len(spec.channels), 1)
    if count <= most:
        return np.arange(count)
    windows, labels = [s.windows[:, :count] for s in sources], [s.labels for s in sources]
    contrast = fit_effects(windows, labels, classes).centres.var(axis=0)
    total = np.mean([each.var(axis=0) for each in windows], axis=0)
    return np.sort(np.argsort(-(contrast / (total + 1e-30)).max(axis=1))[:most])


def aligned_scaling(
    sources: Sequence[Examples],
    targets: Sequence[Examples],
    domains: int,
    classes: int,
    points: np.ndarray | None = None,
) -> Scaling:
    """Remove each domain's offset, and play down the points that vary for other reasons.

    `targets` have the discriminants' labels. Without any, the next condition's offset is unknown,
    so the sources keep theirs and the network learns to ignore it.
    """
    read = slice(None) if points is None else points
    effects = fit_effects(
        [s.windows[:, read] for s in sources], [s.labels for s in sources], classes
    )
    residuals = [e.windows[:, read] - effects.centres[e.labels] for e in (*sources, *targets)]
    offsets = np.zeros((domains, *effects.centres.shape[1:]), np.float32)
    if targets:
        offsets[:] = [np.median(each, axis=0) for each in residuals]
    squares = [np.square(each - at) for each, at in zip(residuals, offsets, strict=False)]
    # The mean square of noise is about twice its median.
    variance = 2 * np.mean([np.median(each, axis=0) for each in squares[: len(sources)]], axis=0)
    contrast = effects.centres.var(axis=0)
    variance = with_floor(variance, contrast)
    for target, own in zip(targets, squares[len(sources) :], strict=True):
        variance += np.tensordot(class_balanced_weights(target.labels), own, 1) / len(targets)
    if not targets:
        # A Wiener weight: a point that barely parts the classes can only carry the next shift.
        variance /= (2 * contrast / (contrast + variance) + 1e-6) ** 2
    centres = effects.centres.mean(axis=0) + offsets
    return _as_float32(centres, _UNIT * np.sqrt(variance), _LIMIT)._replace(points=points)


def _as_float32(*fields: np.ndarray | float | np.floating) -> Scaling:
    return Scaling(*(np.array(field, np.float32) for field in fields))
