import numpy as np
import pytest

from jaxpump.errors import InputError
from jaxpump.pump import (
    RIG_PUMP,
    Pump,
    Scratch,
    calibrate,
    calibrate_recordings,
    rig_recordings,
    simulate,
)

RPM, PRESSURE = [500.0, 1500.0], [10.0, 10.0]


@pytest.mark.slow
def test_the_models_own_parameters_are_found_at_any_phase():
    waves = simulate(Pump(bulk_modulus=1.1e9, line_length=0.9), Scratch(), RPM, PRESSURE)
    result = calibrate(Pump(), np.roll(waves, 137, axis=1)[:, ::5], RPM, PRESSURE)
    assert result.pump.bulk_modulus == pytest.approx(1.1e9, rel=0.01)
    assert result.pump.line_length == pytest.approx(0.9, rel=0.01)
    assert result.pump.plate_film == pytest.approx(10e-6, rel=0.05)
    assert result.before.max() < 0.99 < 0.999 < result.after.min()
    assert result.at_limit == ()


@pytest.mark.slow
def test_one_recording_at_420_bar_leads_to_no_false_minimum():
    healthy = rig_recordings([1500], [42], revolutions=40, states={"N": Scratch()})
    fitted = calibrate_recordings(Pump(), healthy).pump
    assert fitted.bulk_modulus == pytest.approx(RIG_PUMP.bulk_modulus, rel=0.03)
    assert fitted.line_length == pytest.approx(RIG_PUMP.line_length, rel=0.03)


@pytest.mark.slow
def test_each_revolution_is_simulated_with_its_own_oil():
    fluidity = [2.5, 0.5]
    pumps = [Pump(viscosity=0.026 / each) for each in fluidity]
    waves = list(map(simulate, pumps, [Scratch()] * 2, RPM, PRESSURE))
    result = calibrate(Pump(), waves, RPM, PRESSURE, fluidity=fluidity)
    assert result.pump.plate_film == pytest.approx(10e-6, rel=0.02)
    assert result.before.min() > 0.99999


@pytest.mark.parametrize(
    ("shape", "fit", "message"),
    [
        ((2, 720), ["colour"], "Cannot fit 'colour'"),
        ((2, 720), ["films", "plate_film"], "each parameter once"),
        ((2, 720), ["timing_offset"], "Start it above 0"),
        ((2, 100), ["films"], "over 216 points"),
        ((2, 720), ["films"], "no ripple of 9 pistons"),
    ],
)
def test_bad_input_is_refused(shape, fit, message):
    noise = np.random.default_rng(0).normal(10, 0.1, shape)
    with pytest.raises(InputError, match=message):
        calibrate(Pump(), noise, RPM, PRESSURE, fit=fit)
