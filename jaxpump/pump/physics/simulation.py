"""The periodic discharge pressure of a pump at one speed and pressure."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from numpy.typing import ArrayLike

from jaxpump.errors import InputError
from jaxpump.pump.parameters import FILMS, MPA, Pump, Quantity, Scratch, check_condition, check_pump
from jaxpump.pump.physics.dynamics import Pressures, Trace, piston_angles, revolve
from jaxpump.pump.physics.line import NODES, SEGMENTS, inverse

STEPS = 3600
MAX_REVOLUTIONS = 40
MAX_DRIFT = 2e-4
CAVITATION = -0.95e5  # Pa
MIN_EFFICIENCY = 0.5
MAX_RIPPLE = 0.5  # Of the mean pressure. The load valve is linear about that mean.
PER_PISTON = ("dead_volume", "timing_offset", *FILMS)
_BATCH = 12


class Cycle(NamedTuple):
    """One revolution of the periodic solution, from piston 0's bottom dead centre.

    Attributes:
        pressure: Outlet pressure in MPa, `[steps]`.
        efficiency: Delivered over displaced volume.
        drift: Largest change of the state in this revolution, over the set pressure.
        start: The state that the revolution starts from.
        trace: Flows in each step.
    """

    pressure: jax.Array
    efficiency: jax.Array
    drift: jax.Array
    start: Pressures
    trace: Trace

    @property
    def leak_flow(self) -> jax.Array:
        """Mean flow through the scratch in either direction, in L/min."""
        return 6e4 * self.trace.scratch.mean(axis=-1)


class Cases(NamedTuple):
    """Of many cycles, `[cases, ...]`: the same as in `Cycle`, and the lowest chamber pressure."""

    pressure: np.ndarray
    leak_flow: np.ndarray
    efficiency: np.ndarray
    drift: np.ndarray
    lowest: np.ndarray

    def limits(self) -> dict[str, np.ndarray]:
        """Each way to leave the model's range, with whether each case stays clear of it."""
        ripple = np.abs(self.pressure / self.pressure.mean(axis=1, keepdims=True) - 1).max(axis=1)
        # Written so that NaN fails each test.
        return {
            "a chamber cavitates. Lower the speed, or raise inlet_pressure or port_area": (
                np.isfinite(self.lowest) & (self.lowest > CAVITATION)
            ),
            "the pump loses over half of its flow. Check the films, the scratch and dead_volume": (
                self.efficiency > MIN_EFFICIENCY
            ),
            f"the pressure does not repeat in {MAX_REVOLUTIONS} revolutions. Raise "
            "line_relaxation": self.drift < MAX_DRIFT,
            "the ripple exceeds half of the mean pressure. Check the line and the scratch": (
                ripple < MAX_RIPPLE
            ),
        }

    def check(self, rpm: np.ndarray, pressure: np.ndarray) -> None:
        """Raise `InputError` for a case that leaves the model's range."""
        for cause, holds in self.limits().items():
            if not holds.all():
                case = f"{rpm[holds.argmin()]:g} rpm at {pressure[holds.argmin()]:g} MPa"
                raise InputError(f"{case} is outside the pump model's range: {cause}.")


