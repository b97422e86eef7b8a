"""A virtual test rig: simulated recordings from a pump that differs from the default model.

Its constants are fixed. Results on it are comparable only while they stay as they are.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from jaxpump.errors import InputError
from jaxpump.pump.parameters import FILMS, KINDS, STATES, Pump, Range, Scratch, stack
from jaxpump.pump.simulation import simulate
from jaxpump.signals.recording import Channel, Recording

RATE = 51_200.0
SPEED_RATE = 1_000.0
SPEEDS = (500, 1000, 1500)
PRESSURES = (5, 10, 15, 20)
REVOLUTIONS = Range(2, 5000, "")

# What calibration should find: a run-in pump, softer oil and a longer line.
RIG_PUMP = Pump(
    slipper_film=16e-6,
    joint_film=16e-6,
    piston_film=16e-6,
    plate_film=16e-6,
    bulk_modulus=1.25e9,
    line_length=1.9,
)
# The rig's grooves are not cut quite to the drawing, nor at the model's first piston.
RIG_STATES = {
    "N": STATES["N"],
    "CS": Scratch(KINDS.index("CS"), 0.95e-3, 0.58e-3, 5e-3, piston=2),
    "RS": Scratch(KINDS.index("RS"), 0.72e-3, 0.47e-3, 4e-3, piston=1),
    "SS": Scratch(KINDS.index("SS"), 0.32e-3, 0.15e-3, 4e-3, piston=0),
}

# Standard deviations between pistons. All states share one draw, so it gives no label away.
FILM_SPREAD = 0.25
DEAD_VOLUME_SPREAD = 0.03
TIMING_SPREAD = np.radians(0.4)
_TOLERANCE_SEED = 0

SENSOR_RESONANCE = 1000.0  # Hz; a sensor at the end of a 30 cm test hose.
SENSOR_DAMPING = 0.1
SENSOR_NOISE = 0.02  # MPa
LOAD_NOISE = 0.001  # Of the mean pressure, below LOAD_BANDWIDTH.
LOAD_BANDWIDTH = 30.0  # Hz
SPEED_WANDER = 0.005  # Of the nominal speed, below WANDER_BANDWIDTH.
WANDER_BANDWIDTH = 1.0  # Hz
SPEED_NOISE = 0.5  # rpm
TACH_MARK = 0.37  # Revolutions past the first piston's bottom dead centre.
TACH_WIDTH = 0.05  # Revolutions.


def rig_waveforms(
    speeds: Sequence[float] = SPEEDS,
    pressures: Sequence[float] = PRESSURES,
    *,
    pump: Pump = RIG_PUMP,
    states: Mapping[str, Scratch] = RIG_STATES,
) -> np.ndarray:
    """What the rig's sensor gives without noise, in MPa, `[speeds, pressures, states, steps]`."""
    rpm = np.asarray(speeds, float)[:, None, None]
    means = np.asarray(pressures, float)[:, None]
    waves = simulate(_as_built(pump), stack(states.values()), rpm, means)
    spectrum = np.fft.rfft(waves)
    ratio = np.arange(spectrum.shape[-1]) * rpm[..., None] / 60 / SENSOR_RESONANCE
    return np.fft.irfft(spectrum / (1 - ratio**2 + 2j * SENSOR_DAMPING * ratio))


def rig_recordings(
    speeds: Sequence[float] = SPEEDS,
    pressures: Sequence[float] = PRESSURES,
    *,
    revolutions: int = 200,
    seed: int = 0,
    speed_channel: bool = False,
    pump: Pump = RIG_PUMP,
    states: Mapping[str, Scratch] = RIG_STATES,
) -> list[Recording]:
    """Record every state at every speed and pressure.

    Args:
        speeds: Nominal speeds in rpm.
        pressures: Mean discharge pressures in MPa.
        revolutions: Whole revolutions from pulse to pulse in each recording, at least.
        seed: Draws the noise, the speed wander and the start phase, never the pump. A recording
            does not depend on which other speeds and pressures are asked for.
        speed_channel: Give the speed in rpm at 1 kHz instead of a pulse per revolution.
        pump: The pump on the rig, before piston-to-piston tolerances.
        states: Its states by label.

    Returns:
        Pressure in MPa at 51.2 kHz, with the conditions `rpm`, `pressure` and `origin=simulated`.
    """
    return list(stream_rig(speeds, pressures, revolutions, seed, speed_channel, pump, states))


