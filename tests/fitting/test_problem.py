"""A loop of the user's own, a callback's view of a run, and soft labels from the sources."""

from pathlib import Path

import chex
import jax
import numpy as np
import pytest

import jaxpump
from jaxpump import Config, InputError, train

CLASSES = ("healthy", "inner", "outer")
CONFIG = Config(steps=120)


@pytest.fixture(scope="module")
def domains(machine):
    *sources, target = ([machine(label, load) for label in CLASSES] for load in (1, 2, 3))
    return sources, target


@pytest.fixture(scope="module")
def fitted(domains):
    chunks = []
    return jaxpump.fit(*domains, CONFIG, callback=chunks.append), chunks


@pytest.fixture(scope="module")
def problem(domains):
    return jaxpump.make_problem(*domains, CONFIG)


def test_an_own_loop_gives_fits_model(problem, fitted, tmp_path):
    model, chunks = fitted
    start = train.init(problem.plan, problem.hyper)
    state, history = train.advance(problem.plan, start, problem.hyper, problem.data, 150)
    chex.assert_trees_all_close(state.params, chunks[-1].state.params, atol=1e-5)
    own = problem.model(state, history)
    chex.assert_trees_all_close(own.record.history, model.record.history, atol=1e-5)
    assert own.source_weights == pytest.approx(model.source_weights, abs=1e-5)
    assert own.metrics["target"]["confusion"] == model.metrics["target"]["confusion"]
    assert own.metrics["expected_accuracy"] == pytest.approx(model.metrics["expected_accuracy"])

    problem.model(state).save(tmp_path / "run")
    loaded = jaxpump.load(tmp_path / "run")
    assert loaded.metrics["steps"] == 120 and "mssa" in loaded.report()


def test_a_state_of_another_network_is_refused(problem, fitted):
    stacked = jax.tree.map(lambda a: a[None], fitted[1][-1].state)
    with pytest.raises(InputError, match="take one row"):
        problem.model(stacked)


def test_a_callback_gets_the_state_and_scores_held_out_windows(domains, fitted):
    model, chunks = fitted
    assert [int(chunk.state.step) for chunk in chunks] == [100, 120]
    windows, labels = jaxpump.split_windows(*domains, CONFIG).test
    early, late = (chunk.predict(windows) for chunk in chunks)
    assert np.mean(np.take(model.classes, late.argmax(axis=1)) == labels) > 0.9
    assert not np.allclose(early, late, atol=1e-7, rtol=0)
    with pytest.raises(InputError, match="as split_windows does"):
        chunks[0].predict(windows[:, :5])


@pytest.mark.parametrize("fixed_points", [False, True])
def test_soft_labels_follow_the_sources_likeness_and_smoothing_their_confidence(fixed_points):
    """Classes 0 and 1 share a tone, and differ only in its loudness."""
    rng, labels = np.random.default_rng(0), np.arange(120) % 4

    def source():
        phases = 0 if fixed_points else rng.uniform(0, 7, (120, 1))
        tones = np.sin(np.outer(np.take([0.5, 0.5, 1.5, 2.5], labels), np.arange(256)) + phases)
        loudness = np.take([3, 3.6, 3, 3], labels)[:, None]
        return (loudness * tones + 0.1 * rng.normal(size=tones.shape))[..., None], labels

    sources = [source(), source()]
    soft, smooth = (
        jaxpump.make_problem(sources, soft_labels=kind, soft_mu=0.6).hyper.soft_labels
        for kind in ("recordings", "smooth")
    )
    assert soft.diagonal().min() >= 0.6 and soft[0, 1] > 3 * soft[0, 2]
    np.testing.assert_allclose(smooth.diagonal(), soft.diagonal().mean(), rtol=1e-5)
    np.testing.assert_allclose(smooth[0, 1:], (1 - smooth[0, 0]) / 3, rtol=1e-5)


@pytest.mark.slow
def test_soft_and_shared_labels_can_be_swept(domains, tmp_path, monkeypatch):
    # A folder of that name is no folder of CFD exports, and no part of the sweep's identity.
    monkeypatch.chdir(tmp_path)
    Path("recordings").mkdir()
    grid = {"soft_labels": [None, "recordings", "smooth"], "share_pseudo_labels": [False, True]}
    options = {"grid": grid, "rehearse": False, "out": "sweep"}
    runs = jaxpump.sweep(*domains, CONFIG, **options).runs
    assert runs["loss"].nunique() == 6 and (runs["status"] == "ok").all()
    Path("recordings/new.csv").write_text("1")
    assert jaxpump.sweep(*domains, CONFIG, **options).runs["loss"].nunique() == 6
