"""Flow through ports, oil films and scratches.

Each law is a conductance, flow over pressure drop in m^3/(s Pa). It stays finite at zero drop,
where the slope of a square-root law does not, and the time step can treat it implicitly.
"""

import jax
import jax.numpy as jnp

from jaxpump.pump.parameters import Pump, Quantity, Scratch
from jaxpump.pump.states import KINDS

ATMOSPHERE = 1.013e5  # Pa
LAMINAR_DROP = 5e3  # Pa; below it a port's flow is proportional to the drop.


def compressibility(pump: Pump, pressure: Quantity) -> jax.Array:
    """`1 / B(p)` of oil with free air at constant temperature, in 1/Pa."""
    atmospheres = jnp.maximum(1 + pressure / ATMOSPHERE, 0.05)
    return 1 / pump.bulk_modulus + pump.air_fraction / ATMOSPHERE / atmospheres**2


def port_conductance(pump: Pump, area: jax.Array, drop: jax.Array) -> jax.Array:
    """Turbulent orifice, `q = C_d A sqrt(2 dp / rho)`, smoothed near zero."""
    gain = pump.discharge_coefficient * jnp.sqrt(2 / pump.density)
    return gain * area * jax.lax.rsqrt(jnp.sqrt(drop**2 + LAMINAR_DROP**2))


def film_conductances(pump: Pump) -> dict[str, jax.Array]:
    """Laminar leakage of one piston through each of the four films."""

    def gap(film: Quantity, width_over_length: Quantity) -> jax.Array:
        return film**3 / (12 * pump.viscosity) * width_over_length

    def ring(land_ratio: Quantity) -> jax.Array:
        return 2 * jnp.pi / jnp.log(land_ratio)

    return {
        "slipper": gap(pump.slipper_film, ring(pump.slipper_land_ratio)),
        "joint": gap(pump.joint_film, ring(pump.joint_land_ratio)),
        "piston": gap(pump.piston_film, jnp.pi * pump.piston_diameter / pump.piston_seal_length),
        # A chamber owns its share of two lands, one inside the kidneys and one outside.
        "plate": gap(pump.plate_film, 2 * ring(pump.plate_land_ratio) / pump.pistons),
    }


def duct_conductance(
    pump: Pump, scratch: Scratch, drop: Quantity, linear: Quantity = 0.0, square: Quantity = 0.0
) -> jax.Array:
    """A rectangular duct with entrance and exit loss, behind a loss `linear q + square q^2`."""
    # The floor keeps the value and the gradient finite for a scratch of no size.
    narrow = jnp.maximum(jnp.minimum(scratch.width, scratch.depth), 1e-9)
    aspect = narrow / jnp.maximum(jnp.maximum(scratch.width, scratch.depth), 1e-9)
    side_walls = 1 - 192 / jnp.pi**5 * aspect * jnp.tanh(jnp.pi / 2 / aspect)
    area = scratch.width * scratch.depth
    mobility = narrow**2 * side_walls / (12 * pump.viscosity * scratch.length)
    mobility /= 1 + linear * area * mobility
    inertia = pump.scratch_loss * pump.density / 2 + square * area * area
    return area * _mobility(mobility, inertia, drop)


def leak_conductances(
    pump: Pump, scratch: Scratch, chambers: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Each chamber's conductance to the case, to the next chamber, and to the case by the scratch.

    All are `[pistons]`. The first is the whole of the leakage, with the scratch's.
    """
    scratched = jnp.arange(pump.pistons) == scratch.piston
    cs, rs, ss = (scratch.kind == KINDS.index(kind) for kind in ("CS", "RS", "SS"))
    films = film_conductances(pump)

    # The slipper's pocket drains through two films. It is fed through a capillary, across which
    # the pressure drops by `friction q + entrance q^2`.
    bore = jnp.pi / 4 * pump.orifice_diameter**2
    friction = 32 * pump.viscosity * pump.orifice_length / pump.orifice_diameter**2 / bore
    inertia = pump.orifice_loss * pump.density / 2
    entrance = inertia / bore / bore
    pocket = films["slipper"] + films["joint"]
    feed = bore * _mobility(pocket / bore / (1 + pocket * friction), inertia, chambers)
    # A scratch draws on the pocket's pressure, which falls as more flows through the capillary.
    # The films' part in that fall is taken as linear, which gives a closed form good to 2 %.
    slope = friction + 2 * entrance * feed * jnp.abs(chambers)
    share = jnp.where(ss, 1 / (1 + pocket * slope), 1)
    level = jnp.where(ss, feed / pocket, 1)
    drop = jnp.where(cs, chambers - jnp.roll(chambers, -1), level * chambers)
    linear, square = jnp.where(ss, slope * share, 0), jnp.where(ss, entrance * share**2, 0)
    duct = jnp.where(scratched, duct_conductance(pump, scratch, drop, linear, square), 0)

    escape = jnp.where(rs | ss, level * duct, 0)
    to_case = films["piston"] + films["plate"] + feed + share * escape
    return to_case, jnp.where(cs, duct, 0), escape


def _mobility(laminar: Quantity, inertia: Quantity, drop: Quantity) -> jax.Array:
    """Speed over pressure drop, where `drop = speed / laminar + inertia * speed^2`."""
    return 2 * laminar / (1 + jnp.sqrt(1 + 4 * inertia * laminar**2 * jnp.abs(drop)))
