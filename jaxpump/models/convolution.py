"""The convolution blocks and their average, in the form that each backend runs fastest.

Accelerators use `lax.conv`. On a CPU its gradients are tens of times slower inside a loop, so
there a block is matrix products. Its sequences are `[points, batch, channels]`: a shift in time
then moves whole rows, and every other loop is long and contiguous.
"""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxpump.models.fusion import unfused
from jaxpump.models.geometry import BlockGeometry, averaging_matrix, block_geometry
from jaxpump.models.pooling import pool_and_rectify
from jaxpump.models.spec import Network
from jaxpump.models.tiles import LONGEST_TILE, cut_patches, transform_tiles, winograd_matrices

Layers = Sequence[tuple[jax.Array, jax.Array]]
"""A kernel `[k, in, out]` and a bias `[out]` for each block."""

# Fewer input channels do not repay Winograd's transforms.
_WINOGRAD_CHANNELS = 8
# A part of the batch whose largest activation has this many values stays in a processor's cache.
_PART_VALUES = 600_000
# Parts are written out one after another, since a loop would copy every activation twice more.
_MOST_PARTS = 8


@partial(jax.jit, static_argnums=0)
def convolve(network: Network, layers: Layers, x: jax.Array) -> jax.Array:
    """Take windows `[batch, points, in]` through the blocks to `[batch, positions, out]`."""
    dtype = jnp.result_type(jnp.float32, x, *jax.tree.leaves(layers))
    layers, x = jax.tree.map(lambda array: array.astype(dtype), (layers, x))
    plainly = partial(convolve_plainly, network)
    on_cpu = partial(convolve_on_cpu, network) if len(x) else plainly
    return lax.platform_dependent(layers, x, cpu=on_cpu, default=plainly)


def convolve_plainly(network: Network, layers: Layers, x: jax.Array) -> jax.Array:
    """`convolve` by the backend's own convolution."""
    for (kernel, bias), block in zip(layers, block_geometry(network, x.shape[1]), strict=True):
        x = lax.conv_general_dilated(
            x, kernel, (1,), [block.padding], dimension_numbers=("NWC", "WIO", "NWC")
        )
        x = x[:, : block.length * block.pool].reshape(len(x), block.length, block.pool, len(bias))
        x = jax.nn.relu(x.max(axis=2) + bias)
    return averaging_matrix(x.shape[1], network.positions).astype(x.dtype) @ x


def convolve_on_cpu(network: Network, layers: Layers, x: jax.Array) -> jax.Array:
    """`convolve` by matrix products."""
    blocks = zip(network.blocks, block_geometry(network, x.shape[1]), strict=True)
    values = len(x) * max(block.channels * at.length * at.pool for block, at in blocks)
    size = -(-len(x) // min(-(-values // _PART_VALUES), _MOST_PARTS))
    padded = jnp.pad(x, ((0, -len(x) % size), (0, 0), (0, 0)))
    parts = [
        _convolve_part(network, layers, part) for part in jnp.split(padded, len(padded) // size)
    ]
    return jnp.concatenate(parts)[: len(x)]


@partial(jax.jit, static_argnums=0)
def _convolve_part(network: Network, layers: Layers, x: jax.Array) -> jax.Array:
    batch, x = len(x), x.swapaxes(0, 1)
    for (kernel, bias), block in zip(layers, block_geometry(network, len(x)), strict=True):
        taps, channels, _ = kernel.shape
        outputs = (LONGEST_TILE - taps + 1) // block.pool * block.pool
        if min(taps, outputs) > 1 and channels >= _WINOGRAD_CHANNELS:
            products, to_output = _winograd_products(x, kernel, block, outputs)
        else:
            products, to_output = _direct_products(x, kernel, block), np.eye(block.pool)
        products = products.reshape(to_output.shape[1], -1, batch * len(bias))
        x = pool_and_rectify(products, jnp.tile(bias, batch), to_output.astype(x.dtype), block.pool)
        x = x[: block.length].reshape(block.length, batch, len(bias))
    return _average(x, network.positions)


def _direct_products(x: jax.Array, kernel: jax.Array, block: BlockGeometry) -> jax.Array:
    """The convolution as `[pool, length * batch, out]`, from one patch for each pool."""
    pool, out = block.pool, kernel.shape[2]
    shifted = [jnp.pad(kernel, ((i, pool - 1 - i), (0, 0), (0, 0))) for i in range(pool)]
    weights = jnp.concatenate(shifted, axis=2).reshape(-1, pool * out)
    patches = cut_patches(x, block, len(kernel) + pool - 1).reshape(-1, len(weights))
    return (patches @ weights).reshape(-1, pool, out).swapaxes(0, 1)


def _winograd_products(
    x: jax.Array, kernel: jax.Array, block: BlockGeometry, outputs: int
) -> tuple[jax.Array, np.ndarray]:
    """The `outputs + k - 1` products of each tile, and the matrix from them to its outputs."""
    of_tile, of_kernel, to_output = winograd_matrices(outputs, len(kernel))
    tiles = transform_tiles(x.reshape(len(x), -1), of_tile.astype(x.dtype), block, outputs)
    tiles = tiles.reshape(len(of_tile), -1, x.shape[2])
    return tiles @ jnp.tensordot(of_kernel.astype(x.dtype), kernel, 1), to_output


def _average(x: jax.Array, positions: int) -> jax.Array:
    """From `[length, batch, channels]` to `[batch, positions, channels]`."""
    length, batch, channels = x.shape
    x = x.reshape(length, batch * channels)
    if length % positions:
        x = averaging_matrix(length, positions).astype(x.dtype) @ x
    else:
        x = x.reshape(positions, length // positions, batch * channels).mean(axis=1)
    return _swap_axes(x.reshape(positions, batch, channels))


@unfused
def _swap_axes(x: jax.Array) -> jax.Array:
    """Unfused, or the reverse pass would repeat it for every point that an average covers."""
    return x.swapaxes(0, 1)
