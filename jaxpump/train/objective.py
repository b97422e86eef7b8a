"""The training loss, term by term."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxpump.cpu_tricks import unit_noise
from jaxpump.errors import InputError
from jaxpump.losses import hold, sigmoid_ramp, soft_cross_entropy
from jaxpump.methods import Method, Outputs
from jaxpump.train.batches import Batch
from jaxpump.train.network import (
    Params,
    Statistics,
    branch,
    extract_in_training,
    for_each_head,
    head_logits,
)
from jaxpump.train.plan import Hyper, Plan

# Keeps pseudo-labels defined where a head is sure of a class that the target lacks.
_LEAST_PRIOR = 1e-3


class Readings(NamedTuple):
    """What the forward pass gives besides the loss."""

    statistics: Statistics
    source_weights: jax.Array
    feature_spread: jax.Array


def step_keys(hyper: Hyper, step: ArrayLike) -> jax.Array:
    """Keys for the batch, noise, dropout, extractor and terms, from the seed and step alone."""
    return jax.random.split(jax.random.fold_in(jax.random.key(hyper.seed), step + 1), 5)


def trade_off(plan: Plan, hyper: Hyper, step: ArrayLike) -> jax.Array:
    """Lambda at `step`."""
    progress = jnp.asarray(step, jnp.float32) / hyper.steps
    ramp = sigmoid_ramp(progress, gamma=hyper.gamma) if plan.method.ramp else 1.0
    return jnp.asarray(hyper.trade_off * ramp)


def term_weights(method: Method, trade_off: jax.Array) -> dict[str, Any]:
    """The factor on each term in the loss."""
    return {**dict.fromkeys(method.term_names, trade_off), "classification": 1, **method.weights}


def loss_terms(
    plan: Plan,
    params: Params,
    hyper: Hyper,
    batch: Batch,
    step: ArrayLike = 0,
    statistics: Statistics | None = None,
) -> dict[str, jax.Array]:
    """`classification` and the method's own terms, unweighted and each summed over the heads.

    `jax.jacrev` over `params` gives each term's gradient. `statistics` matter only to an
    extractor that reads them while it trains, which batch norm does not.
    """
    return forward(plan, params, statistics or {}, hyper, batch, step)[0]


def forward(
    plan: Plan, params: Params, statistics: Statistics, hyper: Hyper, batch: Batch, step: ArrayLike
) -> tuple[dict[str, jax.Array], Readings]:
    """`loss_terms`, and the readings that come with the same pass."""
    method, stand_in_labels = plan.method, None
    if method.merge_sources and len(batch.sources) > 1:
        batch, stand_in_labels = _merge_sources(batch, step)
    heads, size = batch.labels.shape
    _, noise_key, dropout_key, extractor_key, terms_key = step_keys(hyper, step)
    windows = batch.sources.reshape(heads * size, *batch.sources.shape[2:])
    if method.adapts and batch.target is not None:
        windows = jnp.concatenate([windows, batch.target])
    if plan.adds_noise:
        windows += hyper.noise * unit_noise(noise_key, windows)
    features, statistics = extract_in_training(
        plan.extractor, params["extractor"], statistics, windows, extractor_key
    )
    sources, target = features[: heads * size].reshape(heads, size, -1), features[heads * size :]
    outputs = make_outputs(
        method, params, sources, batch.labels, target, batch.prior, hyper.settings, stand_in_labels
    )
    changes: dict[str, Any] = {
        "soft_labels": jnp.asarray(hyper.soft_labels)[batch.labels],
        "trade_off": trade_off(plan, hyper, step),
        "key": terms_key,
    }
    if plan.drops:
        read = outputs.source_features
        keep = jax.random.uniform(dropout_key, read.shape, jnp.float32) >= hyper.dropout
        dropped = jnp.where(keep, read / (1 - hyper.dropout), 0)
        changes["source_logits"] = head_logits(params, dropped)
    if not plan.target_gradient:
        changes["pseudo_labels"] = hold(outputs.pseudo_labels)
    outputs = _with_terms(method, params, outputs._replace(**changes))

    values = {name: outputs.term(name) for name in method.term_names}
    # The compiler would not notice that a vote repeats the work of a term.
    weights = source_weights(method, outputs._replace(term=partial(_look_up, values)))
    terms = {name: value.sum() for name, value in values.items()}
    return terms, Readings(statistics, weights, sources.var(axis=1).mean())


def _merge_sources(batch: Batch, step: ArrayLike) -> tuple[Batch, jax.Array | None]:
    """A batch for one head, and the labels of the source that stands in for a missing target."""
    sources, size = batch.labels.shape
    rows = jnp.arange(size)
    # Rows are in class order, so the turns move on with each step.
    origins = (rows + step) % sources
    windows, labels = jnp.asarray(batch.sources), jnp.asarray(batch.labels)
    chosen = origins[None], rows[None]
    merged = batch._replace(sources=windows[chosen], labels=labels[chosen])
    if batch.target is not None:
        return merged, None
    return merged._replace(target=windows[origins[0]]), labels[origins[0]]


def make_outputs(
    method: Method,
    params: Params,
    sources: jax.Array,
    labels: jax.Array,
    target: jax.Array,
    prior: jax.Array | None,
    settings: Mapping[str, Any],
    stand_in_labels: jax.Array | None = None,
) -> Outputs:
    """What terms and votes read, without the randomness and the schedule of a training step.

    Args:
        sources: Features, `[heads, n, d]`.
        labels: Class indices, `[heads, n]`.
        target: Features, `[m, d]`, where `m` is 0 without a target.
        prior: As in `Data`.
        stand_in_labels: `[m]`, if `target` is really a source.
    """
    classes = params["heads"]["bias"].shape[1]
    one_hot = jax.nn.one_hot(labels, classes, dtype=sources.dtype)
    paired = for_each_head(params, target) if len(target) else jnp.roll(sources, 1, axis=0)
    source_features, target_features = branch(params, sources), branch(params, paired)
    target_logits = head_logits(params, target_features)
    pseudo_labels = target_probs = jax.nn.softmax(target_logits)
    if not len(target):
        pseudo_labels = jnp.roll(one_hot, 1, axis=0)
    elif stand_in_labels is not None:
        pseudo_labels = jax.nn.one_hot(stand_in_labels[None], classes, dtype=sources.dtype)
    elif prior is not None:
        pseudo_labels = target_probs * (prior + _LEAST_PRIOR)
        pseudo_labels /= pseudo_labels.sum(axis=-1, keepdims=True)
    outputs = Outputs(
        source_features=source_features,
        source_logits=head_logits(params, source_features),
        source_labels=one_hot,
        soft_labels=one_hot,
        target_features=target_features,
        target_logits=target_logits,
        target_probs=target_probs,
        pseudo_labels=pseudo_labels,
        target_classes=jnp.ones(classes, sources.dtype) if prior is None else prior,
        has_target=len(target) > 0 and stand_in_labels is None,
        trade_off=jnp.ones((), sources.dtype),
        settings=settings,
        key=jax.random.key(0),
        term=NotImplemented,
    )
    return _with_terms(method, params, outputs)


def source_weights(method: Method, outputs: Outputs) -> jax.Array:
    """The method's vote, `[heads]`, summing to one. It is even without a target."""
    heads = len(outputs.source_features)
    if method.vote is None or heads == 1 or not outputs.has_target:
        return jnp.full(heads, 1 / heads, outputs.target_probs.dtype)
    weights = jnp.asarray(method.vote(outputs), outputs.target_probs.dtype)
    if weights.shape != (heads,):
        raise InputError(
            f"The vote has shape {weights.shape}. Return a weight for each of the {heads} heads."
        )
    return weights / weights.sum()


def _with_terms(method: Method, params: Params, outputs: Outputs) -> Outputs:
    return outputs._replace(term=partial(_term, method, params, outputs))


def _term(method: Method, params: Params, outputs: Outputs, name: str) -> jax.Array:
    term: Any = _look_up({"classification": _cross_entropy, **method.terms}, name)
    if isinstance(term, nn.Module):
        term = partial(term.apply, {"params": params["terms"][name]}, rngs={"dropout": outputs.key})
    value = jnp.asarray(term(_with_terms(method, params, outputs)))
    if value.shape not in ((), outputs.source_features.shape[:1]):
        raise InputError(
            f"The term '{name}' has shape {value.shape}. Return a scalar, or one value a head."
        )
    return value.astype(jnp.promote_types(value.dtype, outputs.source_logits.dtype))


def _look_up(terms: Mapping[str, Any], name: str) -> Any:
    if name not in terms:
        raise InputError(f"The method has no term '{name}'. Use one of {', '.join(terms)}.")
    return terms[name]


def _cross_entropy(outputs: Outputs) -> jax.Array:
    return soft_cross_entropy(outputs.source_logits, outputs.soft_labels).mean(axis=1)
