"""Convolution, ReLU and max-pool, in the form that each backend runs fastest."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxpump.models.geometry import BlockGeometry


def conv_block(
    x: jax.Array, kernel: jax.Array, bias: jax.Array, geometry: BlockGeometry
) -> jax.Array:
    """Apply one block to `[batch, points, in]` with a kernel `[k, in, out]`."""

    def matmul(x: jax.Array, kernel: jax.Array) -> jax.Array:
        x = jnp.pad(x, ((0, 0), geometry.padding, (0, 0)))
        n = x.shape[1] - len(kernel) + 1
        patches = jnp.concatenate([x[:, i : i + n] for i in range(len(kernel))], axis=-1)
        return patches @ kernel.reshape(-1, kernel.shape[-1])

    def native(x: jax.Array, kernel: jax.Array) -> jax.Array:
        return lax.conv_general_dilated(
            x, kernel, (1,), [geometry.padding], dimension_numbers=("NWC", "WIO", "NWC")
        )

    y = lax.platform_dependent(x, kernel, cpu=matmul, default=native)
    y = y[:, : geometry.length * geometry.pool].reshape(len(x), geometry.length, geometry.pool, -1)
    return jax.nn.relu(y.max(axis=2) + bias)
