"""The critic's loss and the schedule of domain-adversarial training (Ganin et al., 2016)."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def domain_cross_entropy(source_logits: ArrayLike, target_logits: ArrayLike) -> jax.Array:
    """A critic's cross-entropy, with both domains counting equally; `log(2)` if it only guesses.

    Args:
        source_logits: Its log-odds that each source row is from the source, in any shape.
        target_logits: Its log-odds that each target row is from the source.
    """
    on_source = jax.nn.softplus(-jnp.asarray(source_logits)).mean()
    return (on_source + jax.nn.softplus(target_logits).mean()) / 2


def sigmoid_ramp(progress: ArrayLike, *, gamma: ArrayLike = 10.0) -> jax.Array:
    """Return `2 / (1 + exp(-gamma * progress)) - 1`, for `progress` from 0 to 1 over training."""
    return jnp.tanh(jnp.multiply(gamma, progress) / 2)
