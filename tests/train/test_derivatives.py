"""Derivatives through training, against finite differences in float64."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxpump import Config, Method, losses, methods, train

LABELS = np.arange(24) % 3
STEPS = 50


class Smooth(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.tanh(nn.Dense(4)(x[..., 0]))


def domain(shift):
    noise = np.random.default_rng(shift).normal(size=(24, 3, 1))
    return np.eye(3)[LABELS][..., None] + 0.5 * noise + 0.3 * shift


def self_training(outputs):
    aim = losses.hold(nn.softmax(2 * outputs.target_logits))
    return losses.soft_cross_entropy(outputs.target_logits, aim).mean()


def last_loss(method):
    """The cross-entropy after `STEPS` steps, as a function of lambda."""
    config = Config(method, extractor=Smooth(), steps=STEPS, batch_size=6, learning_rate=0.02)
    data = train.make_data([(domain(0), LABELS), (domain(1), LABELS)], domain(2))
    plan, hyper = train.make_plan(config, data), train.make_hyper(config, data)

    def doubled(tree):
        return jax.tree.map(lambda a: a.astype(float) if a.dtype == np.float32 else a, tree)

    def loss(trade_off):
        own = doubled(hyper)._replace(trade_off=trade_off)
        state = doubled(train.init(plan, own))
        return train.advance(plan, state, own, doubled(data), STEPS)[1].classification[-1]

    return loss


ADAPTING = [name for name in methods.NAMES if name not in ("control", "source-only")]
OTHERS = [*ADAPTING[1:], Method("own", {"own": self_training})]


@pytest.mark.parametrize(
    "method", ["mssa", *(pytest.param(each, marks=pytest.mark.slow) for each in OTHERS)], ids=str
)
def test_both_modes_give_the_finite_difference(method):
    quickly = {"xla_backend_optimization_level": 0}
    with jax.enable_x64():
        loss = last_loss(method)
        forward = jax.jit(lambda x: jax.jvp(loss, (x,), (1.0,)), compiler_options=quickly)
        (low, _), (_, slope), (high, _) = map(forward, 0.5 + np.array([-1e-7, 0, 1e-7]))
        reverse = jax.jit(jax.grad(loss), compiler_options=quickly)(0.5)
        difference = float(high - low) / 2e-7
    assert abs(difference) > 1e-5
    np.testing.assert_allclose([slope, reverse], difference, rtol=1e-4)


def test_hold_is_constant_for_the_inner_derivative_alone():
    inner = jax.grad(lambda x: losses.hold(x**2) * x)
    assert inner(3.0) == 9 and jax.grad(inner)(3.0) == jax.jacfwd(inner)(3.0) == 6


def test_a_reversed_gradient_has_its_own_true_derivatives():
    inner = jax.grad(lambda x, scale: jnp.square(losses.reverse_gradient(x, scale)))
    assert inner(3.0, 0.5) == -3 and jax.grad(inner, (0, 1))(3.0, 0.5) == (-1, -6)
