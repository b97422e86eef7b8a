import json
import re

import numpy as np
import pytest

import jaxpump
from jaxpump import Recording
from jaxpump.errors import InputError
from jaxpump.fitting.task import make_task

RATE = 8000


def samples(rpm, damage=0.0, seed=0, seconds=4):
    """Resonant noise that grows with the speed, and a second resonance that damage excites."""
    rng, hertz = np.random.default_rng([rpm, seed]), np.fft.rfftfreq(seconds * RATE, 1 / RATE)
    shape = (rpm / 1000) ** (1 + hertz / 4000) / (1 + ((hertz - 500) / 300) ** 2)
    shape *= 1 + damage / (1 + ((hertz - 2000) / 800) ** 2)
    return np.fft.irfft(shape * np.fft.rfft(rng.normal(size=seconds * RATE)))


def recording(rpm, damage=0.0, seed=0, label="healthy", signal=None, **conditions):
    signal = samples(rpm, damage, seed) if signal is None else signal
    facts = {"label": label, "rpm": rpm, "conditions": {"rpm": str(rpm), **conditions}}
    return Recording.from_array(signal, RATE, name=f"{label}_{rpm}_{seed}", **facts)


SOURCES = [[recording(rpm)] for rpm in (600, 900, 1500)]


@pytest.fixture(scope="module")
def model():
    return jaxpump.fit(SOURCES)


@pytest.mark.parametrize("rpm", [450, 900, 1200, 1800])
def test_a_new_speed_is_no_alarm_and_the_deviation_grows_with_the_damage(model, rpm):
    found = [model.diagnose(recording(rpm, damage, seed=1)) for damage in (0, 2, 5, 20)]
    assert [each.label for each in found] == ["healthy", "abnormal", "abnormal", "abnormal"]
    assert np.all(np.diff([each.deviation for each in found]) > 0)
    assert not any(each.uncertain or each.onset for each in found)


def test_the_onset_is_found_even_where_most_of_the_recording_is_healthy(model):
    joined = np.r_[samples(1200, seconds=12), samples(1200, 5, seconds=2)]
    found = model.diagnose(recording(1200, signal=joined).cut(1, 14))
    assert found.onset == pytest.approx(12, abs=model.spec.length)
    assert found.label == "abnormal" and found.deviation > 1


@pytest.mark.parametrize("view", ["auto", "spectrum", "order", "time"])
def test_a_broken_measurement_is_never_plainly_healthy(view):
    model, good = jaxpump.fit(SOURCES, view=view), samples(900, seed=1)
    noise = np.random.default_rng(0).normal(size=len(good)) * good.std()

    def reason(signal, rpm=900):
        return model.diagnose(recording(rpm, signal=signal)).reason

    assert reason(good) == "" and not model.diagnose(recording(900, signal=good)).alarm
    assert model.diagnose(recording(900, 20)).label == "abnormal"
    assert reason(good / 1000) == reason(good * 1e5) == "unusual level"
    assert reason(good, 9000) == "other speed"
    # In the 1,024 samples of a raw window, white noise has too uneven a spectrum to be told.
    assert reason(noise) == "noise or hum" or view == "time"
    for signal in (noise, good * 50, np.sin(np.arange(len(good)) / 25) * good.std()):
        found = model.diagnose(recording(900, signal=signal))
        assert found.alarm or found.uncertain


def test_one_recording_gives_a_model_for_its_own_speed():
    model = jaxpump.fit([[recording(900).cut(0, 1)]])
    assert "one condition" in repr(model)
    assert [model.diagnose(recording(900, d, seed=1)).alarm for d in (0, 2)] == [False, True]
    assert model.diagnose(recording(1800)).reason == "other speed"


def test_the_target_is_diagnosed_and_teaches_nothing(model):
    target = [recording(1200, 5, seed, label) for seed, label in enumerate(["worn", None, None])]
    aimed = jaxpump.fit(SOURCES, target)
    assert [row["label"] for row in aimed.metrics["diagnoses"]] == ["abnormal"] * 3
    assert aimed.metrics["target_per_recording"]["confusion"] == [[0, 0], [0, 1]]
    np.testing.assert_array_equal(aimed.deviation(target[0]), model.deviation(target[0]))


