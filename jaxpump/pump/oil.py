"""The oil's viscosity at the temperature that a recording states. Importing this needs no JAX."""

import re
from typing import NamedTuple

import numpy as np

from jaxpump.data.conditions import conditions_of
from jaxpump.data.units import words
from jaxpump.errors import InputError
from jaxpump.names import NUMBER
from jaxpump.signals import Recording

COLDEST, HOTTEST = -20.0, 120.0  # °C
_ZERO_CELSIUS = 273.15  # K
_UNIT = r"(?:°|deg)? ?(?P<unit>[cfk]?)"
_NAME = re.compile(rf"(?:(?:oil|fluid)?temp(?:erature)?|t(?:emp|emperature)?oil){_UNIT}")
_VALUE = re.compile(rf"(?P<number>{NUMBER.pattern}) ?{_UNIT}")


class Oil(NamedTuple):
    """Walther's law, as in ASTM D341: `log log(nu + 0.7)` falls linearly with `log T`.

    Attributes:
        temperature: The reference temperature in °C.
        viscosity: The kinematic viscosity `nu` there, in mm^2/s.
        slope: Of that line, with `T` in K.
    """

    temperature: float
    viscosity: float
    slope: float

    def fluidity(self, temperature: float | None) -> float:
        """The reference viscosity over that at `temperature` °C; 1 if that is unknown."""
        if temperature is None:
            return 1.0
        warming = (temperature + _ZERO_CELSIUS) / (self.temperature + _ZERO_CELSIUS)
        log_viscosity = np.log(self.viscosity + 0.7) / warming**self.slope
        return float(self.viscosity / (np.exp(log_viscosity) - 0.7))


def temperature_of(recording: Recording) -> float | None:
    """The oil's temperature in °C, if a condition such as `oil_temperature` gives a number."""
    conditions = conditions_of(recording)
    # A name that says what is measured goes before a bare `temperature`.
    for key in sorted(conditions, key=lambda key: not re.search("oil|fluid", key)):
        name, value = _NAME.fullmatch("".join(words(key))), _VALUE.fullmatch(conditions[key])
        if not (name and value):
            continue
        number, unit = float(value["number"]), value["unit"] or name["unit"]
        celsius = {"f": (number - 32) / 1.8, "k": number - _ZERO_CELSIUS}.get(unit, number)
        if not COLDEST <= celsius <= HOTTEST:
            raise InputError(
                f"{recording.name}: {key}={conditions[key]} is read as oil at {celsius:.4g} °C, "
                f"and the pump model covers {COLDEST:g} to {HOTTEST:g} °C. Write it in °C, or put "
                "the unit after the number, as in 176 F or 353 K."
            )
        return celsius
    return None
