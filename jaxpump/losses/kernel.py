"""The Gaussian kernel family, and its weighted sum over all pairs of points."""

from functools import partial

import jax
import jax.numpy as jnp

from jaxpump.losses.pairs import Arrays, matmul, squared_distances, sum_over_pairs

# Raising a kernel to a power multiplies its rounding error by that power.
_MAX_POWER = 16


def kernel_ladder(count: int = 5, ratio: float = 2.0) -> tuple[float, ...]:
    """Bandwidth multipliers a factor `ratio` apart, with 1 at index `count // 2`."""
    return tuple(ratio ** (index - count // 2) for index in range(count))


def gaussians(
    squared: jax.Array, multipliers: tuple[float, ...], mask: jax.Array | bool = True
) -> tuple[jax.Array, jax.Array]:
    """Return the sum of `exp(-squared / m)` over the multipliers and its slope, 0 off `mask`."""
    total = slope = jnp.zeros_like(squared)
    widest = None
    for multiplier in sorted(multipliers, reverse=True):
        # A narrower kernel is a power of a wider one, and powers cost far less than `exp`.
        if widest is None or widest / multiplier not in range(1, _MAX_POWER + 1):
            # Masking here also stops the compiler from turning each power back into an `exp`.
            widest, base = multiplier, jnp.where(mask, jnp.exp(squared * (-1 / multiplier)), 0)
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
    multipliers: tuple[float, ...], primals: Arrays, tangents: Arrays
) -> tuple[jax.Array, jax.Array]:
    # Gradients made in the same pass as the value leave no `[n, n]` array for a backward pass to
    # keep. The compiler drops those that nobody asks for.
    value, gradients = _value_and_gradients(multipliers, *primals)
    changes = [jnp.sum(g * t) for g, t in zip(gradients, tangents, strict=True)]
    return value, sum(changes[1:], changes[0])


def _value_and_gradients(
    multipliers: tuple[float, ...], points: jax.Array, left: jax.Array, right: jax.Array
) -> tuple[jax.Array, Arrays]:
    def block(rows: Arrays, columns: Arrays, mask: jax.Array) -> Arrays:
        (x, left_x, _), (y, left_y, right_y) = rows, columns
        kernel, slope = gaussians(squared_distances(x, y), multipliers, mask)
        # A column of ones gives the row sums without another pass over the block.
        pull = matmul(
            matmul(left_x, right_y.T) * slope, jnp.pad(y, ((0, 0), (0, 1)), constant_values=1)
        )
        return (
            4 * (pull[:, -1:] * x - pull[:, :-1]),
            matmul(kernel, right_y),
            matmul(kernel, left_y),
        )

    gradients = sum_over_pairs(block, (points, left, right))
    return jnp.sum(left * gradients[1]), gradients
