"""Optimal transport between two batches."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

# Gives a row without mass a finite logarithm, and a cost of zero a scale.
_TINY = 1e-12


def transport_plan(
    cost: ArrayLike, row_weights: ArrayLike = 1.0, *, blur: ArrayLike = 0.05, rounds: int = 20
) -> jax.Array:
    """Sinkhorn's plan `[n, m]` for a `cost` of that shape. Each column gets a mass of `1 / m`.

    Args:
        cost: Of moving each row to each column; not negative.
        row_weights: The rows' masses, `[n]`, in any unit; by default even.
        blur: Weight of the plan's entropy, as a share of the mean cost.
        rounds: How often the rows and then the columns are scaled to their masses.
    """
    cost = jnp.asarray(cost)
    log_masses = jnp.log(jnp.asarray(row_weights, cost.dtype) + _TINY).reshape(-1, 1)

    def scale(log_plan: jax.Array, _: None) -> tuple[jax.Array, None]:
        return jax.nn.log_softmax(jax.nn.log_softmax(log_plan) + log_masses, axis=0), None

    log_plan, _ = jax.lax.scan(scale, -cost / (blur * cost.mean() + _TINY), length=rounds)
    return jnp.exp(log_plan) / cost.shape[1]
