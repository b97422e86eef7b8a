import numpy as np
import pytest

from jaxpump.errors import InputError
from jaxpump.pump import STATES, Pump, Scratch, simulate, stack
from jaxpump.pump.parameters import FILMS


def test_cases_broadcast_and_do_not_affect_each_other():
    waves = simulate(Pump(), stack(STATES.values()), [[500], [1500]], [[5], [20]])
    assert waves.shape == (2, 4, 3600)
    np.testing.assert_allclose(waves.mean(axis=2), [[5] * 4, [20] * 4], atol=1e-3)
    np.testing.assert_allclose(waves[1, 2], simulate(Pump(), STATES["RS"], 1500, 20), atol=1e-5)


def test_block_scratches_distort_the_waveform_and_a_slipper_scratch_hardly_does():
    healthy, *faulty = simulate(Pump(), stack(STATES.values()), 1000, 10)
    cs, rs, ss = (np.std(wave - healthy) / healthy.std() for wave in faulty)
    assert min(cs, rs) > 1 > 0.3 > ss > 0.01


def test_distortion_grows_from_zero_with_the_scratch():
    waves = simulate(Pump(), STATES["RS"]._replace(depth=np.linspace(0, 6e-4, 5)), 1000, 10)
    distortion = np.std(waves - simulate(Pump(), Scratch(), 1000, 10), axis=1)
    assert distortion[0] < 1e-6
    assert (np.diff(distortion) > 0.01).all()


def test_a_scratch_on_the_next_piston_comes_one_pitch_earlier():
    first, second = simulate(Pump(), STATES["CS"]._replace(piston=np.arange(2)), 1000, 10)
    np.testing.assert_allclose(second, np.roll(first, -400), atol=2e-3)


@pytest.mark.parametrize(
    ("pump", "scratch", "rpm", "pressure", "message"),
    [
        (Pump(viscosity=-1.0), Scratch(), 1000, 10, "viscosity = -1 .* Pa s"),
        (Pump(piston_film=10.0), Scratch(), 1000, 10, "piston_film = 10 .* its unit"),
        (Pump(density=np.nan), Scratch(), 1000, 10, "density = nan"),
        (Pump(groove_area=2e-4), Scratch(), 1000, 10, "groove_area must be smaller"),
        (Pump(), Scratch(1, -1e-3, 1e-3), 1000, 10, "width = -0.001"),
        (Pump(), Scratch(1, 1e-3, 1e-3, piston=9), 1000, 10, "piston = 9"),
        (Pump(), Scratch(), 50, 10, "rpm = 50 .* 200 to 4000"),
        (Pump(), Scratch(), 1000, 100, "pressure = 100 .* 1 to 50 MPa"),
        (Pump(), Scratch(), 4001, 10, "rpm = 4001 .* 200 to 4000"),
        (Pump(**dict.fromkeys(FILMS, 60e-6)), Scratch(), 200, 40, "loses over half"),
        (Pump(port_area=2e-5), Scratch(), 3000, 10, "3000 rpm at 10 MPa .* cavitates"),
    ],
)
def test_what_the_model_does_not_cover_is_refused(pump, scratch, rpm, pressure, message):
    with pytest.raises(InputError, match=message):
        simulate(pump, scratch, rpm, pressure)
