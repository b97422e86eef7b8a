"""The closed-form members of a model, and what rehearsals show of how they transfer."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from jaxpump.diagnosis.discriminant import Discriminant, Reader, fit_discriminants
from jaxpump.diagnosis.examples import Examples
from jaxpump.fitting.fusion import sharpness, stacked_weights, weights_by_skill
from jaxpump.fitting.stand_ins import StandIn
from jaxpump.models.fixed_points import has_fixed_points
from jaxpump.signals import FUSED, WindowSpec

MOST_SEGMENTS = 256
_PIECES = 6
_LEAST_GAIN = 0.2


class Panel(NamedTuple):
    """A discriminant for each reader, in the two forms of `fit_discriminants`."""

    plain: Sequence[Discriminant]
    centred: Sequence[Discriminant]


class Spread(NamedTuple):
    """How far apart a condition's segments lie, where 1 is as far as the sources' classes do.

    No offset changes this, so it tells a condition with several classes from one with a single one.

    Attributes:
        along_classes: In the directions in which the classes differ.
        at_one_condition: In any direction, among segments whose stated conditions are equal.
    """

    along_classes: float
    at_one_condition: float


class Transfer(NamedTuple):
    """What the rehearsals show of the discriminants at a condition that they have not seen.

    Attributes:
        across_conditions: Whole sources stood in for the target, and not just halves of them.
        plain_weights: For the plain discriminants, calibrated for a whole segment.
        weights: For the centred ones, given the right offset.
        gains: The share of each centred one's class differences that carries over.
        several_above: The `Spread.along_classes` that parts several classes from one.
        faint_above: A condition that passes both of these is not of one class either.
        noise: Typical squared distance of a segment's fused logits from its class's.
        healthy_lead: Added to the healthy class's plain logit where a target is of one class.
        lone_accuracy: How often the class of such a target is then named rightly.
    """

    across_conditions: bool
    plain_weights: np.ndarray
    weights: np.ndarray
    gains: np.ndarray
    several_above: float
    faint_above: Spread
    noise: float
    healthy_lead: np.ndarray
    lone_accuracy: np.ndarray


def choose_readers(
    spec: WindowSpec | None, sources: Sequence[Examples], healthy: int | None
) -> tuple[list[Reader], bool]:
    """What the discriminants read, and whether a point means the same in every window."""
    points = sources[0].windows.shape[1]
    if spec and spec.view == FUSED:
        return [
            Reader(name, at.start, at.stop, "pistons" * (name == "pistons"))
            for name, at, *_ in spec.parts
            if name != "pistons" or healthy is not None
        ], True
    whole = [Reader("whole window", 0, points)]
    # Where one part of a cycle or spectrum goes astray, the others can still be believed.
    edges = np.arange(_PIECES + 1) * points // _PIECES if points >= 4 * _PIECES else []
    whole += [Reader(f"points {a + 1} to {b}", int(a), int(b)) for a, b in pairwise(edges)]
    known = spec and (spec.spectral or spec.view == "average")
    if known or has_fixed_points([(source.windows, source.labels) for source in sources]):
        return whole, True
    return [Reader("spectrum", 0, points, "spectrum")], False


def fit_panel(
    readers: Sequence[Reader], sources: Sequence[Examples], classes: int, healthy: int | None
) -> Panel:
    """Fit every reader's discriminants to `sources`."""
    fitted = [reader.fitted(sources, healthy or 0) for reader in readers]
    return Panel(*zip(*(fit_discriminants(r, sources, classes) for r in fitted), strict=True))


