"""What a researcher brings from outside the package, through fit, sweep, save and load."""

from dataclasses import replace

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxpump
from jaxpump import Config, InputError, train
from jaxpump.fitting import resume
from jaxpump.methods import Method


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        x = nn.BatchNorm(use_running_average=not train, momentum=0.5)(x[..., 0])
        return nn.Dropout(0.1, deterministic=not train)(nn.Dense(6)(x))


class Critic(nn.Module):
    @nn.compact
    def __call__(self, outputs):
        judge = nn.Dense(1)
        source, target = judge(outputs.source_features), judge(outputs.target_features)
        return nn.softplus(-source).mean() + nn.softplus(target).mean()


def entropy(outputs):
    doubt = optax.softmax_cross_entropy(outputs.target_logits, outputs.target_probs)
    return outputs.settings["sharpness"] * doubt.mean(axis=1)


def by_rank(outputs):
    return 1 + jnp.arange(len(outputs.source_features)) * outputs.settings["sharpness"]


def domain(seed):
    return np.random.default_rng(seed).normal(3, 0.3, size=(40, 4)) + LABELS[:, None], LABELS


LABELS = np.arange(40) % 2
SOURCES, TARGET = [domain(0), domain(1)], domain(2)[0]
MINE = Method(
    "mine",
    {"domain": Critic(), "entropy": entropy},
    weights={"domain": 0.5},
    vote=by_rank,
    settings={"sharpness": 2.0},
)
CONFIG = Config(MINE, extractor=Normalised(), optimizer=optax.adamw(0.02), steps=150, align=False)


@pytest.fixture(scope="module")
def model():
    return jaxpump.fit(SOURCES, TARGET, CONFIG)


@pytest.fixture(scope="module")
def data():
    return train.make_data([(x[..., None], y) for x, y in SOURCES], TARGET[..., None])


def test_a_method_has_its_own_name_terms_weights_and_vote(model):
    history = model.record.history
    assert model.metrics["method"] == "mine" and np.mean(model.predict(TARGET) == LABELS) > 0.9
    assert list(model.source_weights.values()) == [0.25, 0.75]
    own = 0.5 * history["domain"] + history["trade_off"] * history["entropy"]
    np.testing.assert_allclose(history["loss"], history["classification"] + own, rtol=1e-5)
    assert history["domain"][-1] != history["domain"][0]


def test_a_prediction_does_not_depend_on_its_batch_and_survives_saving(model, tmp_path):
    model.save(tmp_path / "run")
    loaded = jaxpump.load(tmp_path / "run", extractor=Normalised())
    healthy = LABELS == 0
    expected = model.predict_proba(TARGET)[healthy]
    np.testing.assert_allclose(loaded.predict_proba(TARGET[healthy]), expected, atol=1e-6)
    assert str(loaded.config.method) == "mine" and "mine" in loaded.report()
    with pytest.raises(InputError, match="only the name of your"):
        jaxpump.fit(SOURCES, TARGET, loaded.config)


def test_a_callback_sees_the_losses_and_ends_the_fit(model):
    chunks = []
    short = jaxpump.fit(SOURCES, TARGET, CONFIG, callback=lambda c: chunks.append(c) or True)
    assert short.metrics["steps"] == 100 and [chunk.step for chunk in chunks] == [100]
    np.testing.assert_array_equal(chunks[0].history["domain"], model.record.history["domain"][:100])


@pytest.mark.slow
def test_it_shares_a_sweep_with_a_built_in_method(model):
    grid = {"method": ["source-only", MINE], "sharpness": [2.0, 0.0]}
    runs = jaxpump.sweep(SOURCES, TARGET, CONFIG, grid=grid).runs
    assert runs["method"].tolist() == ["source-only", "source-only", "mine", "mine"]
    assert runs["loss"][2] == pytest.approx(model.record.history["loss"][-1], rel=1e-5)
    assert runs["loss"][0] == runs["loss"][1] and runs["loss"][2] != runs["loss"][3]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"learning_rate": [0.1, 0.2]}, "learning_rate changes nothing"),
        ({"method": [MINE, replace(MINE, ramp=False)]}, "Two methods are called 'mine'"),
    ],
)
def test_a_sweep_that_could_mislead_is_refused(grid, message):
    with pytest.raises(InputError, match=message):
        jaxpump.sweep(SOURCES, TARGET, CONFIG, grid=grid)


