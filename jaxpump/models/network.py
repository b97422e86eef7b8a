"""The shared extractor and the per-source heads, as Flax Linen modules."""

import math

import flax.linen as nn
import jax

from jaxpump.models.convolution import convolve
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
        layers, channels = [], x.shape[2]
        for i, block in enumerate(network.blocks):
            layers.append(self._layer(f"conv{i}", (block.kernel, channels, block.channels)))
            channels = block.channels
        x = convolve(network, layers, x).reshape(len(x), network.positions * channels)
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
