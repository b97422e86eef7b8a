import numpy as np
import pytest

from jaxpump.signals.fused import fused_parts, fused_view
from jaxpump.signals.levels import signal_levels

RATE, SAMPLES, SHAFT_HZ = 8000, 8000, 20.0
TIME = np.arange(SAMPLES) / RATE
NOISE = np.random.default_rng(0).normal(size=SAMPLES)


def parts_of(signal, shaft="speed"):
    [window] = fused_view(np, signal[None], RATE, np.array([SHAFT_HZ]), pulsed=shaft == "pulse")
    parts = fused_parts(RATE, SAMPLES, shaft)
    assert parts[-1].points.stop == len(window)
    return {part.name: (part.axis, window[part.points]) for part in parts}


def peak(part):
    axis, values = part
    return axis[values.argmax()]


def test_each_view_puts_a_line_at_its_own_frequency_or_order():
    knocks = (1 + np.sin(2 * np.pi * 3.5 * SHAFT_HZ * TIME)) * NOISE
    parts = parts_of(knocks + 2 * np.sin(2 * np.pi * 25 * SHAFT_HZ * TIME))
    assert [peak(parts[name]) for name in ("envelope", "envelope pattern")] == [3.5, 3.5]
    assert peak(parts["broad envelope"]) == pytest.approx(3.5, rel=0.1)
    assert [peak(parts[name]) for name in ("orders", "order peaks")] == [25, 25]
    assert [peak(parts[name]) for name in ("fine spectrum", "spectral lines")] == [500, 500]
    assert peak(parts["spectrum shape"]) == pytest.approx(500, abs=16)


def test_only_the_sizes_depend_on_the_gain():
    quiet, loud = parts_of(NOISE), parts_of(1e6 * NOISE + 5e6)
    changed = {name for name in quiet if not np.allclose(quiet[name][1], loud[name][1], atol=1e-3)}
    assert changed == {"spectrum level", "impulses", "low orders", "sensor level"}


def test_the_low_orders_are_amplitudes_and_the_level_is_the_mean():
    angle = 2 * np.pi * SHAFT_HZ * TIME
    parts = parts_of(10 + 0.3 * np.cos(angle) + 2 * np.sin(2 * angle) + 0.1 * np.sin(3 * angle))
    np.testing.assert_allclose(np.exp(parts["low orders"][1]), [0.3, 2, 0.1], rtol=0.03)
    assert parts["sensor level"][1] == pytest.approx([10], abs=0.05)


def test_the_pistons_part_holds_the_low_orders_with_their_phase():
    angle = 2 * np.pi * SHAFT_HZ * TIME
    ripple = parts_of(10 + 0.2 * np.cos(angle) - 0.1 * np.sin(3 * angle), "pulse")["pistons"][1]
    np.testing.assert_allclose(ripple[:6] * 2 * 10 / SHAFT_HZ, [0.2, 0, 0, 0, 0, -0.1], atol=2e-3)


def test_levels_tell_size_pitch_and_white_noise():
    noise, hum = np.exp(
        signal_levels(np, np.array([3 + 4 * NOISE, np.sin(2 * np.pi * 250 * TIME)]))
    )
    np.testing.assert_allclose(noise[:3], [5, 4, 64], rtol=0.03)
    assert hum[2] == pytest.approx(8, rel=0.03) and noise[3] < 0.05 < 5 < hum[3]
