"""Rules that choose the kernel's bandwidth from the samples."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxpump.losses.pairs import squared_distances

RULES = ("mean", "mean_with_diagonal", "median")


def choose_bandwidth(rule: str, points: jax.Array, sources: int) -> jax.Array:
    """Return `h` of `exp(-|x - y|^2 / h)` for `points`, `[n, d]`, of which `sources` come first."""
    count = len(points)
    spread = 2 * jnp.sum((points - points.mean(axis=0)) ** 2)
    bandwidth = spread / (count if rule == "mean_with_diagonal" else count - 1)
    if rule == "median" and sources > 1:
        bandwidth = _unless_zero(2 * median_distance(points[:sources]) ** 2, bandwidth)
    # When all points coincide, every bandwidth gives the same loss.
    return _unless_zero(bandwidth, 1.0)


def _unless_zero(value: jax.Array, fallback: jax.Array | float) -> jax.Array:
    limits = jnp.finfo(value.dtype)
    return jnp.where(value < limits.tiny / limits.eps, fallback, value)


def median_distance(points):
    squared = jnp.sort(squared_distances(points, points)[np.triu_indices(len(points), 1)])
    middle = squared[np.array([len(squared) - 1, len(squared)]) // 2]
    return jnp.where(middle == 0, 0, jnp.sqrt(_unless_zero(middle, 1.0))).mean()
