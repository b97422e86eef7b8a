"""Fit the discriminants, and learn from the folds how they carry over to a new condition."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxpump.fitting.examples import Examples
from jaxpump.fitting.folds import Fold, leave_one_source_out, validation_fold
from jaxpump.fitting.lda import ClassModel, choose_features, fit_classes
from jaxpump.fitting.shift import make_cloud
from jaxpump.fitting.stacking import stack, weigh_singly
from jaxpump.fitting.windows import Windowed

# At least this share of the classes' differences is taken to carry over to a new condition.
_LEAST_GAIN = 0.5


class Transfer(NamedTuple):
    """What the folds show of the discriminants at a condition that they have not seen.

    Attributes:
        pooled_weights: The features' weights where no offset is removed.
        centred_weights: Those given the right offset.
        gains: The share of each feature's class differences that carries over.
        log_prior: Of the class of a machine. Half of all are healthy, if a class is.
    """

    pooled_weights: np.ndarray
    centred_weights: np.ndarray
    gains: np.ndarray
    log_prior: np.ndarray


class Discriminants(NamedTuple):
    """All that is learnt in closed form from the sources.

    Attributes:
        models: One for each feature, from every labelled window.
        before_validation: The same without the validation windows.
        folds: Each held-out source, or else one source's validation windows.
        fold_models: Those that each fold's sources give.
        transfer: What the folds show.
    """

    models: Sequence[ClassModel]
    before_validation: Sequence[ClassModel]
    folds: Sequence[Fold]
    fold_models: Sequence[Sequence[ClassModel]]
    transfer: Transfer


def fit_discriminants(windowed: Windowed, classes: int, healthy: int | None) -> Discriminants:
    """Those of the sources in `windowed`, whose class with the index `healthy` is so."""
    features = choose_features(windowed, has_healthy=healthy is not None)

    def fit(sources: Sequence[Examples]) -> list[ClassModel]:
        return [fit_classes(feature, sources, classes, healthy) for feature in features]

    whole = list(map(Examples.joined, zip(windowed.sources, windowed.validation, strict=True)))
    folds, before_validation = leave_one_source_out(whole, classes), fit(windowed.sources)
    fold_models = [fit(fold.sources) for fold in folds] or [before_validation]
    folds = folds or [validation_fold(windowed.sources, windowed.validation)]
    transfer = learn_transfer(folds, fold_models, healthy)
    return Discriminants(fit(whole), before_validation, folds, fold_models, transfer)


def learn_transfer(
    folds: Sequence[Fold], models: Sequence[Sequence[ClassModel]], healthy: int | None
) -> Transfer:
    """From the table of held-out logits. `models` has those that each fold's sources give."""
    classes = models[0][0].cells.shape[1]
    held = [fold.held_out for fold in folds]
    gains, weigh = np.full(len(models[0]), _LEAST_GAIN), weigh_singly
    # At one condition all differences carry over, and the best features often transfer worst.
    if folds[0].source is not None:
        measured = [
            [make_cloud(model, test).gain(test.segment_labels) for model in own]
            for own, test in zip(models, held, strict=True)
        ]
        gains, weigh = np.clip(measured, _LEAST_GAIN, 1).mean(axis=0), stack
    pooled, centred = [], []
    for own, test in zip(models, held, strict=True):
        pooled.append([m.pooled_at([test.speed]).logits(np, test.windows, 0) for m in own])
        windows = test._replace(segments=np.arange(len(test.labels)))
        clouds = map(make_cloud, own, [windows] * len(own), gains)
        centred.append([cloud.log_densities(test.labels) for cloud in clouds])
    labels = np.concatenate([each.labels for each in held])
    prior = np.where(np.arange(classes) == healthy, classes + 1, 1)
    return Transfer(
        pooled_weights=weigh(np.concatenate(pooled, axis=1), labels),
        centred_weights=weigh(np.concatenate(centred, axis=1), labels),
        gains=gains,
        log_prior=np.log(prior / prior.sum()),
    )