def learn_transfer(
    panels: Sequence[Panel],
    stand_ins: Sequence[StandIn],
    healthy: int | None,
    *,
    unlike_views: bool,
) -> Transfer:
    """Measure each of `panels` on the stand-in whose sources it was fitted to."""
    targets, across = [each.target for each in stand_ins], stand_ins[0].source is not None
    plain, centred, gains, means = [], [], [], []
    for panel, target in zip(panels, targets, strict=True):
        plain.append([m.vote(np, m.embed(np, target.windows)) for m in panel.plain])
        points = [m.embed(np, target.windows) for m in panel.centred]
        pairs = list(zip(panel.centred, points, strict=True))
        centred.append([m.vote(np, x - _true_offset(m, x, target.labels)) for m, x in pairs])
        gains.append([_gain(m, x, target.labels) for m, x in pairs])
        means.append([target.segment_means(x) for x in points])
    labels = [target.labels for target in targets]
    # At one condition, the views that do best are often those that carry over worst.
    weigh = weights_by_skill if unlike_views and not across else stacked_weights
    weights = weigh(np.concatenate(centred, axis=1), labels)
    pooled = [np.concatenate(labels)]
    plain_weights = weigh(np.concatenate(plain, axis=1), pooled) if across else weights

    def by_segment(votes: list, weights: np.ndarray) -> np.ndarray:
        fused = (np.tensordot(weights, each, 1) for each in votes)
        return np.concatenate([t.segment_means(z) for t, z in zip(targets, fused, strict=True)])

    truth = np.concatenate([target.labels[target.first_rows] for target in targets])
    lone, fused = by_segment(plain, plain_weights), by_segment(centred, weights)
    factor = sharpness(lone, truth, len(truth))
    # Halves of one source say little of a fault's lead elsewhere, so there it is taken as full.
    lead = _healthy_lead(factor * lone, truth, healthy, 0 if across else factor * weights.sum())
    right = (factor * lone + lead).argmax(axis=1) == truth
    usual = {label: np.median(fused[truth == label], axis=0) for label in np.unique(truth)}
    full, single = [], []
    for panel, target, points in zip(panels, targets, means, strict=True):
        segments = target.take(target.first_rows)
        full.append(spread_of(panel.centred, weights, points, segments.conditions).along_classes)
        for rows in segments.labels == np.unique(segments.labels)[:, None]:
            own = [x[rows] for x in points]
            single.append(spread_of(panel.centred, weights, own, segments.conditions[rows]))
    return Transfer(
        across,
        factor * plain_weights,
        weights,
        np.clip(np.mean(gains, axis=0), _LEAST_GAIN, 1),
        *_spread_limits(full, single, across),
        float(np.median([((z - usual[y]) ** 2).sum() for z, y in zip(fused, truth, strict=True)])),
        lead,
        (np.bincount(truth, right, len(lead)) + right.mean())
        / (np.bincount(truth, None, len(lead)) + 1),
    )


def spread_of(
    members: Sequence[Discriminant],
    weights: np.ndarray,
    points: Sequence[np.ndarray],
    conditions: np.ndarray,
) -> Spread:
    """That of segments with these `conditions`, which each member has embedded as `points`."""

    def fused(each: Sequence[np.ndarray]) -> np.ndarray:
        rows = zip(members, weights, each, strict=True)
        return np.sum([w * x @ m.centres.T / m.separation for m, w, x in rows], axis=0)

    def relative(segments: np.ndarray, centres: np.ndarray, pairs: Any = slice(None)) -> float:
        apart = pdist(segments[sample], "sqeuclidean")[pairs]
        # Above the median, since with two classes half of all pairs are of one class.
        often = np.quantile(apart, 0.7) if len(apart) else 0
        return float(often / (pdist(centres, "sqeuclidean").mean() + 1e-30)) + 1e-9

    sample = slice(None, None, -(-len(conditions) // MOST_SEGMENTS))
    alike = pdist(conditions[sample, None]) == 0
    each = [relative(x, m.centres, alike) for m, x in zip(members, points, strict=True)]
    along = relative(fused(points), fused([member.centres for member in members]))
    return Spread(along, float(np.exp(np.average(np.log(each), weights=weights))))


def _spread_limits(
    full: Sequence[float], single: Sequence[Spread], across: bool
) -> tuple[float, Spread]:
    """`several_above` and `faint_above`, from stand-ins with all their classes and with one.

    Each lies midway between the two. One class seldom shows all its scatter in a few recordings,
    so the first is at least half the distance that the stand-ins' classes had.
    """
    whole = min(np.median(full), 1) if across else 1
    several = max(np.sqrt(whole * np.median(single, axis=0)[0]), whole / 4)
    along, at_one_condition = np.quantile(single, 0.75, axis=0)
    return float(several), Spread(2 * along * across, at_one_condition + 1 / 2)


def _class_medians(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    held = np.unique(labels)
    return held, np.array([np.median(points[labels == label], axis=0) for label in held])


def _true_offset(member: Discriminant, points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    held, medians = _class_medians(points, labels)
    return (medians - member.centres[held]).mean(axis=0)


def _gain(member: Discriminant, points: np.ndarray, labels: np.ndarray) -> float:
    held, medians = _class_medians(points, labels)
    seen, known = (each - each.mean(axis=0) for each in (medians, member.centres[held]))
    return float((seen * known).sum() / ((known**2).sum() + 1e-30))


def _healthy_lead(
    logits: np.ndarray, truth: np.ndarray, healthy: int | None, least: float
) -> np.ndarray:
    """Enough to call the healthy stand-ins healthy, plus a quarter of a fault's usual lead."""
    lead = np.zeros(logits.shape[1])
    if healthy is not None:
        behind = np.delete(logits, healthy, axis=1).max(axis=1) - logits[:, healthy]
        well, faulty = behind[truth == healthy], behind[truth != healthy]
        needed = np.quantile(well, 0.95) if len(well) else 0
        lead[healthy] = max(needed, 0) + max(np.median(faulty), least) / 4
    return lead
