"""Adapt the discriminants to each target, without its labels."""

from collections.abc import Sequence

import numpy as np

from jaxpump.diagnosis.lda import Discriminant, Ensemble, Mixture, softmax
from jaxpump.fitting.examples import Examples, evenly
from jaxpump.fitting.lda import ClassModel
from jaxpump.fitting.shift import Labelling, label_jointly, make_cloud
from jaxpump.fitting.transfer import Transfer

_MOST_SEGMENTS = 256
# The search is free to fit noise, so its lead over the unshifted classes counts for less.
_TEMPERATURE = 3


def adapt(
    models: Sequence[ClassModel],
    transfer: Transfer,
    targets: Sequence[Examples],
    known: Sequence[int | None] = (),
    *,
    adapts: bool,
) -> Mixture:
    """The classifier for the sources, and then for `targets` or else for any other condition.

    Args:
        models: Those of the sources.
        transfer: What the folds showed.
        targets: Their labels are not read.
        known: For each, the index of a source at its own condition, if there is one.
        adapts: Otherwise nothing of the targets is read.
    """
    sources, others = len(models[0].cells), max(len(targets), 1)
    speeds = [0.0] * sources + ([t.speed if adapts else 0.0 for t in targets] or [0.0])
    pooled = Ensemble([model.pooled_at(speeds) for model in models], transfer.pooled_weights)
    # A hypothesis has every feature's whitened centres. A domain's likeliest is at its own index.
    hypotheses = [[m.centred(m.cells[source]) for m in models] for source in range(sources)]
    hypotheses += [[model.centred(model.centres_at(0)) for model in models]] * others
    shares = {(index, index): 1.0 for index in range(sources)}
    offset_known = np.arange(sources + others) < sources

    for domain, whole in enumerate(targets if adapts else [], sources):
        source = known[domain - sources] if known else None
        if source is None:
            logits = pooled.logits(np, whole.windows, [domain])
        else:
            logits = _centred(models, transfer, hypotheses).logits(np, whole.windows, [source])
        target, probs = _sample(whole, softmax(np, logits[:, 0]))
        clouds = list(map(make_cloud, models, [target] * len(models), transfer.gains))
        log_odds = np.log(probs + 1e-30) + transfer.log_prior
        unshifted, labellings = label_jointly(clouds, transfer.centred_weights, log_odds)
        own, *chances = _shares(unshifted, labellings)
        if source is not None:
            shares[domain, source] = own
        offset_known[domain] = source is not None or np.ptp(labellings[0].labels) > 0
        first, *rest = [[cloud.placed(each.labels) for cloud in clouds] for each in labellings]
        places = [domain, *range(len(hypotheses), len(hypotheses) + len(rest))]
        shares |= {(domain, place): chance for place, chance in zip(places, chances, strict=True)}
        hypotheses[domain] = first
        hypotheses += rest

    table = np.zeros((sources + others, len(hypotheses)), np.float32)
    table[tuple(np.transpose(list(shares)))] = list(shares.values())
    centred = _centred(models, transfer, hypotheses)
    return Mixture(pooled, centred, (1 - table.sum(axis=1)).clip(0), table, offset_known)


def _shares(unshifted: Labelling, labellings: Sequence[Labelling]) -> list[float]:
    """The probability that no offset is needed, and then that of each labelling's offset.

    Removing an offset helps where transfer is poor, and can harm where it is good. So both count
    alike if the classes that need no offset explain the segments as well as any.
    """
    log_posteriors = np.array([each.log_posterior for each in labellings])
    odds = np.exp((unshifted.log_posterior - log_posteriors[0]) / _TEMPERATURE)
    return (np.append(odds, softmax(np, log_posteriors)) / (1 + odds)).tolist()


def _sample(whole: Examples, probs: np.ndarray) -> tuple[Examples, np.ndarray]:
    """Some of the segments, whatever their order, and the mean of their windows' `probs`."""
    by_content = np.argsort(whole.segment_means(whole.windows.sum(axis=(1, 2), dtype=float)))
    chosen = whole.first_rows[by_content[evenly(len(by_content), _MOST_SEGMENTS)]]
    rows = np.isin(whole.segments, whole.segments[chosen])
    sample = whole.take(rows)
    return sample, sample.segment_means(probs[rows])


def _centred(
    models: Sequence[ClassModel], transfer: Transfer, hypotheses: Sequence[Sequence[np.ndarray]]
) -> Ensemble:
    discriminants = [
        Discriminant(model.feature, model.centred, np.array(centres, np.float32))
        for model, centres in zip(models, zip(*hypotheses, strict=True), strict=True)
    ]
    return Ensemble(discriminants, transfer.centred_weights)
