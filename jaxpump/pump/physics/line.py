"""The outlet volume, the discharge line and the load valve: a linear system of the ripple."""

import jax
import jax.numpy as jnp

from jaxpump.pump.parameters import Pump, Quantity
from jaxpump.pump.physics.flows import compressibility

SEGMENTS = 12
NODES = SEGMENTS + 1


def line_system(pump: Pump, rpm: Quantity, pressure: Quantity) -> tuple[jax.Array, jax.Array]:
    """Give `A` and `b` of `dy/dt = A y + b (q - mean q)`, where `q` is the pump's delivery.

    `y` holds departures from the mean: `NODES` pressures from the outlet to the valve, then
    `SEGMENTS` flows times the line's wave impedance, so that all of it is in Pa.
    """
    softness = compressibility(pump, pressure)
    area = jnp.pi / 4 * pump.line_diameter**2
    length = pump.line_length / SEGMENTS
    impedance = jnp.sqrt(pump.density / softness) / area
    volumes = area * length * jnp.array([0.5] + [1.0] * (SEGMENTS - 1) + [0.5])
    outlet = jnp.eye(NODES)[0]
    stiffness = 1 / (softness * (volumes + pump.outlet_volume * outlet))
    # The slope of a throttle that passes the pump's displacement at the set pressure.
    valve = pump.displacement * rpm / 60 / (2 * pressure)

    pressures, flows = jnp.split(jnp.eye(NODES + SEGMENTS), [NODES])
    passing = jnp.vstack([jnp.zeros(NODES + SEGMENTS), flows / impedance, valve * pressures[-1]])
    filling = -stiffness[:, None] * jnp.diff(passing, axis=0)
    # A viscoelastic wall resists the rate of filling too. The outlet's wall is rigid.
    felt = pressures + pump.line_relaxation * (1 - outlet[:, None]) * filling
    speeding = -impedance * area / (pump.density * length) * jnp.diff(felt, axis=0)
    return jnp.concatenate([filling, speeding]), jnp.pad(stiffness * outlet, (0, SEGMENTS))


def line_step(
    pump: Pump, rpm: Quantity, pressure: Quantity, dt: Quantity
) -> tuple[jax.Array, jax.Array]:
    """Give `M` and `g` of the trapezoidal step `y += M y + g (q - mean q)`, stable at any `dt`."""
    matrix, inflow = line_system(pump, rpm, pressure)
    implicit = inverse(jnp.eye(len(inflow)) - dt / 2 * matrix)
    step = jnp.matmul(implicit, dt * jnp.column_stack([matrix, inflow]), precision="highest")
    return step[:, :-1], step[:, -1]


def inverse(matrix: jax.Array) -> jax.Array:
    """Gauss-Jordan elimination with partial pivoting of `[n, n]`.

    With LAPACK's `jnp.linalg.solve`, the Jacobian of a batch deadlocks on a two-core CPU.
    """
    size = len(matrix)
    rows = jnp.arange(size)

    def eliminate(column: jax.Array, table: jax.Array) -> jax.Array:
        best = jnp.where(rows >= column, jnp.abs(table[:, column]), -1).argmax()
        pivot = table[best] / table[best, column]
        table = jnp.where((rows == best)[:, None], table[column], table)
        return jnp.where((rows == column)[:, None], pivot, table - table[:, column, None] * pivot)

    return jax.lax.fori_loop(0, size, eliminate, jnp.hstack([matrix, jnp.eye(size)]))[:, size:]
