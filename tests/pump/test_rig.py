import numpy as np
import pytest

from jaxpump.errors import InputError
from jaxpump.pump import (
    RIG_PUMP,
    STATES,
    rig_recordings,
    rig_waveforms,
    ripple_similarity,
    simulate,
)
from jaxpump.pump.rig import PRESSURES, SPEEDS
from jaxpump.signals import mean_revolution


def test_the_rig_is_fixed():
    ripple = rig_waveforms([1000], [10])[0, 0].std(axis=1)
    np.testing.assert_allclose(ripple, [0.12706, 0.18461, 0.25123, 0.12694], rtol=5e-4)


def test_even_the_true_parameters_match_the_rig_only_as_well_as_the_papers_cfd():
    rig = rig_waveforms(states={"N": STATES["N"]})[:, :, 0]
    model = simulate(RIG_PUMP, STATES["N"], np.array(SPEEDS)[:, None], PRESSURES)
    assert 0.85 < ripple_similarity(rig, model).mean() < 0.92


def test_recordings_replay_the_waveform_under_noise():
    for recording, wave in zip(
        rig_recordings([1500], [5], revolutions=10), rig_waveforms([1500], [5])[0, 0], strict=True
    ):
        assert recording.conditions == {"rpm": "1500", "pressure": "5", "origin": "simulated"}
        assert ripple_similarity(mean_revolution(recording, 720)[:, 0], wave) > 0.995


def test_the_seed_alone_fixes_a_recording():
    def samples(speeds, seed):
        return rig_recordings(speeds, [10], revolutions=2, seed=seed)[-1].channels[0].samples

    np.testing.assert_array_equal(samples([1000], 1), samples([500, 1000], 1))
    assert np.std(samples([1000], 1) - samples([1000], 2)) > 0.02


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"revolutions": 10**9}, "2 to 5000"),
        ({"seed": -1}, "seed"),
        ({"speeds": [500, 500.0]}, "each once"),
        ({"pressures": []}, "at least one"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        rig_recordings(**settings)
