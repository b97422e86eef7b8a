"""The periodic discharge pressure of a pump at one speed and pressure."""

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
from jaxpump.pump.parameters import (
    FILMS,
    MPA,
    PRESSURE,
    SPEED,
    Pump,
    Quantity,
    Scratch,
    check_pump,
    check_scratch,
)
from jaxpump.pump.physics import geometry
from jaxpump.pump.physics.dynamics import State, Trace, revolve
from jaxpump.pump.physics.line import NODES, SEGMENTS
from jaxpump.pump.physics.linear import inverse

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
    start: State
    trace: Trace

    @property
    def leak_flow(self) -> jax.Array:
        """Mean flow through the scratch in either direction, in L/min."""
        return 6e4 * self.trace.scratch.mean(axis=-1)


class Cases(NamedTuple):
    """What is kept of many cycles.

    Attributes:
        pressure: Outlet pressure in MPa, `[cases, steps]`.
        leak_flow: Mean flow through the scratch in L/min, `[cases]`.
        efficiency: Delivered over displaced volume, `[cases]`.
        drift: As in `Cycle`, `[cases]`.
        lowest: Lowest chamber pressure in Pa, `[cases]`.
    """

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
    delivering = jnp.sin(geometry.piston_angles(pump, -0.01)) > 0
    chambers = jnp.where(delivering, 1.0, pump.inlet_pressure / mean)
    # Unknowns of order one: the state over the set pressure, and the volumetric efficiency.
    guess, unravel = ravel_pytree((State(chambers, jnp.zeros(NODES + SEGMENTS)), 0.95))
    is_pressure = jnp.arange(NODES + SEGMENTS) < NODES

    def turn(unknowns: jax.Array) -> tuple[jax.Array, State, Trace]:
        scaled, efficiency = unravel(unknowns)
        start = State(scaled.chambers * mean, scaled.line * mean)
        end, trace = revolve(pump, scratch, rpm, mean, efficiency * displaced, start, steps=steps)
        # Resetting the valve and the mean pressure saves waiting for the line to fill.
        excess = trace.outlet.mean() / mean
        after = State(end.chambers / mean * (1 - excess), end.line / mean - excess * is_pressure)
        change = ravel_pytree((after, trace.delivery.mean() / displaced))[0] - unknowns
        return change, start, trace

    tolerance = 2e-5 if guess.dtype == jnp.float32 else 1e-10

    def settle(change_of: Callable, unknowns: jax.Array) -> jax.Array:
        def again(carry: tuple) -> tuple:
            change = change_of(carry[0])
            return carry[0] + change, jnp.abs(change).max(), carry[2] + 1

        return jax.lax.while_loop(
            lambda carry: (carry[1] > tolerance) & (carry[2] < MAX_REVOLUTIONS),
            again,
            (unknowns, jnp.inf, 0),
        )[0]

    unknowns = jax.lax.custom_root(
        lambda unknowns: turn(unknowns)[0],
        guess,
        settle,
        lambda linear, y: (inverse(jax.jacfwd(linear)(jnp.zeros_like(y))) * y).sum(axis=1),
    )
    change, start, trace = turn(unknowns)
    return Cycle(pressure + trace.outlet / MPA, unknowns[-1], jnp.abs(change).max(), start, trace)


@partial(jax.jit, static_argnames="steps")
def _batch(
    pumps: Pump, scratches: Scratch, rpm: jax.Array, pressure: jax.Array, *, steps: int
) -> tuple[jax.Array, ...]:
    cycle = jax.vmap(partial(periodic_cycle, steps=steps))(pumps, scratches, rpm, pressure)
    lowest = cycle.trace.lowest.min(axis=1)
    return cycle.pressure, cycle.leak_flow, cycle.efficiency, cycle.drift, lowest


def simulate_each(
    pumps: Sequence[Pump],
    scratches: Sequence[Scratch],
    rpm: np.ndarray,
    pressure: np.ndarray,
    *,
    steps: int = STEPS,
) -> Cases:
    """Simulate cases that each have their own pump. It checks nothing; see `Cases.limits`."""
    columns = (
        jax.tree.map(lambda *values: np.array(values, float), *map(_per_piston, pumps)),
        Scratch(*np.array(scratches, float).T),
        np.asarray(rpm, float),
        np.asarray(pressure, float),
    )
    # Batches of one size share a program, and compiling costs more than 100 cases.
    count = len(pumps)
    batches = np.resize(np.arange(count), (-(-count // _BATCH), _BATCH))
    results = [_batch(*jax.tree.map(itemgetter(rows), columns), steps=steps) for rows in batches]
    return Cases(
        *(np.concatenate(each, dtype=float)[:count] for each in zip(*results, strict=True))
    )


def simulate_covered(
    pumps: Sequence[Pump],
    scratches: Sequence[Scratch],
    rpm: np.ndarray,
    pressure: np.ndarray,
    *,
    steps: int = STEPS,
) -> Cases:
    """`simulate_each`, with an `InputError` for a case that the model does not cover."""
    SPEED.check("rpm", rpm)
    PRESSURE.check("pressure", pressure)
    cases = simulate_each(pumps, scratches, rpm, pressure, steps=steps)
    for cause, holds in cases.limits().items():
        if not holds.all():
            case = holds.argmin()
            raise InputError(
                f"{rpm[case]:g} rpm at {pressure[case]:g} MPa is outside the pump model's range: "
                f"{cause}."
            )
    return cases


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
    check_pump(pump)
    check_scratch(scratch, pump)
    columns = np.broadcast_arrays(*scratch, rpm, pressure)
    *sizes, speeds, means = (np.ravel(column).astype(float) for column in columns)
    scratches = list(map(Scratch, *sizes))
    cases = simulate_covered([pump] * len(speeds), scratches, speeds, means, steps=steps)
    shape = columns[0].shape
    return cases.pressure.reshape(*shape, steps), cases.leak_flow.reshape(shape)
