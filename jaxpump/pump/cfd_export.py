"""One revolution of outlet pressure from a CFD solver's table."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from jaxpump.data import TableColumn, canonical, read_table, to_base
from jaxpump.data.units import TIME_WORDS, words
from jaxpump.errors import InputError, naming

MAX_STEP = 10.0  # Degrees; nine pistons then still get four rows each.
_STEP_WORDS = {"step", "steps", "timestep", "delta", "dt", "iteration", "iter", "iters"}


def read_export(
    path: Path,
    points: int,
    speed: Callable[[], float],
    *,
    unit: str | None = None,
    signal: str | None = None,
) -> np.ndarray:
    """The last whole revolution in MPa, `[points]`.

    It starts at shaft angle zero wherever the table ends, so exports of any length share a phase.
    `speed` gives the rpm, and is called only for a table that has times and no angles.
    `unit` is that of a pressure which states none, and `signal` names its column among several.
    """
    with naming(path):
        # Fluent's "Time Step" counts the steps, and its "delta-time" is the length of one.
        columns = [c for c in read_table(path) if not _STEP_WORDS & set(words(c.name))]
        pressure, angles = _pressure(columns, unit, signal), _angles(columns, speed)
        if len(angles) != len(pressure) or not np.isfinite(np.stack([angles, pressure])).all():
            raise InputError("has missing or infinite values. Export a number in every row.")
        steps = np.diff(angles)
        if steps.min() < 0:
            raise InputError("its time or angle runs backwards. Export a single run.")
        # Rows from 0 to 359 degrees are a whole revolution.
        turns = (np.ptp(angles) + np.median(steps)) / 360
        if turns < 0.999:
            raise InputError(f"covers {turns:.3f} of a revolution. Export at least a whole one.")
        last = angles > angles[-1] - 360
        if (widest := steps[last[1:]].max()) > MAX_STEP * 1.001:
            raise InputError(
                f"has rows {widest:.3g} degrees apart. Export one every {MAX_STEP:g} degrees or "
                "less, and check the unit of the time or angle."
            )
    return np.interp(np.arange(points) * 360 / points, angles[last], pressure[last], period=360)


def _pressure(columns: list[TableColumn], unit: str | None, signal: str | None) -> np.ndarray:
    """The one column of pressure, in MPa."""
    if unit is not None and to_base(unit)[1] != "MPa":
        raise InputError(f"--unit {unit} is no pressure. Give Pa, kPa, MPa, bar or psi.")
    named = [c for c in columns if signal is None or canonical(c.name) == canonical(signal)]
    if not named:
        raise InputError(f"has no column '{signal}' among {_titles(columns)}. Check --signal.")
    assumed = [c._replace(unit=unit) for c in named if c.unit is None and not _is_time(c)]
    pressures = _in_unit(named, "MPa") or _in_unit(assumed, "MPa")
    if len(pressures) > 1:
        raise InputError(
            f"has several columns that may be the pressure among {_titles(columns)}. "
            "Name the outlet's, as in: jaxpump soft-labels FOLDER --signal NAME."
        )
    if not pressures:
        raise InputError(
            f"has no pressure in a known unit among {_titles(columns)}. Put Pa, kPa, MPa, bar or "
            "psi in its header, as in 'pressure [Pa]'. For files without units, such as Fluent's "
            "reports, run: jaxpump soft-labels FOLDER --unit Pa --rpm RPM --out soft.csv"
        )
    return pressures[0]


def _is_time(column: TableColumn) -> bool:
    return bool(TIME_WORDS & set(words(column.name)))


def _angles(columns: list[TableColumn], speed: Callable[[], float]) -> np.ndarray:
    if angles := _in_unit(columns, "deg"):
        return np.unwrap(angles[0], period=360)
    times = _in_unit(columns, "s") or [c.values for c in columns if c.unit is None and _is_time(c)]
    if not times:
        raise InputError(
            f"has no time or shaft angle among {_titles(columns)}. "
            "Name a column 'time [s]', 'angle [deg]' or 'angle [rad]'."
        )
    return times[0] * speed() * 6


def _in_unit(columns: list[TableColumn], base: str) -> list[np.ndarray]:
    return [c.values * to_base(c.unit)[0] for c in columns if to_base(c.unit)[1] == base]


def _titles(columns: list[TableColumn]) -> str:
    return ", ".join(f"'{c.name} [{c.unit}]'" if c.unit else f"'{c.name}'" for c in columns)
