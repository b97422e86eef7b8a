"""Squared distances, and sums over all pairs of rows in bounded memory."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp

Arrays = tuple[jax.Array, ...]

# Rows by columns of the largest block of pairs: small enough for a processor's cache.
BLOCK = (256, 1024)

# Accelerators otherwise multiply in reduced precision, too coarse for a difference of squares.
matmul = partial(jnp.matmul, precision="highest")


def squared_distances(x: jax.Array, y: jax.Array) -> jax.Array:
    """`[n, m]` from `[n, d]` and `[m, d]`. Centre both first, or an offset swamps the result."""
    x_norms, y_norms = (jnp.sum(a * a, axis=1, keepdims=True) for a in (x, y))
    # Two more columns let the product add the norms, which saves passes over `[n, m]`.
    rows = jnp.hstack([-2 * x, x_norms, jnp.ones_like(x_norms)])
    columns = jnp.hstack([y, jnp.ones_like(y_norms), y_norms])
    return jnp.maximum(matmul(rows, columns.T), 0)


def sum_over_pairs(block: Callable[[Arrays, Arrays, jax.Array], Arrays], arrays: Arrays) -> Arrays:
    """For each row of `arrays`, sum what it gets from every other row.

    Args:
        block: Takes some rows of `arrays`, some more as columns, and a `[rows, columns]` mask of
            the pairs that count. Returns `[rows, ...]` arrays, summed over the columns.
        arrays: Matrices with equally many rows, `[n, ...]`.

    Returns:
        What `block` would return for all pairs at once, `[n, ...]`.
    """
    count = len(arrays[0])
    if count <= BLOCK[0]:
        return block(arrays, arrays, ~jnp.eye(count, dtype=bool))

    def split(limit: int) -> tuple[Arrays, jax.Array]:
        parts = -(-count // limit)
        size = -(-count // parts)
        padded = (jnp.pad(array, ((0, parts * size - count), (0, 0))) for array in arrays)
        numbers = jnp.arange(parts * size).reshape(parts, size)
        return tuple(array.reshape(parts, size, -1) for array in padded), numbers

    all_rows, all_columns = map(split, BLOCK)

    # Without the checkpoints, a reverse pass for second derivatives would keep every block.
    @jax.checkpoint
    def band(rows: tuple[Arrays, jax.Array]) -> Arrays:
        @jax.checkpoint
        def one(columns: tuple[Arrays, jax.Array]) -> Arrays:
            counted = (rows[1][:, None] != columns[1]) & (columns[1] < count)
            return block(rows[0], columns[0], counted)

        return tuple(part.sum(axis=0) for part in jax.lax.map(one, all_columns))

    return tuple(part.reshape(-1, *part.shape[2:])[:count] for part in jax.lax.map(band, all_rows))
