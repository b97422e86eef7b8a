"""The training loss, term by term."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxpump.losses import sigmoid_ramp, soft_cross_entropy
from jaxpump.train.batches import Batch
from jaxpump.train.plan import Hyper, Plan
from jaxpump.train.vote import head_probs, vote_weights

Params = dict[str, Any]
"""Linen parameters under the keys `extractor` and `heads`."""


class Readings(NamedTuple):
    """What the forward pass shows besides the loss."""

    source_weights: jax.Array
    feature_spread: jax.Array


def step_keys(hyper: Hyper, step: ArrayLike) -> jax.Array:
    """Keys for the batch, the noise and the dropout; they depend on the seed and step alone."""
    return jax.random.split(jax.random.fold_in(jax.random.key(hyper.seed), step + 1), 3)


def trade_off(plan: Plan, hyper: Hyper, step: ArrayLike) -> jax.Array:
    """Lambda at `step`."""
    progress = jnp.asarray(step, jnp.float32) / hyper.steps
    ramp = sigmoid_ramp(progress, gamma=hyper.gamma) if plan.ramp else 1.0
    return jnp.asarray(hyper.trade_off * ramp)


def loss_terms(
    plan: Plan, params: Params, hyper: Hyper, batch: Batch, step: ArrayLike = 0
) -> dict[str, jax.Array]:
    """The `classification` and `discrepancy` terms, each summed over the sources.

    The loss is `classification + trade_off(plan, hyper, step) * discrepancy`. `jax.jacrev` over
    `params` gives each term's gradient.
    """
    return forward(plan, params, hyper, batch, step)[0]


def forward(
    plan: Plan, params: Params, hyper: Hyper, batch: Batch, step: ArrayLike
) -> tuple[dict[str, jax.Array], Readings]:
    """`loss_terms`, and the readings that come with the same pass."""
    sources, size = batch.labels.shape
    _, noise_key, dropout_key = step_keys(hyper, step)
    windows = batch.sources.reshape(sources * size, *batch.sources.shape[2:])
    if plan.discrepancy is not None and batch.target is not None:
        windows = jnp.concatenate([windows, batch.target])
    if plan.adds_noise:
        windows += hyper.noise * _unit_noise(noise_key, windows)
    features = jnp.asarray(plan.extractor.apply({"params": params["extractor"]}, windows))
    source_features = features[: sources * size].reshape(sources, size, -1)

    kept = source_features
    if plan.drops:
        keep = jax.random.uniform(dropout_key, kept.shape, jnp.float32) >= hyper.dropout
        kept = jnp.where(keep, kept / (1 - hyper.dropout), 0)
    logits = jnp.asarray(plan.heads.apply({"params": params["heads"]}, kept))
    truth = jnp.asarray(hyper.soft_labels)[batch.labels]
    classification = soft_cross_entropy(logits, truth).mean(axis=1).sum()

    distances, weights = _distances(
        plan, params, hyper, source_features, batch, features[sources * size :]
    )
    terms = {"classification": classification, "discrepancy": distances.sum()}
    return terms, Readings(weights, source_features.var(axis=1).mean())


def _distances(
    plan: Plan,
    params: Params,
    hyper: Hyper,
    sources: jax.Array,
    batch: Batch,
    target: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """Each source's discrepancy and vote weight on one batch."""
    count = len(sources)
    even = jnp.full(count, 1 / count, sources.dtype)
    if plan.discrepancy is None or (count == 1 and not len(target)):
        return jnp.zeros_like(even), even
    measure = partial(plan.discrepancy, **hyper.discrepancy_settings)
    source_probs = jax.nn.one_hot(batch.labels, plan.heads.classes, dtype=sources.dtype)
    if not len(target):
        neighbours, neighbour_probs = (jnp.roll(a, 1, axis=0) for a in (sources, source_probs))
        return jax.vmap(measure)(sources, neighbours, source_probs, neighbour_probs), even
    target_probs = head_probs(plan.heads, params["heads"], target)
    if batch.prior is not None:
        target_probs *= batch.prior
        target_probs /= target_probs.sum(axis=-1, keepdims=True)
    if not plan.target_gradient:
        target_probs = jax.lax.stop_gradient(target_probs)
    distances = jax.vmap(measure, (0, None, 0, 0))(sources, target, source_probs, target_probs)
    return distances, vote_weights(distances, source_probs, target_probs)


def _unit_noise(key: jax.Array, like: jax.Array) -> jax.Array:
    """Uniform noise of unit variance. Random bits are slow on a CPU, so each word gives four."""
    words = jax.random.bits(key, (-(-like.size // 4),), jnp.uint32)
    levels = jax.lax.bitcast_convert_type(words, jnp.uint8).ravel()[: like.size]
    return (levels.reshape(like.shape).astype(like.dtype) - 127.5) * (12**0.5 / 256)