@pytest.mark.slow
def test_runs_under_pmap_and_vmap_equal_a_single_one(data):
    config = replace(CONFIG, optimizer=optax.sgd)
    plan, hyper = train.make_plan(config, data), train.make_hyper(config, data)

    def run(rate):
        own = hyper._replace(learning_rate=rate)
        return train.advance(plan, train.init(plan, own), own, data, 3)[0]

    states = jax.pmap(jax.vmap(run))(np.float32([[0.0, 0.1]]))
    still, moved = (jax.tree.map(lambda a, at=at: a[0, at], states) for at in (0, 1))
    chex.assert_trees_all_close(moved, run(np.float32(0.1)), atol=1e-5)
    chex.assert_trees_all_close(still.params, train.init(plan, hyper).params, atol=1e-6)


def test_a_term_on_the_targets_probabilities_has_a_gradient(data):
    plan, hyper = train.make_plan(CONFIG, data), train.make_hyper(CONFIG, data)
    batch = train.draw_batch(jax.random.key(0), data, 4)
    jacobian = jax.jit(jax.jacrev(lambda params: train.loss_terms(plan, params, hyper, batch)))
    gradients = jacobian(train.init(plan, hyper).params)
    moved = {
        term: [part for part, gradient in parts.items() if optax.tree.norm(gradient) > 0]
        for term, parts in gradients.items()
    }
    assert moved["entropy"] == ["extractor", "heads"] and moved["domain"] == ["extractor", "terms"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"terms": [entropy]}, "Give a dict"),
        ({"terms": {"loss": entropy}}, "Rename that term"),
        ({"weights": {"domian": 1}}, "no term 'domian'"),
        ({"terms": {"domain": lambda outputs: outputs.target_probs}}, "Return a scalar"),
        ({"vote": lambda outputs: 1.0}, "each of the 2 heads"),
    ],
)
def test_a_faulty_method_is_explained(changes, message):
    with pytest.raises(InputError, match=message):
        jaxpump.fit(SOURCES, TARGET, CONFIG, method=replace(MINE, **changes))


def test_an_outside_baseline_gets_the_windows_that_the_network_reads(machine):
    *sources, target = ([machine(c, load) for c in ("healthy", "inner")] for load in (1, 2, 3))
    config = Config(view="spectrum", window=0.064, extractor=Flat(), steps=1)
    split, model = (
        jaxpump.split_windows(sources, target, config),
        jaxpump.fit(sources, target, config),
    )
    windows, labels = split.test
    assert len(labels) == np.sum(model.metrics["target"]["confusion"])
    first, first_labels = next(iter(split.sources.values()))
    nearest = np.square(windows[:, None] - first).sum(axis=(2, 3)).argmin(axis=1)
    np.testing.assert_array_equal(first_labels[nearest], labels)
    np.testing.assert_array_equal(first[:, :, 0], model.record.features[: len(first)])


class Flat(nn.Module):
    def __call__(self, x):
        return x[..., 0]


def test_a_term_counts_with_merged_sources_and_no_target():
    def gap(outputs):
        return ((outputs.source_features.mean(1) - outputs.target_features.mean(1)) ** 2).sum()

    merged = Method("merged", {"gap": gap}, merge_sources=True)
    history = jaxpump.fit(SOURCES, None, CONFIG, method=merged, steps=5).record.history
    assert history["gap"].min() > 0


def test_a_method_that_only_replaces_the_cross_entropy_sees_the_target(data):
    method = Method("size", {"classification": lambda outputs: outputs.target_features.sum()})
    config = replace(CONFIG, method=method)
    plan, hyper = train.make_plan(config, data), train.make_hyper(config, data)
    params, batch = train.init(plan, hyper).params, train.draw_batch(jax.random.key(0), data, 4)
    moved = batch._replace(target=2 * batch.target)
    first, second = (train.loss_terms(plan, params, hyper, each) for each in (batch, moved))
    assert first != second


def test_a_fit_does_not_resume_from_steps_of_an_edited_loss(tmp_path, monkeypatch):
    monkeypatch.setattr(resume, "SECONDS_BETWEEN_SAVES", 0)

    def first_loss(constant):
        method = Method("mine", {"fixed": lambda outputs: constant}, {"fixed": 1.0})
        config = replace(CONFIG, method=method, steps=5)
        return jaxpump.fit(SOURCES, TARGET, config, snapshots=tmp_path).record.history["fixed"][0]

    assert [first_loss(1.0), first_loss(2.0)] == [1, 2]
