from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec

from jaxpump import train
from jaxpump.models import DEFAULT_NETWORK, PAPER_NETWORK, Block, Network, convolution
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
    quickly = {"xla_backend_optimization_level": 0}
    both = (
        jax.jit(partial(job, f), compiler_options=quickly)(*arguments)
        for f in (convolve_on_cpu, convolve_plainly)
    )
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


def test_float64_in_parts_that_do_not_divide_the_batch(monkeypatch):
    monkeypatch.setattr(convolution, "_PART_VALUES", 500)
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


def test_ties_in_a_pool_count_once_and_zeros_not_at_all():
    layers, x = draw(SMALL, (2, 20, 1))
    layers[0][1][:4] = 0
    x[0], x[1] = 0, 1
    assert_agree(lambda f, *both: jax.grad(partial(loss, f, SMALL))(*both), layers, x)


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


def test_the_compiler_keeps_unfused_calls_apart():
    compiled = jax.jit(jax.grad(partial(loss, convolve, SMALL))).lower(*draw(SMALL, (2, 20, 1)))
    calls = [line for line in compiled.compile().as_text().splitlines() if " call(" in line]
    assert sum("jit(winners)" in line for line in calls) == len(SMALL.blocks)


@pytest.mark.parametrize("method", ["mssa", "da-cnn"])
def test_the_step_lowers_for_accelerators_with_their_own_convolution(method):
    windows = np.zeros((4, 40, 2))
    data = train.make_data([(windows, [0, 1, 0, 1])], windows)
    config = train.Config(method=method, batch_size=4, dropout=0.5, network=SMALL)
    plan, hyper = train.make_plan(config, data), train.make_hyper(config, data)
    state = jax.eval_shape(partial(train.init, plan), hyper)
    batch = jax.eval_shape(lambda: train.draw_batch(jax.random.key(0), data, 4))
    for platform in ("cuda", "tpu"):
        export = jax.export.export(train.step, platforms=[platform])
        program = export(plan, state, hyper, batch).mlir_module()
        assert "stablehlo.convolution" in program
        assert "inlineable" not in program
