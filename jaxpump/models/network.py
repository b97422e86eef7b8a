"""The shared extractor and the per-source heads, as Flax Linen modules."""

import math
from dataclasses import replace

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxpump.models.convolution.dispatch import convolve
from jaxpump.models.forward import VARIANCE_FLOOR, apply_filter_banks, join
from jaxpump.models.spec import Network

Filtered = tuple[jax.Array, jax.Array | None]

# Linen's default of 0.99 would lag behind a run of a few hundred steps.
_MOMENTUM = 0.9
# Share of He's variance. Batch norm restores the scale, and small weights are outgrown sooner.
_NORMALISED_START = 0.1


def _uniform(key: jax.Array, shape: tuple[int, ...], variance: float) -> jax.Array:
    # Uniform and flat, because that compiles far quicker than Flax's truncated normal.
    limit = math.sqrt(3 * variance)
    return jax.random.uniform(key, (math.prod(shape),), minval=-limit, maxval=limit).reshape(shape)


class Extractor(nn.Module):
    """A `Network` from windows `[batch, points, channels]` to features `[batch, features]`.

    The parameters are `conv{i}_kernel` `[taps, in, out]`, `conv{i}_bias` and, with a dense layer,
    `dense_kernel` and `dense_bias`. With any block, they do not depend on `points`. A network
    that normalises keeps `norm/mean` and `norm/var` in `batch_stats`, and updates them if `train`
    is set. Otherwise a window's features do not depend on its neighbours.
    """

    network: Network

    @nn.compact
    def __call__(self, windows: jax.Array | Filtered, train: bool = False) -> jax.Array:
        network = self.network if train else replace(self.network, precision="float32")
        x, spectrum = windows if isinstance(windows, tuple) else self.filter(windows)
        layers, channels = [], x.shape[2]
        for i, block in enumerate(network.blocks):
            layers.append(self._layer(f"conv{i}", (block.kernel, channels, block.channels)))
            channels = block.channels
        x = join(jnp, convolve(network, layers, x) if layers else x, spectrum)
        if network.normalise:
            x = nn.BatchNorm(
                use_running_average=not train,
                momentum=_MOMENTUM,
                epsilon=VARIANCE_FLOOR,
                use_bias=False,
                use_scale=False,
                use_fast_variance=False,
                name="norm",
            )(x)
        if network.features is None:
            return x
        kernel, bias = self._layer("dense", (x.shape[1], network.features))
        if network.precision == "bfloat16":
            x, kernel = x.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
        return nn.relu(x @ kernel + bias)

    @nn.nowrap
    def filter(self, windows: jax.Array) -> Filtered:
        """The layers without weights. The module takes the result in place of the windows."""
        # An accelerator's rounded products would bury a quiet band under the loud ones.
        with jax.default_matmul_precision("highest"):
            return apply_filter_banks(jnp, self.network, windows)

    def _layer(self, name: str, shape: tuple[int, ...]) -> tuple[jax.Array, jax.Array]:
        """He-initialised kernel and zero bias."""
        variance = 2 / math.prod(shape[:-1]) * (_NORMALISED_START if self.network.normalise else 1)
        kernel = self.param(f"{name}_kernel", _uniform, shape, variance)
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