def test_unlike_machines_do_not_widen_each_others_limit():
    def pair(rpm):
        loud = 8 * samples(rpm, seed=2)
        return [recording(rpm, machine="A"), recording(rpm, signal=loud, machine="B")]

    model = jaxpump.fit([pair(rpm) for rpm in (600, 900, 1500)])
    tried = [*pair(1200), recording(1200, 2)]
    tried.append(recording(1200, signal=8 * samples(1200), machine="A"))
    assert [model.diagnose(each).alarm for each in tried] == [False, False, True, True]


def test_a_new_value_of_a_stated_condition_gets_the_limit_that_the_others_show():
    def at(rpm, load, stated=None):
        return recording(rpm, signal=load * samples(rpm, seed=load), load=str(stated or load))

    model = jaxpump.fit([[at(rpm, load)] for rpm in (600, 1500) for load in (1, 16)])
    assert [model.diagnose(at(900, 4, stated)).alarm for stated in (4, 1)] == [False, True]


def test_a_drifting_sensor_is_forgiven_and_a_step_in_a_steady_one_is_not():
    rng = np.random.default_rng(0)
    log = np.c_[np.linspace(60, 63, 1200), np.full(1200, 30.0)] + rng.normal(0, 0.1, (1200, 2))
    log[1000:, 1] -= 0.5
    whole = Recording.from_array(log, 1, label="ok")
    model = jaxpump.fit([[whole.cut(0, 400)]])
    assert model.diagnose(whole.cut(400, 1200)).onset == pytest.approx(1000, abs=model.spec.length)


@pytest.mark.parametrize("course", [0, 5])
def test_arrays_of_waveforms_and_of_cycles(course):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3, 100, 64)) + course * np.linspace(-1, 1, 64)
    model = jaxpump.fit([(x[0], [0] * 100)], healthy=0)
    assert model.predict(x[1]).tolist() == [0] * 100
    assert np.mean(model.deviation(x[2] + rng.normal(0, 3, x[2].shape)) > 1) > 0.95
    with pytest.raises(InputError, match="no network"):
        model.features(x[1])


def test_a_saved_model_diagnoses_as_before(model, tmp_path):
    model.save(tmp_path)
    loaded, worn = jaxpump.load(tmp_path), recording(1200, 2)
    assert loaded.diagnose(worn).row() == model.diagnose(worn).row()
    assert json.loads((tmp_path / "metrics.json").read_text()) == loaded.metrics
    assert all(row["deviation"] < 1 for row in loaded.metrics["health"]["held_out"])


def test_the_indicator_points_to_the_damaged_band(model):
    reading = model.diagnose(recording(1200, 5)).indicator
    assert 1200 < float(re.fullmatch(r"spectrum at (\d+) Hz of .*", reading.name)[1]) < 2800
    assert reading.unit == "dB" and reading.value - reading.healthy > 10


def test_what_cannot_give_a_health_model_is_refused():
    with pytest.raises(InputError, match="--set healthy=worn"):
        jaxpump.fit([[recording(900, label="worn")]])
    with pytest.raises(InputError, match="makes 3 windows"):
        jaxpump.fit([(np.eye(3), ["ok"] * 3)])
    with pytest.raises(InputError, match="nothing to sweep"):
        make_task(SOURCES, None)


def test_a_model_with_fault_classes_measures_deviation_too():
    sources = [[healthy, recording(healthy.rpm, 2, label="worn")] for [healthy] in SOURCES]
    model = jaxpump.fit(sources, steps=5, rehearse=False)
    found = [model.diagnose(recording(1200, damage, seed=1)) for damage in (0, 2, 20)]
    assert found[0].deviation < 1 < found[1].deviation < found[2].deviation
    assert [each.alarm for each in found] == [False, True, True]
    joined = recording(1200, signal=np.r_[samples(1200), samples(1200, 2)])
    assert model.diagnose(joined).onset == pytest.approx(4, abs=model.spec.length)
