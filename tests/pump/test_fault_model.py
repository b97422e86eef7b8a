import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import spearmanr

from jaxpump.errors import InputError
from jaxpump.pump import (
    RIG_PUMP,
    STATES,
    Pump,
    PumpDescription,
    learn_faults,
    rig_faults,
    rig_recordings,
)
from jaxpump.pump.fault_model.learn import _outlet
from jaxpump.pump.fault_model.model import STORED_TYPES
from jaxpump.pump.physics.line import line_system
from jaxpump.pump.ripple import Ripple, measure_ripple
from jaxpump.store.plain_data import from_plain, to_plain

RIG = {"tolerance_seed": 3}
TYPES = {each.__name__: each for each in STORED_TYPES}
VISCOSITIES = {25: 0.087, 50: 0.026, 80: 0.0095, 100: 0.0058}  # Of VG 46, by °C.


def record(speeds, pressures, label, **settings):
    states = {label: STATES[label]}
    return rig_recordings(speeds, pressures, revolutions=30, states=states, **RIG | settings)


def in_oil(celsius, speeds, label, stated=None, **settings):
    pump = replace(RIG_PUMP, viscosity=VISCOSITIES[celsius])
    conditions = {} if stated is None else {"oil temp [°C]": str(stated)}
    made = record(speeds, [10], label, pump=pump, **settings)
    return [replace(r, conditions=r.conditions | conditions) for r in made]


def with_signal(recording, change):
    (signal,) = recording.channels
    return replace(recording, channels=(replace(signal, samples=change(signal.samples)),))


@pytest.fixture(scope="module")
def model():
    healthy = [replace(r, label="good", tach=None) for r in record([500, 1500], [10], "N")]
    # The outlet's own fit must make up for calibration, which tests/cli/test_pump.py covers.
    return learn_faults(healthy, fit=())


@pytest.mark.parametrize("tachometer", [True, False])
def test_faults_are_named_and_measured_at_an_unseen_speed(model, tachometer):
    assert model.classes == ("good", "CS", "RS", "SS")
    found, true = [], []
    for size in (0.8, 1.6):
        faults = rig_faults([1000], [10, 15], scratch_size=size, **RIG)
        for r in rig_recordings([1000], [10, 15], revolutions=30, scratch_size=size, **RIG):
            finding = model.diagnose(r if tachometer else replace(r, tach=None))
            assert (finding.label, finding.outside) == (r.label.replace("N", "good"), None)
            assert finding.probabilities.sum() == pytest.approx(1)
            found.append((finding.leak_flow, *finding.leak_interval))
            true.append(faults[r.name].leak_flow)
    (flow, low, high), true = np.transpose(found), np.array(true)
    assert spearmanr(flow, true).statistic > 0.97
    assert np.mean((low <= true) & (true <= high)) >= 0.85
    assert np.median(high[true > 0] / low[true > 0]) < 1.8


def test_warmer_oil_is_no_fault(model):
    warm = replace(RIG_PUMP, viscosity=0.021)
    assert model.diagnose(record([500], [10], "N", pump=warm, seed=1)[0]).label == "good"


@pytest.mark.parametrize("celsius", [25, 80])
def test_oil_at_an_unstated_temperature_makes_no_sure_scratch(model, celsius):
    healthy = list(map(model.diagnose, in_oil(celsius, [500, 1000, 1500], "N")))
    assert all(each.label == "good" or each.outside for each in healthy)
    assert sum(each.label == "good" for each in healthy) >= 2
    scratched = model.diagnose(*in_oil(celsius, [500], "SS", scratch_size=2))
    assert scratched.label == "SS"
    assert "another temperature" in scratched.outside


@pytest.mark.parametrize("celsius", [25, 80])
@pytest.mark.parametrize("label", STATES)
def test_a_stated_oil_temperature_is_used(model, celsius, label):
    found = model.diagnose(*in_oil(celsius, [1000], label, stated=celsius, scratch_size=1.5))
    assert (found.label, found.outside) == (label.replace("N", "good"), None)
    assert found.other_temperature


def test_leakage_that_the_stated_temperature_does_not_explain_is_flagged(model):
    worn = model.diagnose(*in_oil(80, [500], "N", stated=50))
    assert "from wear" in worn.outside
    assert not worn.other_temperature
    assert "too far" in model.diagnose(*in_oil(100, [500], "N", stated=100)).outside


