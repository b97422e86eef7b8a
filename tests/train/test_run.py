from dataclasses import replace

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxpump import Config, InputError, train
from jaxpump.train import Status


class Linear(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(4)(x.reshape(len(x), -1))


class Blind(nn.Module):
    @nn.compact
    def __call__(self, x):
        return jnp.ones((len(x), 4))


CONFIG = Config(extractor=Linear(), optimizer="sgd", steps=40, batch_size=6, dropout=0.1, noise=0.1)
LABELS = np.arange(30) % 3


def domain(shift):
    noise = np.random.default_rng(round(10 * shift)).normal(size=(30, 3, 1))
    return 3 * np.eye(3)[LABELS][..., None] + 0.3 * noise + shift


@pytest.fixture(scope="module")
def data():
    return train.make_data([(domain(0.1), LABELS), (domain(3), LABELS)], domain(0))


def run(config, data, chunks=(40,)):
    plan, hyper = train.make_plan(config, data), train.make_hyper(config, data)
    state = train.init(plan, hyper)
    for steps in chunks:
        state, info = train.advance(plan, state, hyper, data, steps)
    return state, info, train.finish(plan, state, data)


def test_a_run_learns_and_favours_the_nearer_source(data):
    state, info, outcome = run(replace(CONFIG, learning_rate=0.05, trade_off=0.01), data)
    assert outcome.status == Status.OK and state.step == 40
    np.testing.assert_array_equal(outcome.target_probs.argmax(axis=1), LABELS)
    assert outcome.source_weights[0] > outcome.source_weights[1]
    np.testing.assert_allclose(info.source_weights.sum(axis=1), 1, rtol=1e-5)
    ramp = 2 / (1 + np.exp(-10 * np.arange(40) / 40)) - 1
    np.testing.assert_allclose(info.trade_off, 0.01 * ramp, atol=1e-7)
    total = info.classification + info.trade_off * info.discrepancy
    np.testing.assert_allclose(info.loss, total, rtol=1e-5)


def test_a_seed_repeats_however_the_run_is_cut(data):
    config = replace(CONFIG, steps=70)
    whole = run(config, data, (80,))[0]
    # Outside the driver, an accelerator is free to sum in another order each time.
    slack = 0 if jax.default_backend() == "cpu" else 1e-5
    chex.assert_trees_all_close(whole, run(config, data, (40, 40, 40))[0], rtol=0, atol=slack)
    other = run(replace(config, seed=1), data, (80,))[0]
    assert not np.allclose(whole.params["heads"]["kernel"], other.params["heads"]["kernel"])


def test_new_settings_need_no_new_trace(data):
    chex.clear_trace_counter()

    @chex.assert_max_traces(n=1)
    def gap(source, target, source_probs, target_probs, *, power):
        return ((source.mean(0) - target.mean(0)) ** 2).sum() ** power

    losses = {
        run(
            replace(CONFIG, discrepancy=gap, discrepancy_settings={"power": power}, **change), data
        )[1]
        .loss[-1]
        .item()
        for power, change in [(1.0, {}), (0.9, {}), (1.0, {"learning_rate": 1e-3, "gamma": 3})]
    }
    assert len(losses) == 3


def test_a_step_is_sgd_on_the_loss_terms_and_reports_their_gradients(data):
    config = replace(CONFIG, term_gradients=True, learning_rate=0.1, weight_decay=0.01)
    plan, hyper = train.make_plan(config, data), train.make_hyper(config, data)
    state = train.init(plan, hyper)._replace(step=jnp.int32(30))
    batch = train.draw_batch(jax.random.key(0), data, 6)
    terms = jax.jit(jax.jacrev(lambda p: train.loss_terms(plan, p, hyper, batch, 30)))(state.params)
    after, info = train.step(plan, state, hyper, batch)
    norms = {name: optax.tree.norm(gradient) for name, gradient in terms.items()}
    chex.assert_trees_all_close(info.gradient_norms, norms, rtol=1e-4)
    first, second = (np.concatenate(jax.tree.leaves(g), axis=None) for g in terms.values())
    angle = np.degrees(np.arccos(first @ second / np.linalg.norm(first) / np.linalg.norm(second)))
    assert info.columns()["angle_classification_discrepancy"] == pytest.approx(angle, abs=0.01)
    decayed_rate = 0.1 * 0.2
    expected = jax.tree.map(
        lambda p, c, d: p - decayed_rate * (c + info.trade_off * d + 0.01 * p),
        state.params,
        terms["classification"],
        terms["discrepancy"],
    )
    chex.assert_trees_all_close(after.params, expected, atol=1e-6)
    assert not terms["discrepancy"]["heads"]["kernel"].any()


def test_divergence_stops_the_run(data):
    state, _, outcome = run(replace(CONFIG, learning_rate=1e6), data)
    assert outcome.status == Status.DIVERGED and state.step < 10


def test_collapsed_features_are_a_fault(data):
    state, _, outcome = run(replace(CONFIG, extractor=Blind()), data)
    assert outcome.status == Status.COLLAPSED and state.step == 20


@pytest.mark.parametrize(
    "layer", [nn.BatchNorm(use_running_average=False), nn.Dropout(0.5, deterministic=False)]
)
def test_an_extractor_that_cannot_stop_training_is_refused(data, layer):
    with pytest.raises(InputError, match="an argument `train`"):
        run(replace(CONFIG, extractor=nn.Sequential([Linear(), layer])), data)


@pytest.mark.parametrize(("guesses", "least", "most"), [(LABELS, 0.2, 0.5), (LABELS % 2, 0, 0.01)])
def test_the_target_is_not_drawn_towards_a_class_that_it_lacks(guesses, least, most):
    def share_of_last_class(source, target, source_probs, target_probs):
        return target_probs[:, -1].mean()

    config = replace(CONFIG, discrepancy=share_of_last_class, noise=0.0)
    data = train.make_data([(domain(0), LABELS)], 0 * domain(0), target_clusters=guesses)
    plan, hyper = train.make_plan(config, data), train.make_hyper(config, data)
    batch = train.draw_batch(jax.random.key(0), data, 6)
    terms = train.loss_terms(plan, train.init(plan, hyper).params, hyper, batch)
    assert least < terms["discrepancy"] < most
