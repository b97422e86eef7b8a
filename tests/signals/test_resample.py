import numpy as np
import pytest

from jaxpump.signals import Channel
from jaxpump.signals.resample import envelope_at, sample_at

RATE = 51_200
TIME = np.arange(RATE) / RATE
# A revolution at 600 rpm: 7.2 kHz, which carries 3.6 kHz at most.
INSTANTS = 0.3137 + np.arange(720) / 7200


def tone(hertz, time=TIME):
    return np.sin(2 * np.pi * hertz * time + 1)


@pytest.mark.parametrize(("hertz", "tolerance"), [(90, 2e-4), (1000, 0.007), (2800, 0.05)])
def test_a_tone_in_the_band_keeps_its_amplitude_and_phase(hertz, tolerance):
    values = sample_at(Channel("p", tone(hertz), RATE), INSTANTS)
    np.testing.assert_allclose(values, tone(hertz, INSTANTS), atol=tolerance)


@pytest.mark.parametrize("hertz", [3650, 7110, 20_000])
def test_a_tone_above_the_band_does_not_alias(hertz):
    assert np.interp(INSTANTS, TIME, tone(hertz)).std() > 0.4
    assert abs(sample_at(Channel("p", tone(hertz), RATE), INSTANTS)).max() < 1e-3


def test_uneven_instants_follow_a_shaft_that_speeds_up():
    instants = INSTANTS - 0.1 * (INSTANTS - INSTANTS[0]) ** 2
    values = sample_at(Channel("p", tone(90), RATE), instants)
    np.testing.assert_allclose(values, tone(90, instants), atol=2e-4)


def test_ripple_on_a_large_level_keeps_its_precision():
    values = sample_at(Channel("p", 2e7 + tone(90), RATE), INSTANTS)
    np.testing.assert_allclose(values - 2e7, tone(90, INSTANTS), atol=2e-4)


@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.int64, np.float32])
@pytest.mark.parametrize("rate", [RATE, 5000])
def test_the_type_of_the_samples_does_not_matter(dtype, rate):
    counts = np.rint(32_000 * tone(90)) + 32_000 * (dtype is np.uint16)
    expected = sample_at(Channel("p", counts, rate), INSTANTS)
    values = sample_at(Channel("p", counts.astype(dtype), rate), INSTANTS)
    np.testing.assert_allclose(values, expected, atol=0.05)


@pytest.mark.parametrize("start", [0, 0.9])
def test_the_ends_of_a_recording_are_mirrored(start):
    instants = start + np.arange(720) / 7200
    values = sample_at(Channel("p", 5 + np.cos(2 * np.pi * 90 * TIME), RATE), instants)
    np.testing.assert_allclose(values, 5 + np.cos(2 * np.pi * 90 * instants), atol=2e-3)


def test_a_slow_channel_is_interpolated_and_holds_its_last_value():
    values = sample_at(Channel("q", np.array([0, 4, 2]), 1), np.arange(6) / 2)
    assert values.tolist() == [0, 2, 4, 3, 2, 2]


def test_instants_on_the_samples_give_the_samples():
    values = sample_at(Channel("p", tone(20_000), RATE), np.arange(4099, 5000) / RATE)
    np.testing.assert_array_equal(values, tone(20_000)[4099:5000])


def test_the_envelope_is_the_modulation_of_its_band_alone():
    signal = (2 + tone(50)) * tone(8000) + 10 * tone(90) + 3 * tone(20_000) + 100
    envelope = envelope_at(Channel("a", signal, RATE), INSTANTS, (1024, 12_000))
    np.testing.assert_allclose(envelope, 2 + tone(50, INSTANTS), atol=0.02)
