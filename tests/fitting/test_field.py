"""The closed-form part of `experiments/field.py`, and what must not change a verdict."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import jaxpump
from jaxpump import Recording

LABELS = ["healthy", "inner", "outer"]


@pytest.fixture
def field(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "experiments")
    return __import__("field")


@pytest.mark.slow
@pytest.mark.parametrize(("tasks", "floor"), [("LEARNABLE", 93), ("HARD", 57)])
def test_the_discriminants_on_real_targets_as_they_come(field, shared, tasks, floor):
    for rig in (
        "hit_spectraquest",
        "motors",
        "gearbox",
        "cwru_bearings",
        "piston_pump",
        "cavitation",
    ):
        shared(f"data/{rig}")
    rows = field.pd.concat(map(field.run, getattr(field, tasks)))
    assert field.mean_of_mixes(rows)["accuracy"] >= floor
    assert tasks == "HARD" or (rows[rows["mix"] == "healthy"]["accuracy"] == 100).all()


def test_the_discriminants_in_every_mix_of_a_toy_rig(field, machine):
    *sources, target = ([machine(label, load, 4) for label in LABELS] for load in (0, 1, 2, 4))
    rows = list(field.closed_form(field.Task("", "", "healthy"), sources, target, 0))
    assert {row["mix"] for row in rows} == set(field.MIXES) - {"half"}
    assert {row["accuracy"] for row in rows} == {100}


def noise(pitch, seed, seconds=4.0, size=0.1, **facts):
    """A tone so faint that the probabilities stay far from 0 and 1."""
    time = np.arange(round(2000 * seconds)) / 2000
    signal = np.random.default_rng(seed).normal(size=len(time)) + size * np.sin(
        2 * np.pi * pitch * time
    )
    return Recording.from_array(signal, 2000, name=f"r{seed}", **facts)


def fit(sources, target):
    return jaxpump.fit(sources, target, steps=30)


def test_neither_the_order_of_rows_nor_the_names_of_faults_change_anything():
    rows = [
        noise(
            150 + 200 * i, 100 * load + 10 * take + i, label=label, conditions={"load": str(load)}
        )
        for load in range(3)
        for take in range(2)
        for i, label in enumerate(LABELS)
    ]
    names = {"healthy": "healthy", "inner": "zzz", "outer": "aaa"}
    shuffled = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))]
    renamed = [replace(each, label=names[each.label]) for each in shuffled]
    first, second = (fit(*jaxpump.make_domains(each, target="load=2")) for each in (rows, renamed))
    order = [second.classes.index(names[label]) for label in first.classes]
    expected = first.predict_proba(rows[-1])
    assert expected.min(axis=1).mean() > 0.01
    np.testing.assert_allclose(second.predict_proba(rows[-1])[:, order], expected, atol=2e-3)


def test_both_of_two_short_recordings_are_learnt_from():
    """Each class sounds different at its two loads, which no condition states."""
    pitches = {"healthy": (150, 250), "inner": (450, 550), "outer": (750, 850)}
    *sources, target = (
        [
            noise(pitch, pitch + speed, 0.7, size=2, label=label)
            for label, pair in pitches.items()
            for pitch in pair
        ]
        for speed in range(3)
    )
    model = fit(sources, target)
    assert [model.diagnose(each).label for each in target] == [each.label for each in target]
    assert model.metrics["validation"]["count"] >= 6


@pytest.mark.parametrize("sources", [1, 2])
def test_two_labels_on_the_same_samples_are_no_sure_diagnosis(sources):
    *labelled, target = (
        [noise(150, seed, size=2, label=label) for label in ("healthy", "worn")]
        for seed in range(sources + 1)
    )
    metrics = fit(labelled, target).metrics
    assert metrics["expected_accuracy"] < 0.6 and metrics["near_chance"]
    assert all(row["uncertain"] for row in metrics["diagnoses"])
