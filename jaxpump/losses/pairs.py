"""Squared distances, and sums over all pairs of rows in bounded memory."""

from functools import partial

import jax
import jax.numpy as jnp

TILE = 256

# Accelerators otherwise multiply in reduced precision, too coarse for a difference of squares.
matmul = partial(jnp.matmul, precision="highest")


def squared_distances(x: jax.Array, y: jax.Array) -> jax.Array:
    """`[n, m]` from `[n, d]` and `[m, d]`. Centre both first, or an offset swamps the result."""
    norms = jnp.sum(x * x, axis=1)[:, None] + jnp.sum(y * y, axis=1)
    return jnp.maximum(norms - 2 * matmul(x, y.T), 0)


def tile_pairs(tile, arrays):
    count = len(arrays[0])
    if count <= TILE:
        return tile(arrays, arrays, ~jnp.eye(count, dtype=bool))
    tiles = -(-count // TILE)
    size = -(-count // tiles)
    pad = lambda a: jnp.pad(a, ((0, tiles * size - count), (0, 0))).reshape(tiles, size, -1)
    blocks = jax.tree.map(pad, arrays), jnp.arange(tiles * size).reshape(tiles, size)

    @jax.checkpoint
    def band(rows):
        def one(columns):
            distinct = (rows[1][:, None] != columns[1]) & (columns[1] < count)
            return tile(rows[0], columns[0], distinct)

        return jax.tree.map(lambda a: a.sum(axis=0), jax.lax.map(jax.checkpoint(one), blocks))

    return jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:])[:count], jax.lax.map(band, blocks))
