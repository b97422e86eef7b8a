"""What the simulator knows about a pump and its scratches, in SI units and gauge pressures."""

# ruff: noqa: RUF009 (`_quantity` returns a dataclass field)
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpump.errors import InputError
from jaxpump.pump.operating_point import COLDEST, HOTTEST, Oil
from jaxpump.pump.states import KINDS

Quantity = Any  # A float, or an array or tracer under `vmap` and `grad`.
MPA = 1e6


class Range(NamedTuple):
    """The values of a quantity that the model covers."""

    low: float
    high: float
    unit: str

    def check(self, name: str, value: Quantity) -> None:
        """Raise `InputError` unless every element of `value` is in the range."""
        values = np.ravel(np.asarray(value, float))
        outside = values[~((values >= self.low) & (values <= self.high))]
        if outside.size:
            span = f"{self.low:g} to {self.high:g} {self.unit}".rstrip()
            raise InputError(
                f"{name} = {outside[0]:g} is outside the pump model's range, {span}. "
                "Check the value and its unit."
            )


def _quantity(default: float, low: float, high: float, unit: str) -> Quantity:
    return field(default=default, metadata={"range": Range(low, high, unit)})


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Pump:
    """A swash-plate pump with its oil and its discharge line, as a differentiable pytree.

    The defaults are a 71 mL/rev pump on VG 46 oil at 50 °C; docs/simulator.md explains each.
    `dead_volume`, `timing_offset` and the films may also be `[pistons]` arrays.
    """

    pistons: int = field(default=9, metadata={"static": True, "range": Range(3, 15, "")})
    displacement: Quantity = _quantity(71e-6, 1e-6, 1e-3, "m^3/rev")
    dead_volume: Quantity = _quantity(15e-6, 1e-7, 5e-4, "m^3")
    inlet_pressure: Quantity = _quantity(1.6e5, -5e4, 3e6, "Pa")

    density: Quantity = _quantity(860.0, 600, 1500, "kg/m^3")
    viscosity: Quantity = _quantity(0.026, 5e-4, 1, "Pa s")
    bulk_modulus: Quantity = _quantity(1.5e9, 2e8, 4e9, "Pa")
    air_fraction: Quantity = _quantity(1e-3, 0, 0.05, "")

    port_area: Quantity = _quantity(2e-4, 5e-6, 5e-3, "m^2")
    port_ramp: Quantity = _quantity(0.44, 0.05, 1, "rad")
    port_overlap: Quantity = _quantity(0.02, 0, 0.2, "rad")
    groove_area: Quantity = _quantity(5e-6, 1e-8, 2e-4, "m^2")
    discharge_groove: Quantity = _quantity(0.24, 0.01, 0.6, "rad")
    suction_groove: Quantity = _quantity(0.09, 0.01, 0.6, "rad")
    timing_offset: Quantity = _quantity(0.0, -0.2, 0.2, "rad")
    discharge_coefficient: Quantity = _quantity(0.7, 0.3, 1, "")

    slipper_film: Quantity = _quantity(10e-6, 1e-6, 60e-6, "m")
    joint_film: Quantity = _quantity(10e-6, 1e-6, 60e-6, "m")
    piston_film: Quantity = _quantity(10e-6, 1e-6, 60e-6, "m")
    plate_film: Quantity = _quantity(10e-6, 1e-6, 60e-6, "m")
    piston_diameter: Quantity = _quantity(0.02, 0.004, 0.06, "m")
    piston_seal_length: Quantity = _quantity(0.04, 0.005, 0.2, "m")
    slipper_land_ratio: Quantity = _quantity(1.35, 1.02, 4, "")
    joint_land_ratio: Quantity = _quantity(3.5, 1.02, 20, "")
    plate_land_ratio: Quantity = _quantity(1.1, 1.01, 2, "")
    orifice_diameter: Quantity = _quantity(0.6e-3, 1e-4, 3e-3, "m")
    orifice_length: Quantity = _quantity(0.02, 5e-4, 0.1, "m")
    orifice_loss: Quantity = _quantity(1.5, 1, 5, "")
    scratch_loss: Quantity = _quantity(1.5, 0, 5, "")

    outlet_volume: Quantity = _quantity(1.5e-4, 1e-6, 5e-3, "m^3")
    line_length: Quantity = _quantity(1.5, 0.1, 6, "m")
    line_diameter: Quantity = _quantity(0.019, 0.004, 0.08, "m")
    line_relaxation: Quantity = _quantity(6e-5, 5e-6, 1e-3, "s")

    viscosity_temperature: Quantity = _quantity(50.0, COLDEST, HOTTEST, "degC")
    viscosity_slope: Quantity = _quantity(3.7, 0, 5, "")


RANGES: dict[str, Range] = {entry.name: entry.metadata["range"] for entry in fields(Pump)}
FILMS = ("slipper_film", "joint_film", "piston_film", "plate_film")
SPEED = Range(200, 4000, "rpm")
PRESSURE = Range(1, 50, "MPa")

SCRATCH_RANGES = {
    "width": Range(0, 3e-3, "m"),
    "depth": Range(0, 3e-3, "m"),
    "length": Range(5e-4, 0.05, "m"),
}


class Scratch(NamedTuple):
    """The state of a pump: one rectangular groove, or none.

    Attributes:
        kind: Index into `KINDS`. CS joins a chamber to the next, RS a chamber to the case, and SS
            a slipper's pocket to the case.
        width: In m.
        depth: In m.
        length: Along the leak, in m.
        piston: The piston whose chamber or slipper is scratched, from 0.
    """

    kind: Quantity = 0
    width: Quantity = 0.0
    depth: Quantity = 0.0
    length: Quantity = 5e-3
    piston: Quantity = 0


STATES = {
    "N": Scratch(),
    "CS": Scratch(KINDS.index("CS"), 1.0e-3, 0.6e-3, 5e-3),
    "RS": Scratch(KINDS.index("RS"), 0.7e-3, 0.45e-3, 4e-3),
    "SS": Scratch(KINDS.index("SS"), 0.3e-3, 0.15e-3, 4e-3),
}


def stack(scratches: Iterable[Scratch]) -> Scratch:
    """Join states along a new first axis, for `vmap`."""
    return Scratch(*(np.array(column) for column in zip(*scratches, strict=True)))


def oil_of(pump: Pump) -> Oil:
    """How the pump's viscosity follows the temperature. Its density is taken as constant."""
    kinematic = 1e6 * pump.viscosity / pump.density
    return Oil(pump.viscosity_temperature, kinematic, pump.viscosity_slope)


def check_pump(pump: Pump, scratch: Scratch = STATES["N"]) -> None:
    """Raise `InputError` for a parameter that is not physical or not covered by the model."""
    for name, allowed in RANGES.items():
        allowed.check(name, getattr(pump, name))
    if pump.groove_area >= pump.port_area:
        raise InputError("groove_area must be smaller than port_area, which the groove leads to.")
    indices = {"kind": Range(0, len(KINDS) - 1, ""), "piston": Range(0, pump.pistons - 1, "")}
    for name, allowed in (indices | SCRATCH_RANGES).items():
        allowed.check(name, getattr(scratch, name))


def check_condition(rpm: Quantity, pressure: Quantity) -> None:
    """Raise `InputError` for a speed, or a pressure in MPa, that the model does not cover."""
    SPEED.check("rpm", rpm)
    PRESSURE.check("pressure", pressure)


def check_seed(name: str, seed: int) -> None:
    """Raise `InputError` for a seed that NumPy would refuse."""
    if seed < 0:
        raise InputError(f"The {name} is {seed}. Give 0 or more.")
