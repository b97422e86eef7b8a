"""The default model, on a toy bearing whose faults knock at orders of their own."""

from dataclasses import replace

import numpy as np
import pytest

import jaxpump
from jaxpump import InputError, Recording

RATE = 8000
ORDERS = {"healthy": 0, "inner": 5.5, "outer": 3.5, "ball": 2.25}
KNOWN = ["healthy", "inner", "outer"]


def knock(label, rpm, seconds=4, take=0):
    """Every class rings one resonance, so only the rhythm differs. A whine follows the speed."""
    rng = np.random.default_rng([rpm, take, *label.encode()])
    time = np.arange(round(seconds * RATE)) / RATE
    envelope = 1 + 0.9 * np.sin(2 * np.pi * ORDERS[label] * rpm / 60 * time)
    ring = np.convolve(
        envelope * rng.normal(size=len(time)), np.hanning(16) * np.cos(np.arange(16)), "same"
    )
    signal = ring + 0.3 * rng.normal(size=len(time)) + np.sin(2 * np.pi * 2 * rpm * time)
    facts = {"label": label, "rpm": rpm, "conditions": {"rpm": str(rpm)}}
    return Recording.from_array(signal, RATE, name=f"{label}_{rpm}_{take}", **facts)


def at(rpm, labels=KNOWN, **options):
    return [knock(label, rpm, **options) for label in labels]


def with_signal(recording, signal):
    return replace(recording, channels=(replace(recording.channels[0], samples=signal),))


SOURCES, TARGET = [at(900), at(1500)], at(1200)


def fit(sources=SOURCES, target=TARGET, **settings):
    return jaxpump.fit(sources, target, steps=100, **settings)


@pytest.fixture(scope="module")
def model():
    return fit()


def test_the_views_that_survive_a_change_of_speed_carry_the_vote(model):
    metrics = model.metrics
    assert metrics["view"]["name"] == "fused" and metrics["target"]["accuracy"] == 1
    shares = {member["name"]: member["share"] for member in metrics["members"]}
    assert sum(share for name, share in shares.items() if "envelope" in name) > (
        0.5 * (1 - shares["network"])
    )
    assert sum(share for name, share in shares.items() if "spectr" in name) < 0.1
    low, high = metrics["expected_accuracy_interval"]
    assert 0.5 < low < 0.9 < metrics["expected_accuracy"] <= high <= 1
    assert not any(row["uncertain"] or row["reason"] for row in metrics["diagnoses"])


def test_windows_features_and_saving_work_on_a_fused_model(model, tmp_path):
    windows = model.windows(TARGET[1])
    assert windows.shape[1] == model.spec.parts[-1].points.stop
    assert set(model.predict(windows)) == {"inner"} and model.features(windows).shape == (7, 64)
    model.save(tmp_path)
    np.testing.assert_array_equal(
        jaxpump.load(tmp_path).predict_proba(windows), model.predict_proba(windows)
    )


HEALTHY = knock("healthy", 1200, take=1)
SIGNAL = HEALTHY.channels[0].samples
NOISE = np.random.default_rng(0).normal(size=len(SIGNAL))
HUM = np.sin(2 * np.pi * 50 * np.arange(len(SIGNAL)) / RATE)
LATE_FAULT = np.r_[SIGNAL[:24_000], knock("outer", 1200, take=1).channels[0].samples[:8000]]


