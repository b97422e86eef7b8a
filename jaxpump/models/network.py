"""The shared extractor and the per-source heads, as Flax Linen modules."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxpump.models.convolution import conv_block
from jaxpump.models.geometry import averaging_matrix, block_geometry
from jaxpump.models.spec import Network


def _uniform(key: jax.Array, shape: tuple[int, ...], variance: float) -> jax.Array:
    # Uniform and flat, because that compiles far quicker than Flax's truncated normal.
    limit = math.sqrt(3 * variance)
    return jax.random.uniform(key, (math.prod(shape),), minval=-limit, maxval=limit).reshape(shape)


class Extractor(nn.Module):
    """A 1-D CNN from windows `[batch, points, channels]` to features `[batch, features]`.

    It has no batch statistics, so a window's features do not depend on its neighbours, and its
    parameters do not depend on `points`. They are `conv{i}_kernel` `[k, in, out]`, `conv{i}_bias`
    and, with a dense layer, `dense_kernel` `[positions * channels, features]` and `dense_bias`.
    """

    network: Network

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        network = self.network
        x = x.astype(jnp.result_type(x, float))
        for i, geometry in enumerate(block_geometry(network, x.shape[1])):
            block = network.blocks[i]
            kernel, bias = self._layer(f"conv{i}", (block.kernel, x.shape[2], block.channels))
            x = conv_block(
                x.astype(jnp.result_type(x, kernel)),
                kernel.astype(jnp.result_type(x, kernel)),
                bias,
                geometry,
            )
        weights = jnp.asarray(averaging_matrix(x.shape[1], network.positions), x.dtype)
        x = jnp.einsum("pl,blc->bpc", weights, x).reshape(len(x), -1)
        if network.features is None:
            return x
        kernel, bias = self._layer("dense", (x.shape[1], network.features))
        return nn.relu(x @ kernel + bias)

    def _layer(self, name: str, shape: tuple[int, ...]) -> tuple[jax.Array, jax.Array]:
        """He-initialised kernel and zero bias."""
        kernel = self.param(f"{name}_kernel", _uniform, shape, 2 / math.prod(shape[:-1]))
        return kernel, self.param(f"{name}_bias", nn.initializers.zeros, shape[-1:], kernel.dtype)


class Heads(nn.Module):
    """One dense layer per head, from `[heads, batch, d]` to logits `[heads, batch, classes]`.

    The parameters are `kernel` `[heads, d, classes]` and `bias` `[heads, classes]`.
    """

    heads: int
    classes: int

    @nn.compact
    def __call__(self, features: jax.Array) -> jax.Array:
        width = features.shape[-1]
        kernel = self.param("kernel", _uniform, (self.heads, width, self.classes), 1 / width)
        bias = self.param("bias", nn.initializers.zeros, (self.heads, self.classes), kernel.dtype)
        return features @ kernel + bias[:, None]
