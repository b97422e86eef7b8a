"""The heads' vote: a source counts for more the closer its features lie to the target's."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxpump.losses import shared_classes
from jaxpump.models import Heads


def head_probs(heads: Heads, params: Any, features: jax.Array) -> jax.Array:
    """Every head's class probabilities for `[n, d]` features, as `[heads, n, classes]`."""
    shared = jnp.broadcast_to(features, (heads.heads, *features.shape))
    return jax.nn.softmax(jnp.asarray(heads.apply({"params": params}, shared)))


def vote_weights(
    distances: jax.Array, source_probs: jax.Array, target_probs: jax.Array
) -> jax.Array:
    """`softmax(-distances)` over the sources. Every argument leads with the source axis.

    A source that shares no class with its head's predictions has no distance, and no vote
    unless that holds for every source.
    """
    measured = jax.vmap(shared_classes)(source_probs, target_probs).any(axis=1)
    return jax.nn.softmax(-distances, where=measured | ~measured.any())


def vote(weights: jax.Array, probs: jax.Array) -> jax.Array:
    """Weighted mean of `[heads, n, classes]` probabilities."""
    return (weights[:, None, None] * probs).sum(axis=0)
