"""Floors on public rigs, at the targets where one view, or no adaptation, falls short."""

import numpy as np
import pytest

import jaxpump
from jaxpump import ReadOptions


def fit(recordings, target, only=None, **settings):
    sources, target = jaxpump.make_domains(recordings, target=target)
    target = [recording for recording in target if only in (None, recording.label)]
    return jaxpump.fit(sources, target, **settings).metrics


def score(metrics):
    return metrics["target"]["balanced_accuracy"]


def wrong_and_plain(metrics):
    return [
        r["file"]
        for r in metrics["diagnoses"]
        if r["label"] != r["known_label"] and not r["uncertain"]
    ]


@pytest.mark.slow
def test_motors_at_the_lowest_speed(shared):
    metrics = fit(jaxpump.read_dataset(shared("data/motors")), "rpm=600")
    assert score(metrics) >= 0.9 and not wrong_and_plain(metrics)
    assert abs(metrics["expected_accuracy"] - score(metrics)) < 0.1


@pytest.mark.slow
def test_unseen_bearings_need_the_fusion(shared):
    recordings = jaxpump.read_dataset(shared("data/cwru_bearings"))
    assert np.mean([score(fit(recordings, f"size={size}")) for size in (7, 14, 21)]) >= 0.82


@pytest.mark.slow
def test_the_piston_pumps_fault_is_an_alarm_and_it_stays_healthy_without_it(shared):
    recordings = jaxpump.read_dataset(shared("data/piston_pump"))
    rows = fit(recordings, "axis=X")["diagnoses"]
    assert [row["alarm"] for row in rows] == [row["known_label"] != "normal" for row in rows]
    assert score(fit(recordings, "axis=X", only="normal")) >= 0.95


@pytest.mark.slow
def test_leakage_with_hot_oil(shared):
    options = ReadOptions(label="leakage", signal=("PS2", "FS1"))
    metrics = fit(jaxpump.read_dataset(shared("data/uci_hydraulic"), options), "cooler=3")
    assert score(metrics) >= 0.95
    assert len(wrong_and_plain(metrics)) <= 0.02 * len(metrics["diagnoses"])


@pytest.mark.slow
def test_cavitation_does_not_carry_over_and_the_fit_says_so(shared):
    metrics = fit(jaxpump.read_dataset(shared("data/cavitation")), "rpm=1200")
    assert metrics["near_chance"] and all(row["uncertain"] for row in metrics["diagnoses"])
    assert metrics["expected_accuracy"] == pytest.approx(score(metrics), abs=0.2)
