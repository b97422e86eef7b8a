"""The Gaussian kernel family, and its weighted sum over all pairs of points."""

from functools import partial

import jax
import jax.numpy as jnp

from jaxpump.losses.pairs import matmul, squared_distances, tile_pairs

# Raising a kernel to a power multiplies its rounding error by that power.
_MAX_POWER = 16


def kernel_ladder(count: int = 5, ratio: float = 2.0) -> tuple[float, ...]:
    """Bandwidth multipliers a factor `ratio` apart, with 1 at index `count // 2`."""
    return tuple(ratio ** (index - count // 2) for index in range(count))


def gaussians(squared: jax.Array, multipliers: tuple[float, ...]) -> tuple[jax.Array, jax.Array]:
    """Return the sum of `exp(-squared / m)` over the multipliers, and its slope in `squared`."""
    total = slope = jnp.zeros_like(squared)
    widest = None
    for multiplier in sorted(multipliers, reverse=True):
        # A narrower kernel is a power of a wider one, and powers cost far less than `exp`.
        if widest is None or widest / multiplier not in range(1, _MAX_POWER + 1):
            widest, base = multiplier, jnp.exp(squared * (-1 / multiplier))
        term = base ** int(widest / multiplier)
        total, slope = total + term, slope - term * (1 / multiplier)
    return total, slope


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def kernel_sum(
    multipliers: tuple[float, ...], points: jax.Array, left: jax.Array, right: jax.Array
) -> jax.Array:
    """Sum `W[i, j] * k(points[i], points[j])` over `i != j`, where `W = left @ right.T`.

    Args:
        multipliers: Bandwidth of each kernel.
        points: Centred and scaled to a bandwidth of one, `[n, d]`.
        left: Factor of `W`, which must be symmetric, `[n, rank]`.
        right: The other factor, `[n, rank]`.
    """
    return _value_and_gradients(multipliers, points, left, right)[0]


@kernel_sum.defjvp
def _kernel_sum_jvp(
    multipliers: tuple[float, ...], primals: tuple[jax.Array, ...], tangents: tuple[jax.Array, ...]
) -> tuple[jax.Array, jax.Array]:
    # Gradients made in the same pass as the value leave no `[n, n]` array for a backward pass to
    # keep. The compiler drops those that nobody asks for.
    value, gradients = _value_and_gradients(multipliers, *primals)
    changes = [jnp.sum(g * t) for g, t in zip(gradients, tangents, strict=True)]
    return value, sum(changes[1:], changes[0])


def _value_and_gradients(
    multipliers: tuple[float, ...], points: jax.Array, left: jax.Array, right: jax.Array
) -> tuple[jax.Array, tuple[jax.Array, ...]]:
    def tile(rows, columns, distinct):
        (x, left_x, _), (y, left_y, right_y) = rows, columns
        kernel, slope = gaussians(squared_distances(x, y), multipliers)
        kernel = jnp.where(distinct, kernel, 0)
        weights = matmul(left_x, right_y.T)
        pull = jnp.where(distinct, weights * slope, 0)
        return (
            jnp.sum(weights * kernel, axis=1),
            4 * (pull.sum(axis=1, keepdims=True) * x - matmul(pull, y)),
            matmul(kernel, right_y),
            matmul(kernel, left_y),
        )

    values, *gradients = tile_pairs(tile, (points, left, right))
    return values.sum(), tuple(gradients)