@partial(jax.jit, static_argnames="steps")
def periodic_cycle(
    pump: Pump, scratch: Scratch, rpm: Quantity, pressure: Quantity, *, steps: int = STEPS
) -> Cycle:
    """Run one case until it repeats, with the load valve set for a mean of `pressure` MPa.

    This is the function to `vmap` and to differentiate, in either mode. Derivatives are those of
    the periodic solution, by the implicit function theorem. It checks nothing; `simulate` does.
    """
    mean = jnp.asarray(pressure * MPA, float)
    displaced = pump.displacement * rpm / 60
    delivering = jnp.sin(piston_angles(pump, -0.01)) > 0
    chambers = jnp.where(delivering, 1.0, pump.inlet_pressure / mean)
    # Unknowns of order one: the state over the set pressure, and the volumetric efficiency.
    guess, unravel = ravel_pytree((Pressures(chambers, jnp.zeros(NODES + SEGMENTS)), 0.95))
    is_pressure = jnp.arange(NODES + SEGMENTS) < NODES

    def turn(unknowns: jax.Array) -> tuple[jax.Array, Pressures, Trace]:
        scaled, efficiency = unravel(unknowns)
        start = Pressures(scaled.chambers * mean, scaled.line * mean)
        end, trace = revolve(pump, scratch, rpm, mean, efficiency * displaced, start, steps=steps)
        # Resetting the valve and the mean pressure saves waiting for the line to fill.
        excess = trace.outlet.mean() / mean
        line = end.line / mean - jnp.where(is_pressure, excess, 0)
        after = Pressures(end.chambers / mean * (1 - excess), line)
        change = ravel_pytree((after, trace.delivery.mean() / displaced))[0] - unknowns
        return change, start, trace

    tolerance = 2e-5 if guess.dtype == jnp.float32 else 1e-10

    def settle(change_of: Callable, unknowns: jax.Array) -> jax.Array:
        def unsettled(carry: tuple) -> jax.Array:
            _, drift, revolutions = carry
            return (drift > tolerance) & (revolutions < MAX_REVOLUTIONS)

        def again(carry: tuple) -> tuple:
            unknowns, _, revolutions = carry
            change = change_of(unknowns)
            return unknowns + change, jnp.abs(change).max(), revolutions + 1

        return jax.lax.while_loop(unsettled, again, (unknowns, jnp.inf, 0))[0]

    def solve_tangent(linear: Callable, y: jax.Array) -> jax.Array:
        return (inverse(jax.jacfwd(linear)(jnp.zeros_like(y))) * y).sum(axis=1)

    unknowns = jax.lax.custom_root(lambda x: turn(x)[0], guess, settle, solve_tangent)
    change, start, trace = turn(unknowns)
    return Cycle(pressure + trace.outlet / MPA, unknowns[-1], jnp.abs(change).max(), start, trace)


@partial(jax.jit, static_argnames="steps")
def _batch(columns: tuple, steps: int) -> tuple[jax.Array, ...]:
    cycle = jax.vmap(partial(periodic_cycle, steps=steps))(*columns)
    lowest = cycle.trace.lowest.min(axis=1)
    return cycle.pressure, cycle.leak_flow, cycle.efficiency, cycle.drift, lowest


def simulate_each(
    pumps: Sequence[Pump], scratch: Scratch, rpm: ArrayLike, pressure: ArrayLike, steps: int = STEPS
) -> Cases:
    """Simulate a case on each of `pumps`; the rest broadcasts. Nothing is checked."""
    count = len(pumps)
    stacked = jax.tree.map(lambda *values: np.array(values, float), *map(_per_piston, pumps))
    to_column = partial(np.full, count, dtype=float)
    columns = stacked, jax.tree.map(to_column, scratch), to_column(rpm), to_column(pressure)
    # Batches of one size share a program, and compiling costs more than 100 cases.
    batches = np.resize(np.arange(count), (math.ceil(count / _BATCH), _BATCH))
    results = [_batch(jax.tree.map(itemgetter(rows), columns), steps) for rows in batches]
    return Cases._make(np.concatenate(x, dtype=float)[:count] for x in zip(*results, strict=True))


def _per_piston(pump: Pump) -> Pump:
    values: dict[str, Quantity] = {n: np.full(pump.pistons, getattr(pump, n)) for n in PER_PISTON}
    return replace(pump, **values)


def simulate(
    pump: Pump, scratch: Scratch, rpm: ArrayLike, pressure: ArrayLike, *, steps: int = STEPS
) -> np.ndarray:
    """Simulate many cases at once, and refuse those that the model does not cover.

    Args:
        pump: The pump.
        scratch: One state, or several from `stack`.
        rpm: Shaft speed.
        pressure: Mean outlet pressure in MPa. It broadcasts with `rpm` and the scratch's fields.
        steps: Time steps in a revolution.

    Returns:
        One revolution of outlet pressure in MPa for each case, `[..., steps]`.
    """
    return simulate_with_leak(pump, scratch, rpm, pressure, steps=steps)[0]


def simulate_with_leak(
    pump: Pump, scratch: Scratch, rpm: ArrayLike, pressure: ArrayLike, *, steps: int = STEPS
) -> tuple[np.ndarray, np.ndarray]:
    """`simulate`, and each case's mean flow through its scratch in L/min, `[...]`."""
    check_pump(pump, scratch)
    check_condition(rpm, pressure)
    columns = np.broadcast_arrays(*scratch, rpm, pressure)
    *sizes, speeds, means = map(np.ravel, columns)
    cases = simulate_each([pump] * len(speeds), Scratch._make(sizes), speeds, means, steps)
    cases.check(speeds, means)
    shape = columns[0].shape
    return cases.pressure.reshape(*shape, steps), cases.leak_flow.reshape(shape)
