"""Ordinary failures that the defaults must never call healthy, and the reverse."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest

import jaxpump
from jaxpump import InputError, Recording
from jaxpump.diagnosis.trend import trends
from jaxpump.signals import Channel

RATE = 4000
SLOW = {"flow": (50.0, "L/min"), "pressure": (10.0, "MPa"), "oil": (50.0, "°C")}
SPEEDS = (900, 1200, 1500)


def shake(rpm, seed, seconds=4, *, unbalance=0.02, bearing=0.0):
    """Resonant noise that grows with the speed, a first order, and knocks at order 5.5."""
    rng, time = np.random.default_rng([rpm, seed]), np.arange(seconds * RATE) / RATE
    hertz = np.fft.rfftfreq(len(time), 1 / RATE)
    shape = 0.3 * (rpm / 1000) ** 2 / (1 + ((hertz - 700) / 300) ** 2)
    noise = np.fft.irfft(shape * np.fft.rfft(rng.normal(size=len(time))))
    angle = 2 * np.pi * rpm / 60 * time
    knocks = np.maximum(np.sin(5.5 * angle), 0) ** 8 * np.sin(2 * np.pi * 1500 * time)
    return noise + unbalance * np.sin(angle) + bearing * knocks


def record(signal, rpm, slow=None, label="healthy", **facts):
    """`slow` has the levels of process sensors that are logged at 10 Hz beside the signal."""
    rng, channels = np.random.default_rng(abs(hash(signal[0]))), []
    for name, (usual, unit) in SLOW.items() if slow is not None else ():
        level = slow.get(name, usual) * (1 + 0.003 * rng.normal(size=len(signal) * 10 // RATE))
        channels.append(Channel(name, level, 10, unit))
    conditions = {"rpm": str(rpm)} | ({"machine": facts["machine"]} if "machine" in facts else {})
    channels = (Channel("acc_x", signal, RATE, "g"), *channels)
    return Recording("r", channels, label=label, rpm=rpm, conditions=conditions, **facts)


@pytest.fixture(scope="module")
def model():
    return jaxpump.fit([[record(shake(rpm, 0), rpm)] for rpm in SPEEDS])


@pytest.fixture(scope="module")
def with_slow_sensors():
    return jaxpump.fit([[record(shake(rpm, 0), rpm, {})] for rpm in SPEEDS])


@pytest.fixture(scope="module")
def classifier():
    def classes(rpm, seed):
        return [
            record(shake(rpm, seed), rpm, {}),
            record(shake(rpm, seed + 1, bearing=1), rpm, {}, "bearing"),
            record(shake(rpm, seed + 2), rpm, {"flow": 30}, "leak"),
        ]

    return jaxpump.fit([classes(900, 0), classes(1500, 0)], classes(1200, 0), steps=50)


@pytest.mark.parametrize(("sensor", "level"), [("flow", 30), ("pressure", 5), ("oil", 95)])
def test_a_slow_sensor_raises_an_alarm_in_its_own_unit(with_slow_sensors, sensor, level):
    assert not with_slow_sensors.diagnose(record(shake(1200, 1), 1200, {})).alarm
    found = with_slow_sensors.diagnose(record(shake(1200, 1), 1200, {sensor: level}))
    assert found.alarm and not found.uncertain
    name, value, healthy, unit, *_ = found.indicator
    assert (name, unit) == (f"level of {sensor}", SLOW[sensor][1])
    assert (value, healthy) == pytest.approx((level, SLOW[sensor][0]), rel=0.01)


def test_more_sensors_hide_no_fault_in_one(model, with_slow_sensors):
    signal = shake(1200, 1, bearing=1)
    alone = model.diagnose(record(signal, 1200)).deviation
    assert with_slow_sensors.diagnose(record(signal, 1200, {})).deviation == pytest.approx(alone)
    assert alone > 1


def test_a_classifier_learns_a_loss_of_flow_and_notices_hot_oil(classifier):
    leak = classifier.diagnose(record(shake(1200, 7), 1200, {"flow": 30}))
    assert (leak.label, leak.uncertain) == ("leak", False)
    hot = classifier.diagnose(record(shake(1200, 7), 1200, {"oil": 95}))
    assert hot.alarm and hot.uncertain and hot.indicator.name == "level of oil"


@pytest.mark.parametrize("rpm", SPEEDS)
def test_unbalance_is_an_alarm_on_the_first_order(model, rpm):
    found = model.diagnose(record(shake(rpm, 1, unbalance=0.2), rpm))
    assert found.alarm and found.indicator.name == "order 1 of acc_x"
    assert found.indicator[1:3] == pytest.approx((0.2, 0.02), abs=0.01)


def fleet(count, seed=0):
    gains = np.geomspace(0.2, 5, count)
    return [
        [record(g * shake(rpm, seed + i, 2), rpm, machine=f"P{i}") for i, g in enumerate(gains)]
        for rpm in (900, 1500)
    ]


def louder(recording, gain):
    [channel] = recording.channels
    return replace(recording, channels=(replace(channel, samples=gain * channel.samples),))


@pytest.mark.parametrize("count", [2, 17, 60])
def test_each_machine_of_a_fleet_is_measured_against_itself(count):
    model, later = jaxpump.fit(fleet(count)), fleet(count, seed=100)[0]
    assert not any(model.diagnose(each).alarm for each in later)
    assert all(model.diagnose(louder(each, 3)).alarm for each in later)


def test_a_new_sensor_on_one_machine_changes_no_other():
    before = fleet(3)
    after = [[*group, louder(group[0], 4)] for group in before]
    faulty = record(shake(900, 9, bearing=1), 900, machine="P1")
    first, second = (jaxpump.fit(each, window=0.5).diagnose(faulty) for each in (before, after))
    assert first.alarm and first.deviation == second.deviation


@pytest.mark.parametrize("gain", [1, 30])
def test_a_machine_that_was_never_seen_is_uncertain(gain):
    found = jaxpump.fit(fleet(3)).diagnose(record(gain * shake(900, 9), 900, machine="new"))
    assert found.reason == "unknown machine"


def test_each_window_is_judged_at_its_own_speed():
    def run(*speeds, seed):
        signal = np.concatenate([shake(rpm, seed) for rpm in speeds])
        tach = Channel("speed", np.repeat(speeds, 4 * RATE).astype(float), RATE, "rpm")
        return Recording("r", (Channel("acc_x", signal, RATE),), label="healthy", tach=tach)

    found = jaxpump.fit([[run(rpm, seed=0)] for rpm in SPEEDS]).diagnose(run(900, 1500, seed=1))
    assert not found.alarm and not found.uncertain and np.mean(found.deviations > 1) < 0.1


def test_a_tenfold_signal_is_an_alarm_with_a_doubt_about_the_gain(model, classifier):
    for each, slow in ((model, None), (classifier, {})):
        found = each.diagnose(record(10 * shake(1200, 7), 1200, slow))
        assert found.alarm and found.reason == "unusual level"


def daily(model, recordings):
    start = datetime(2026, 3, 1)
    days = [
        replace(r, machine="P", time=start + timedelta(day)) for day, r in enumerate(recordings)
    ]
    return trends(model.diagnose(each).row() for each in days)[0]


@pytest.mark.parametrize("fault", ["unbalance", "bearing"])
def test_the_doubling_time_is_that_of_the_faults_amplitude(model, fault):
    sizes = 0.1 * 2 ** (np.arange(20) / 4)
    trend = daily(model, [record(shake(1200, i, **{fault: a}), 1200) for i, a in enumerate(sizes)])
    assert trend.direction == "rising" and trend.doubling_days == pytest.approx(4, rel=0.15)


def test_a_healthy_machine_that_speeds_up_is_steady(model):
    trend = daily(model, [record(shake(rpm, 1), rpm) for rpm in range(1200, 1800, 50)])
    assert (trend.direction, trend.alarm) == ("steady", False)


def test_a_graph_flags_few_windows_of_a_clear_fault(classifier, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    classifier.export(tmp_path / "model.onnx")
    windows = classifier.windows(record(shake(1200, 7, 20, bearing=1), 1200, {}))
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    uncertain, alarm = session.run(["uncertain", "alarm"], {"windows": windows})
    assert alarm.all() and uncertain.mean() <= 0.1


def test_what_could_show_no_fault_is_refused():
    with pytest.raises(InputError, match="Record for longer"):
        jaxpump.fit([[Recording.from_array(shake(900, 0)[:16], 8000, label="healthy")]])
    with pytest.raises(InputError, match="another label"):
        jaxpump.fit([[record(shake(900, 0), 900, label="abnormal")]], healthy="abnormal")


def test_a_port_may_read_a_constant_for_part_of_a_stroke():
    def stroke(seed, leak=0.0):
        rng = np.random.default_rng(seed)
        vented = np.r_[30 + rng.normal(size=500), np.zeros(2500)]
        driven = 60 - leak * np.arange(3000) / 3000 + rng.normal(size=3000)
        return Recording.from_array(np.c_[driven, vented], 1000, label="healthy")

    model = jaxpump.fit([[stroke(seed) for seed in range(10)]])
    assert [model.diagnose(stroke(20, leak)).alarm for leak in (0, 50)] == [False, True]


def test_a_pistons_ripple_is_given_as_an_amplitude_in_the_sensors_unit():
    angle = 2 * np.pi * 20 * np.arange(32_000) / 8000
    tach = jaxpump.signals.Channel("tach", 1.0 * (angle % (2 * np.pi) < 0.3), 8000)

    def pressure(leak):
        noise = 0.01 * np.random.default_rng(0).normal(size=len(angle))
        signal = 10 + 0.5 * np.cos(9 * angle) + 0.1 * np.cos(2 * angle) + leak + noise
        return jaxpump.Recording.from_array(signal, 8000, label="healthy", rpm=1200, tach=tach)

    found = jaxpump.fit([[pressure(0)]]).diagnose(pressure(0.1 * np.sin(2 * angle))).indicator
    assert found.name == "piston ripple at order 2 of channel 1"
    assert (found.value, found.healthy) == pytest.approx((0.1 * 2**0.5, 0.1), rel=0.05)
