"""A virtual test rig: simulated recordings from a pump that differs from the default model.

Its constants are fixed. Results on it are comparable only while they stay as they are.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from jaxpump.errors import InputError
from jaxpump.pump.parameters import (
    FILMS,
    STATES,
    Pump,
    Range,
    Scratch,
    check_condition,
    check_pump,
    check_seed,
    stack,
)
from jaxpump.pump.physics.simulation import simulate_with_leak
from jaxpump.pump.states import KINDS
from jaxpump.signals.recording import Channel, Recording

RATE = 51_200.0
SPEED_RATE = 1_000.0
SPEEDS = (500, 1000, 1500)
PRESSURES = (5, 10, 15, 20)
REVOLUTIONS = Range(2, 5000, "")
SCRATCH_SIZE = Range(0, 100, "")

# What calibration should find: a run-in pump, softer oil and a longer line.
_RUN_IN: dict[str, Any] = dict.fromkeys(FILMS, 16e-6)
RIG_PUMP = Pump(bulk_modulus=1.25e9, line_length=1.9, **_RUN_IN)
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
# Turns of the block by which a scratch moves for each rpm and each MPa. These irrational steps
# spread any evenly spaced conditions over the pistons, whichever others are recorded.
_MOVE_PER_RPM = (np.sqrt(5) - 1) / 2 / 500
_MOVE_PER_MPA = (np.sqrt(2) - 1) / 5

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


@dataclass(frozen=True)
class Rig:
    """What is mounted on the rig. The `rig_` functions take these attributes as keywords.

    Attributes:
        pump: The pump, before piston-to-piston tolerances.
        states: Its states by label.
        fixed_pistons: Keep each scratch on its state's piston, as on a rig with one faulty part
            for each state. By default it is on another piston at each speed and pressure, so that
            a method gains nothing by learning where it is.
        scratch_size: Factor on the cross-section of every scratch.
        tolerance_seed: Draws the differences between pistons, and where the scratches move to.
    """

    pump: Pump = RIG_PUMP
    states: Mapping[str, Scratch] = field(default_factory=RIG_STATES.copy)
    fixed_pistons: bool = False
    scratch_size: float = 1.0
    tolerance_seed: int = 0

    def __post_init__(self) -> None:
        SCRATCH_SIZE.check("scratch size", self.scratch_size)
        check_seed("tolerance seed", self.tolerance_seed)


class RigFault(NamedTuple):
    """The scratched piston, from 0 or `None`, and the mean flow through the scratch in L/min."""

    piston: int | None
    leak_flow: float


def rig_waveforms(
    speeds: Sequence[float] = SPEEDS, pressures: Sequence[float] = PRESSURES, **rig: Any
) -> np.ndarray:
    """What the rig's sensor gives without noise, in MPa, `[speeds, pressures, states, steps]`."""
    return _run(Rig(**rig), speeds, pressures)[0]


def rig_faults(
    speeds: Sequence[float] = SPEEDS, pressures: Sequence[float] = PRESSURES, **rig: Any
) -> dict[str, RigFault]:
    """The truth behind each of `rig_recordings`, by its name. It is for scoring only."""
    mounted = Rig(**rig)
    _, leak_flows, pistons = _run(mounted, speeds, pressures)
    cases = product(speeds, pressures, mounted.states)
    return {
        recording_name(*case): RigFault(int(piston) if leak_flow else None, float(leak_flow))
        for case, piston, leak_flow in zip(cases, pistons.flat, leak_flows.flat, strict=True)
    }


def rig_recordings(
    speeds: Sequence[float] = SPEEDS,
    pressures: Sequence[float] = PRESSURES,
    *,
    revolutions: int = 200,
    seed: int = 0,
    speed_channel: bool = False,
    **rig: Any,
) -> list[Recording]:
    """Record every state at every speed and pressure.

    Args:
        speeds: Nominal speeds in rpm.
        pressures: Mean discharge pressures in MPa.
        revolutions: Whole revolutions from pulse to pulse in each recording, at least.
        seed: Draws the noise, the speed wander and the start phase, never the pump. A recording
            does not depend on which other speeds and pressures are asked for.
        speed_channel: Give the speed in rpm at 1 kHz instead of a pulse per revolution.
        **rig: Attributes of `Rig`, such as `pump`, `states` and `scratch_size`.

    Returns:
        Pressure in MPa at 51.2 kHz, with the conditions `rpm`, `pressure` and `origin=simulated`.
    """
    return list(stream_rig(Rig(**rig), speeds, pressures, revolutions, seed, speed_channel))


