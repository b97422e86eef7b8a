"""The waveform network's step: its filter banks, and its precision on accelerators."""

import re

import chex
import jax
import numpy as np
import pytest

from jaxpump import Config, train
from jaxpump.models import WAVEFORM_NETWORK
from jaxpump.train.run import with_filters_applied

WINDOWS = np.random.default_rng(0).normal(size=(3, 12, 256, 1))
DATA = train.make_data([(x, np.arange(12) % 2) for x in WINDOWS[:2]], WINDOWS[2])


def start(method="mssa", **changes):
    config = Config(method, network=WAVEFORM_NETWORK, batch_size=4, **changes)
    return train.make_plan(config, DATA), train.make_hyper(config, DATA)


@pytest.mark.parametrize("method", ["mssa", "dan"])
def test_filtering_once_changes_no_loss(method):
    plan, hyper = start(method)
    once = with_filters_applied(plan, DATA)

    @jax.jit
    def terms(data):
        batch = train.draw_batch(jax.random.key(0), data, 4)
        return train.loss_terms(plan, train.init(plan, hyper).params, hyper, batch, 1)

    # The windows themselves are no longer read.
    chex.assert_trees_all_close(
        terms(once._replace(windows=0 * once.windows)), terms(DATA), rtol=1e-4
    )


def test_noise_is_added_ahead_of_the_filters():
    assert with_filters_applied(start(noise=0.1)[0], DATA).filtered is None


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
@pytest.mark.parametrize("method", ["mssa", "cdan"])
def test_every_product_is_in_true_float32_on_an_accelerator(method, platform):
    plan, hyper = start(method)

    def run(hyper, data):
        state, _ = train.advance(plan, train.init(plan, hyper), hyper, data, 2)
        return train.finish(plan, state, data)

    with jax.default_matmul_precision(None):
        text = jax.jit(run).trace(hyper, DATA).lower(lowering_platforms=(platform,)).as_text()
    products = re.findall(r"stablehlo\.dot_general.*", text)
    assert len(products) > 20
    assert [line for line in products if "precision = [HIGHEST, HIGHEST]" not in line] == []
