"""Flow through ports, oil films and scratches.

Each law is a conductance, flow over pressure drop in m^3/(s Pa). It stays finite at zero drop,
where the slope of a square-root law does not, and the time step can treat it implicitly.
"""

import jax
import jax.numpy as jnp

from jaxpump.pump.parameters import KINDS, Pump, Quantity, Scratch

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
    pump: Pump, scratch: Scratch, drop: Quantity, upstream: Quantity = 0.0
) -> jax.Array:
    """A rectangular duct with entrance and exit loss, behind a resistance `upstream`."""
    # The floor keeps the value and the gradient finite for a scratch of no size.
    narrow = jnp.maximum(jnp.minimum(scratch.width, scratch.depth), 1e-9)
    aspect = narrow / jnp.maximum(jnp.maximum(scratch.width, scratch.depth), 1e-9)
    side_walls = 1 - 192 / jnp.pi**5 * aspect * jnp.tanh(jnp.pi / 2 / aspect)
    area = scratch.width * scratch.depth
    mobility = narrow**2 * side_walls / (12 * pump.viscosity * scratch.length)
    mobility /= 1 + upstream * area * mobility
    # Solves drop = speed / mobility + loss * density * speed^2 / 2 for the speed.
    inertia = 2 * pump.scratch_loss * pump.density * mobility**2 * jnp.abs(drop)
    return 2 * area * mobility / (1 + jnp.sqrt(1 + inertia))


def leak_conductances(
    pump: Pump, scratch: Scratch, chambers: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Each chamber's conductance to the case and to the next chamber, both `[pistons]`."""
    scratched = jnp.arange(pump.pistons) == scratch.piston
    cs, rs, ss = (scratch.kind == KINDS.index(kind) for kind in ("CS", "RS", "SS"))
    films = film_conductances(pump)

    # The slipper's pocket is fed through a capillary and drains through two films.
    orifice = jnp.pi * pump.orifice_diameter**4 / (128 * pump.viscosity * pump.orifice_length)
    pocket = films["slipper"] + films["joint"]
    share = 1 / (1 + pocket / orifice)
    drop = jnp.where(cs, chambers - jnp.roll(chambers, -1), jnp.where(ss, share, 1) * chambers)
    duct = scratched * duct_conductance(pump, scratch, drop, ss * share / orifice)

    to_case = films["piston"] + films["plate"] + share * pocket + (rs + ss * share**2) * duct
    return to_case, cs * duct
