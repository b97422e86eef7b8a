"""The chambers' volumes and ports, and their pressures over one revolution."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxpump.pump.parameters import Pump, Quantity, Scratch
from jaxpump.pump.physics import flows
from jaxpump.pump.physics.line import line_step


class Pressures(NamedTuple):
    """Chamber pressures `[pistons]` and the state of `line_system`, in Pa."""

    chambers: jax.Array
    line: jax.Array


class Trace(NamedTuple):
    """What happened in each step, `[steps]`.

    Attributes:
        outlet: Outlet pressure less the set pressure at the start of the step, in Pa.
        lowest: Lowest chamber pressure at the start of the step, in Pa.
        intake: Flow from the inlet, in m^3/s.
        delivery: Flow to the outlet, in m^3/s.
        leakage: Flow to the case, in m^3/s.
        compression: Flow that goes into compressing the chambers' oil, in m^3/s.
        scratch: Flow through the scratch in either direction, in m^3/s.
    """

    outlet: jax.Array
    lowest: jax.Array
    intake: jax.Array
    delivery: jax.Array
    leakage: jax.Array
    compression: jax.Array
    scratch: jax.Array


def revolve(
    pump: Pump,
    scratch: Scratch,
    rpm: Quantity,
    pressure: Quantity,
    valve_flow: Quantity,
    start: Pressures,
    *,
    steps: int,
) -> tuple[Pressures, Trace]:
    """Turn the shaft once, with the load valve set to pass `valve_flow` at `pressure` Pa.

    Conductances come from the start of a step and pressures from its end, which is stable however
    stiff the chambers are. They meet only at the outlet, so the implicit system has a closed form.
    """
    dt = 60 / (rpm * steps)
    line_matrix, line_gain = line_step(pump, rpm, pressure, dt)
    angles = piston_angles(pump, 2 * jnp.pi * (jnp.arange(steps) + 0.5) / steps)

    def step(state: Pressures, geometry: tuple[jax.Array, ...]) -> tuple[Pressures, Trace]:
        volume, flow_per_rpm, suction_area, discharge_area = geometry
        chambers, line = state
        storage = volume * flows.compressibility(pump, chambers) / dt
        below_inlet = pump.inlet_pressure - chambers
        above_outlet = chambers - pressure - line[0]
        suction = flows.port_conductance(pump, suction_area, below_inlet)
        discharge = flows.port_conductance(pump, discharge_area, above_outlet)
        to_case, to_next, escape = flows.leak_conductances(pump, scratch, chambers)

        # The flow that would settle an isolated pair implicitly: conservative, and stable.
        pair = to_next / (1 + to_next / storage + to_next / jnp.roll(storage, -1))
        crossing = pair * (chambers - jnp.roll(chambers, -1))
        net = rpm * flow_per_rpm + suction * below_inlet - to_case * chambers
        net += jnp.roll(crossing, 1) - crossing

        # Each chamber delivers `source - admittance * outlet_rise`.
        others = storage + suction + to_case
        openness = discharge / (others + discharge)
        source = openness * (net + others * above_outlet)
        admittance = openness * others
        coasting = jnp.matmul(line_matrix, line, precision="highest") - line_gain * valve_flow
        outlet_rise = coasting[0] + line_gain[0] * source.sum()
        outlet_rise /= 1 + line_gain[0] * admittance.sum()
        delivery = source - admittance * outlet_rise
        rise = (net - delivery) / others

        trace = Trace(
            outlet=line[0],
            lowest=chambers.min(),
            intake=(suction * (below_inlet - rise)).sum(),
            delivery=delivery.sum(),
            leakage=(to_case * (chambers + rise)).sum(),
            compression=(storage * rise).sum(),
            scratch=jnp.abs(crossing + escape * (chambers + rise)).sum(),
        )
        return Pressures(chambers + rise, line + coasting + line_gain * trace.delivery), trace

    return jax.lax.scan(step, start, chamber_geometry(pump, angles))


def piston_angles(pump: Pump, shaft: Quantity) -> jax.Array:
    """Each piston's angle past bottom dead centre, `[..., pistons]`; it delivers from 0 to pi."""
    return jnp.asarray(shaft)[..., None] + 2 * jnp.pi * jnp.arange(pump.pistons) / pump.pistons


def chamber_geometry(pump: Pump, angle: jax.Array) -> tuple[jax.Array, ...]:
    """A chamber's volume, its shrinking rate per rpm, and its suction and discharge areas."""
    swept = pump.displacement / pump.pistons
    volume = pump.dead_volume + swept * (1 + jnp.cos(angle)) / 2
    flow_per_rpm = swept * jnp.sin(angle) * jnp.pi / 60
    suction_area = _opening(pump, angle - jnp.pi, pump.suction_groove)
    return volume, flow_per_rpm, suction_area, _opening(pump, angle, pump.discharge_groove)


def _opening(pump: Pump, angle: jax.Array, groove: Quantity) -> jax.Array:
    """A V-shaped groove opens first, then the kidney; the kidney closes with no groove."""
    travel = (angle - pump.timing_offset + pump.port_overlap) % (2 * jnp.pi)
    slope = pump.port_area / pump.port_ramp
    opening = pump.groove_area * jnp.minimum(travel / groove, 1) ** 2
    opening += slope * jnp.maximum(travel - groove, 0)
    closing = slope * (jnp.pi + 2 * pump.port_overlap - travel)
    return jnp.clip(jnp.minimum(opening, closing), 0, pump.port_area)
