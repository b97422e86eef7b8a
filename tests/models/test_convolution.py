from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec

from jaxpump.models import DEFAULT_NETWORK, PAPER_NETWORK, Block, Network
from jaxpump.models.convolution import convolve, convolve_on_cpu, convolve_plainly

SMALL = Network((Block(8, 3), Block(4, 3)), positions=2)
ODD = Network((Block(9, 4, 3), Block(8, 2, 3, padded=False), Block(3, 7, 1)), positions=5)


def draw(network, shape, dtype=np.float32, seed=0):
    rng, layers, channels = np.random.default_rng(seed), [], shape[-1]
    for block in network.blocks:
        kernel = rng.normal(size=(block.kernel, channels, block.channels))
        bias = rng.normal(0, 0.3, block.channels)
        layers.append(((kernel / np.sqrt(kernel[..., 0].size)).astype(dtype), bias.astype(dtype)))
        channels = block.channels
    return layers, rng.normal(size=shape).astype(dtype)


def loss(implementation, network, layers, x):
    return jnp.sin(implementation(network, layers, x)).sum()


def assert_agree(job, *arguments, tolerance=1e-4):
    """`job(implementation, *arguments)` gives the same by matrix products and by `lax.conv`."""
    both = (jax.jit(partial(job, f))(*arguments) for f in (convolve_on_cpu, convolve_plainly))
    for got, expected in zip(*map(jax.tree.leaves, both), strict=True):
        assert got.dtype == expected.dtype
        assert np.abs(expected).max() > 0
        np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def value_and_gradients(network):
    return lambda f, *arguments: jax.value_and_grad(partial(loss, f, network), (0, 1))(*arguments)


@pytest.mark.parametrize(
    ("network", "shape"),
    [(PAPER_NETWORK, (3, 101, 2)), (DEFAULT_NETWORK, (2, 1, 1)), (ODD, (2, 77, 8))],
)
def test_values_and_gradients(network, shape):
    assert_agree(value_and_gradients(network), *draw(network, shape))


def test_float64():
    with jax.enable_x64():
        arguments = draw(SMALL, (7, 20, 1), np.float64)
        assert_agree(value_and_gradients(SMALL), *arguments, tolerance=1e-12)


def test_forward_mode_and_second_derivatives():
    def job(f, layers, x, directions):
        return jax.jvp(jax.value_and_grad(lambda w: loss(f, SMALL, w, x)), (layers,), (directions,))

    assert_agree(job, *draw(SMALL, (2, 20, 1)), draw(SMALL, (1,), seed=1)[0])


def test_a_jacobian_for_each_of_several_runs():
    def job(f, layers, x):
        return jax.vmap(jax.jacrev(partial(f, SMALL)), (0, None))(layers, x)

    (first, x), (second, _) = (draw(SMALL, (2, 20, 1), seed=seed) for seed in (0, 1))
    assert_agree(job, jax.tree.map(lambda *runs: np.stack(runs), first, second), x)


def test_gradients_under_shard_map():
    def job(f, layers, x):
        mesh = jax.sharding.Mesh(jax.devices()[:1], "batch")
        whole, split = PartitionSpec(), PartitionSpec("batch")
        gradient = jax.grad(partial(loss, f, SMALL))
        return jax.shard_map(gradient, mesh=mesh, in_specs=(whole, split), out_specs=whole)(
            layers, x
        )

    assert_agree(job, *draw(SMALL, (2, 20, 1)))


def test_nan_reaches_its_own_window_only():
    layers, x = draw(SMALL, (2, 20, 1))
    x[0, 3] = np.nan
    assert np.isnan(convolve(SMALL, layers, x)).any(axis=(1, 2)).tolist() == [True, False]


@pytest.mark.parametrize("platform", ["cpu", "cuda", "tpu"])
def test_only_accelerators_use_the_native_convolution(platform):
    traced = jax.jit(jax.grad(partial(loss, convolve, SMALL))).trace(*draw(SMALL, (2, 20, 1)))
    program = traced.lower(lowering_platforms=(platform,)).as_text()
    assert ("stablehlo.convolution" in program) == (platform != "cpu")
    assert ("inlineable" in program) == (platform == "cpu")