@pytest.mark.slow
def test_healthy_recordings_at_two_temperatures_make_one_model(monkeypatch):
    monkeypatch.setattr("jaxpump.pump.fault_model.learn.DRAWS", 48)
    healthy = in_oil(80, [500], "N", stated=80) + in_oil(50, [1500], "N", stated=50)
    arrays = {}
    model = from_plain(to_plain(learn_faults(healthy), "faults", arrays), arrays, TYPES)
    assert model.oil.temperature == 65
    assert np.divide(*model.baseline.fluidities) == pytest.approx(0.026 / 0.0095, rel=0.02)
    for celsius, rpm in ((50, 500), (80, 1500)):
        for label in ("N", "SS"):
            recordings = in_oil(celsius, [rpm], label, stated=celsius, scratch_size=1.5)
            found = model.diagnose(*recordings)
            assert (found.label, found.outside) == (label, None)


def test_a_model_stored_by_0_2_0_computes_what_it_did():
    """The file holds a five-piston model, six ripples, and what that release made of them."""
    stored = dict(np.load(Path(__file__).with_name("fault_model_0_2_0.npz")))
    model = from_plain(json.loads(stored["model"].item()), stored, TYPES)
    ripples = map(Ripple, stored["orders"], stored["noise"], stored["rpm"], stored["pressure"])
    for ripple, probs, leak in zip(ripples, stored["probabilities"], stored["leaks"], strict=True):
        posterior = model.posterior(np, ripple)
        np.testing.assert_allclose(posterior.probabilities, probs, rtol=1e-9)
        assert posterior.leak_flows[probs[1:].argmax(), 2] == pytest.approx(leak[2], rel=1e-9)

    (plain,) = record([1000], [10], "SS", pump=replace(RIG_PUMP, pistons=5))
    hot = replace(plain, conditions={"temperature": "80"})
    np.testing.assert_equal(model.diagnose(hot), model.diagnose(plain))


def test_what_was_not_simulated_is_flagged(model):
    (healthy,) = record([1000], [10], "N")
    pulses = healthy.tach.samples
    turns = np.flatnonzero(np.diff(pulses) > 0)
    hum = 0.2 * np.sin(10 * np.pi * np.interp(range(len(pulses)), turns, range(len(turns))))
    noise = np.random.default_rng(0).normal(10, 0.1, len(hum))
    cases = [
        (with_signal(healthy, lambda samples: samples + hum), "matches neither"),
        (with_signal(healthy, lambda samples: noise), "matches neither"),
        (record([1000], [3], "N")[0], "MPa is outside the simulated"),
        (record([1000], [10], "RS", scratch_size=15)[0], "largest simulated"),
    ]
    for recording, reason in cases:
        assert reason in model.diagnose(recording).outside


def test_the_posterior_is_array_code_that_jax_can_trace(model):
    ripple = measure_ripple(record([1000], [10], "SS")[0], 9, 27)
    with jax.enable_x64():
        traced = jax.jit(lambda ripple: model.posterior(jnp, ripple))(ripple)
    for ours, theirs in zip(model.posterior(np, ripple), traced, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)


def test_diagnosing_needs_no_jax():
    code = (
        "from jaxpump.pump import STATE_WORDS, FaultModel; import sys; print('jax' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_outlets_closed_form_is_the_simulated_line():
    pump, hertz = Pump(dead_volume=0.0), np.array([10.0, 100, 200, 350])
    outlet = _outlet(pump, 10)
    matrix, inflow = jax.jit(line_system)(pump, 1000, 1e7)
    line = [np.linalg.solve(2j * np.pi * f * np.eye(25) - matrix, inflow)[0] for f in hertz]
    chambers = 2j * np.pi * hertz * 71e-6 / 4 / 1.5e9
    expected = 1 / (1 / np.array(line) + chambers) / 6e10
    np.testing.assert_allclose(outlet.impedance(np, hertz, 1000, 10), expected, rtol=0.07)


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        ([], {}, "Got no recordings"),
        (["N", "worn"], {}, "labelled N, worn"),
        (["RS"], {}, "only the healthy pump's"),
        (["N"], {"seed": -1}, "seed"),
        (["N"], {"pump": PumpDescription(states={"N": STATES["N"]})}, "needs a fault"),
        (["N"], {"pump": PumpDescription(Pump(pistons=7))}, "no ripple of 7 pistons"),
    ],
)
def test_bad_input_is_refused(labels, settings, message):
    (healthy,) = record([1000], [10], "N")
    with pytest.raises(InputError, match=message):
        learn_faults([replace(healthy, label=label) for label in labels], **settings)