def stream_rig(
    speeds: Sequence[float],
    pressures: Sequence[float],
    revolutions: int,
    seed: int,
    speed_channel: bool,
    pump: Pump,
    states: Mapping[str, Scratch],
) -> Iterator[Recording]:
    """`rig_recordings`, one at a time. Bad input is refused at once, before the first."""
    REVOLUTIONS.check("revolutions", revolutions)
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give 0 or more.")
    for name, values in (("speeds", speeds), ("pressures", pressures)):
        if not 0 < len({f"{value:g}" for value in values}) == len(values):
            raise InputError(f"Got the {name} {list(values)}. Give at least one, and each once.")
    waves = rig_waveforms(speeds, pressures, pump=pump, states=states)

    def record(wave: np.ndarray, case: tuple[float, float, str]) -> Recording:
        rpm, pressure, label = case
        name = recording_name(*case)
        rng = np.random.default_rng([seed, *name.encode()])
        signal, tach = _measure(wave, rpm, revolutions, speed_channel, rng)
        conditions = {"rpm": f"{rpm:g}", "pressure": f"{pressure:g}", "origin": "simulated"}
        return Recording(name, (signal,), label, conditions, float(rpm), tach)

    return map(record, waves.reshape(-1, waves.shape[-1]), product(speeds, pressures, states))


def recording_name(rpm: float, pressure: float, label: str) -> str:
    """What the rig calls a recording. Its noise is drawn from this name."""
    return f"{label}_{rpm:g}rpm_{pressure:g}MPa"


def _as_built(pump: Pump) -> Pump:
    """Give each piston its own films, dead volume and port timing; mean leakage is unchanged."""
    draws = np.random.default_rng(_TOLERANCE_SEED).standard_normal((len(FILMS) + 2, pump.pistons))
    draws = (draws - draws.mean(axis=1, keepdims=True)) / draws.std(axis=1, keepdims=True)
    factors = np.exp(FILM_SPREAD * draws[2:])
    factors /= np.cbrt(np.mean(factors**3, axis=1, keepdims=True))
    return replace(
        pump,
        dead_volume=pump.dead_volume * (1 + DEAD_VOLUME_SPREAD * draws[0]),
        timing_offset=pump.timing_offset + TIMING_SPREAD * draws[1],
        **{film: getattr(pump, film) * row for film, row in zip(FILMS, factors, strict=True)},
    )


def _measure(
    wave: np.ndarray, rpm: float, revolutions: int, speed_channel: bool, rng: np.random.Generator
) -> tuple[Channel, Channel]:
    """Replay one revolution along a wandering shaft, and add the noise."""
    # Whole 5 ms blocks hold a whole number of samples at both rates.
    blocks = int(np.ceil((revolutions * (1 + 2 * SPEED_WANDER) + 2) * 60 / rpm / 0.005))
    slow = np.arange(round(blocks * 0.005 * SPEED_RATE) + 1) / SPEED_RATE
    speed = rpm * (1 + SPEED_WANDER * _slow_noise(len(slow), WANDER_BANDWIDTH, rng))
    turns = rng.random() + np.cumsum(speed) / 60 / SPEED_RATE
    load = wave.mean() * LOAD_NOISE * _slow_noise(len(slow), LOAD_BANDWIDTH, rng)

    times = np.arange(round(blocks * 0.005 * RATE)) / RATE
    angle = np.interp(times, slow, turns)
    angle -= np.floor(angle)
    pressure = np.interp(angle, np.linspace(0, 1, len(wave) + 1), np.append(wave, wave[0]))
    pressure += np.interp(times, slow, load)
    noise = SENSOR_NOISE * rng.standard_normal(len(times), np.float32)
    signal = Channel("pressure", pressure.astype(np.float32) + noise, RATE, "MPa")
    if speed_channel:
        measured = speed[:-1] + SPEED_NOISE * rng.standard_normal(len(speed) - 1)
        return signal, Channel("speed", measured.astype(np.float32), SPEED_RATE, "rpm")
    marked = (angle >= TACH_MARK) & (angle < TACH_MARK + TACH_WIDTH)
    return signal, Channel("tach", marked * np.float32(5), RATE, "V")


def _slow_noise(count: int, bandwidth: float, rng: np.random.Generator) -> np.ndarray:
    """Gaussian noise of unit variance at `SPEED_RATE`, flat from 0 to `bandwidth` Hz."""
    length = 1 << max(count.bit_length(), 14)
    bins = int(bandwidth * length / SPEED_RATE)
    spectrum = np.append(0, rng.standard_normal(bins) + 1j * rng.standard_normal(bins))
    return np.fft.irfft(spectrum, length, norm="forward")[:count] / np.sqrt(4 * bins)