@pytest.mark.parametrize(
    ("recording", "reason"),
    [
        (HEALTHY, ""),
        (with_signal(HEALTHY, SIGNAL.std() * NOISE), "noise or hum"),
        (with_signal(HEALTHY, SIGNAL.std() * (HUM + 0.01 * NOISE)), "noise or hum"),
        (with_signal(HEALTHY, 0.01 * NOISE), "unusual level"),
        (with_signal(HEALTHY, 50 * SIGNAL), "unusual level"),
        (with_signal(HEALTHY, SIGNAL / 9.81), "unusual level"),
        (with_signal(HEALTHY, LATE_FAULT), "changing"),
        (replace(HEALTHY, rpm=2400, conditions={}), "other speed"),
        (replace(HEALTHY, rpm=1500, conditions={}), "other speed"),
        (replace(HEALTHY, rpm=1210, conditions={}), ""),
        (knock("ball", 1200), "unfamiliar"),
    ],
    ids=[
        *("sound", "white noise", "hum", "stopped", "50 times", "wrong unit", "late fault"),
        *("unknown speed", "a source's speed", "measured speed", "unknown fault"),
    ],
)
def test_what_is_no_known_state_gets_no_plain_verdict(model, recording, reason):
    found = model.diagnose(recording)
    assert (found.reason, found.uncertain) == (reason, bool(reason))


def test_without_a_target_a_new_speed_is_not_taken_for_the_nearest_source():
    model = fit(target=None)
    found = [model.diagnose(knock("inner", rpm)) for rpm in (920, 1200)]
    assert [(each.label, each.domain) for each in found] == [("inner", 0), ("inner", 2)]


def test_a_value_that_is_not_finite_is_refused(model):
    with pytest.raises(InputError, match="NaN or infinite"):
        model.diagnose(with_signal(HEALTHY, np.where(np.arange(len(SIGNAL)) == 9, np.inf, SIGNAL)))


def test_classes_that_do_not_carry_over_are_called_near_chance():
    shuffled = [
        replace(r, label=label) for r, label in zip(at(1500), np.roll(KNOWN, 1), strict=True)
    ]
    model = fit([at(900), shuffled])
    assert model.metrics["near_chance"] and model.metrics["expected_accuracy"] < 0.5
    assert all(row["uncertain"] for row in model.metrics["diagnoses"])
    assert repr(model).startswith("UNRELIABLE")


def test_each_of_several_targets_is_placed_by_itself():
    model = fit(target={"rpm=1200": TARGET, "rpm=1800": at(1800, ["healthy"])})
    domains = model.metrics["domains"][2:]
    assert [domain["holds"] == "one class" for domain in domains] == [False, True]
    assert [row["label"] for row in model.metrics["diagnoses"]] == [*KNOWN, "healthy"]
    assert model.diagnose(knock("healthy", 1340)).domain == 2, "nearer to 1200 than to 1500"
    assert model.diagnose(knock("inner", 1800)).reason != "other speed"
    with pytest.raises(InputError, match="matches none of the model's targets"):
        model.diagnose(knock("healthy", 600))


@pytest.mark.parametrize(("which", "learnt"), [("healthy", KNOWN[:1]), ("each", KNOWN)])
def test_target_labels_that_are_learnt_from_leave_the_score(which, learnt):
    metrics = fit(target=[*TARGET, *at(1200, take=1)], learn_from_target=which).metrics
    assert metrics["learnt_from"] == [f"{label}_1200_0" for label in learnt]
    assert not {row["file"] for row in metrics["diagnoses"]} & set(metrics["learnt_from"])
    assert metrics["target_per_recording"]["count"] == 6 - len(learnt)
    assert metrics["target"]["accuracy"] == 1


def test_a_class_whose_files_are_too_short_to_cut_is_still_scored():
    metrics = fit(target=[TARGET[0], *at(1200, KNOWN[1:], seconds=1.1)]).metrics
    assert np.sum(metrics["target"]["confusion"], axis=1).min() > 0
    assert metrics["scored_in_training"] == KNOWN[1:]


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda r: replace(r, rpm=1e9), {}, "rpm is 1e"),
        (lambda r: replace(r, channels=(replace(r.channels[0], rate=8),)), {}, "Hz and not kHz"),
        (lambda r: r, {"window": 1e305}, "--window is 1e"),
        (lambda r: r.cut(0, 2 / RATE), {}, "too short"),
    ],
    ids=["rpm", "rate in kHz", "window", "two samples"],
)
def test_absurd_input_is_refused_at_once(change, settings, message):
    with pytest.raises(InputError, match=message):
        fit([list(map(change, source)) for source in SOURCES], None, **settings)