def stream_rig(
    rig: Rig,
    speeds: Sequence[float],
    pressures: Sequence[float],
    revolutions: int,
    seed: int,
    speed_channel: bool,
) -> Iterator[Recording]:
    """`rig_recordings`, one at a time. Bad input is refused at once, before the first."""
    REVOLUTIONS.check("revolutions", revolutions)
    check_seed("seed", seed)
    waves = _run(rig, speeds, pressures)[0]

    def record(wave: np.ndarray, case: tuple[float, float, str]) -> Recording:
        rpm, pressure, label = case
        name = recording_name(*case)
        rng = np.random.default_rng([seed, *name.encode()])
        signal, tach = _measure(wave, rpm, revolutions, speed_channel, rng)
        conditions = {"rpm": f"{rpm:g}", "pressure": f"{pressure:g}", "origin": "simulated"}
        return Recording(name, (signal,), label, conditions, float(rpm), tach)

    return map(record, waves.reshape(-1, waves.shape[-1]), product(speeds, pressures, rig.states))


def recording_name(rpm: float, pressure: float, label: str) -> str:
    """What the rig calls a recording. Its noise is drawn from this name."""
    return f"{label}_{rpm:g}rpm_{pressure:g}MPa"


def _run(
    rig: Rig, speeds: Sequence[float], pressures: Sequence[float]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sensed waveforms, leak flows and scratched pistons, `[speeds, pressures, states, ...]`."""
    for name, values in (("speeds", speeds), ("pressures", pressures)):
        if not 0 < len({f"{value:g}" for value in values}) == len(values):
            raise InputError(f"Got the {name} {list(values)}. Give at least one, and each once.")
    rpm = np.asarray(speeds, float)[:, None, None]
    means = np.asarray(pressures, float)[:, None]
    check_condition(rpm, means)
    scratch = _scratches(rig, rpm, means)
    pump = _as_built(rig.pump, rig.tolerance_seed)
    waves, leak_flows = simulate_with_leak(pump, scratch, rpm, means)
    spectrum = np.fft.rfft(waves)
    ratio = np.arange(spectrum.shape[-1]) * rpm[..., None] / 60 / SENSOR_RESONANCE
    sensed = np.fft.irfft(spectrum / (1 - ratio**2 + 2j * SENSOR_DAMPING * ratio))
    return sensed, leak_flows, np.broadcast_to(scratch.piston, leak_flows.shape)


def _scratches(rig: Rig, rpm: np.ndarray, pressure: np.ndarray) -> Scratch:
    """The states at their size, and on their pistons at each speed and pressure."""
    scratch, side = stack(rig.states.values()), np.sqrt(rig.scratch_size)
    check_pump(rig.pump, scratch)
    scratch = scratch._replace(width=side * scratch.width, depth=side * scratch.depth)
    if rig.fixed_pistons:
        return scratch
    start = np.random.default_rng(rig.tolerance_seed).random(len(KINDS))[scratch.kind]
    turns = start + _MOVE_PER_RPM * rpm + _MOVE_PER_MPA * pressure
    pistons = rig.pump.pistons
    return scratch._replace(piston=(scratch.piston + (pistons * turns).astype(int)) % pistons)


def _as_built(pump: Pump, seed: int) -> Pump:
    """Give each piston its own films, dead volume and port timing; mean leakage is unchanged."""
    draws = np.random.default_rng(seed).standard_normal((len(FILMS) + 2, pump.pistons))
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
    return signal, Channel("tach", np.where(marked, np.float32(5), 0), RATE, "V")


def _slow_noise(count: int, bandwidth: float, rng: np.random.Generator) -> np.ndarray:
    """Gaussian noise of unit variance at `SPEED_RATE`, flat from 0 to `bandwidth` Hz."""
    length = 1 << max(count.bit_length(), 14)
    bins = int(bandwidth * length / SPEED_RATE)
    spectrum = np.append(0, rng.standard_normal(bins) + 1j * rng.standard_normal(bins))
    return np.fft.irfft(spectrum, length, norm="forward")[:count] / np.sqrt(4 * bins)
