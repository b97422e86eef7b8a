"""The schedule that fades adaptation in."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def sigmoid_ramp(progress: ArrayLike, *, gamma: ArrayLike = 10.0) -> jax.Array:
    """Return `2 / (1 + exp(-gamma * progress)) - 1`, for `progress` from 0 to 1 over training."""
    return jnp.tanh(jnp.multiply(gamma, progress) / 2)
