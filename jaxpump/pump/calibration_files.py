"""Fit the pump model to a data set's healthy recordings, and write the pump's TOML file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxpump.data import ReadOptions, canonical, parse_conditions, read_dataset, select
from jaxpump.data.domains import is_simulated
from jaxpump.errors import InputError
from jaxpump.names import listing
from jaxpump.new_files import new_files
from jaxpump.pump.calibration import DEFAULT_FIT, Calibration, calibrate_ripples
from jaxpump.pump.description import PumpDescription, load_pump, save_pump
from jaxpump.pump.healthy import healthy_ripple, one_for_each_condition
from jaxpump.pump.parameters import Pump
from jaxpump.pump.states import KINDS
from jaxpump.signals import Recording


@dataclass(frozen=True)
class CalibrationReport:
    """What `write_calibration` found.

    Attributes:
        start: The pump before the fit.
        result: The fitted pump, and each recording's similarity before and after.
        recordings: Names of the recordings used, one for each speed and pressure.
        rpm: Their measured speeds.
        pressure: Their pressures in MPa.
        simulated: Whether any of them is marked `origin=simulated`.
    """

    start: Pump
    result: Calibration
    recordings: list[str]
    rpm: list[float]
    pressure: list[float]
    simulated: bool


def write_calibration(
    data: str | Path,
    out: str | Path,
    options: ReadOptions | None = None,
    *,
    target: str | None = None,
    where: str | None = None,
    healthy: str | None = None,
    fit: Sequence[str] = DEFAULT_FIT,
    pump: str | Path | None = None,
    force: bool = False,
) -> CalibrationReport:
    """Fit to the longest healthy recording at each speed and pressure.

    Args:
        data: The data set. Its one signal is the outlet pressure, in a known unit.
        out: The TOML file to write.
        options: What the files do not say.
        target: A condition to leave out, such as `rpm=1000`, since its labels may only score.
        where: Use only recordings that match.
        healthy: The healthy class; by default the pump's state of kind N, which takes this name.
        fit: Names of `Pump` attributes; `films` scales the four films together.
        pump: TOML file of the starting values, the fixed ones and the states.
        force: Replace `out`.
    """
    out = Path(out)
    start = PumpDescription() if pump is None else load_pump(pump)
    states = dict(start.states)
    unscratched = [name for name, state in states.items() if KINDS[state.kind] == "N"]
    if healthy and canonical(healthy) not in map(canonical, states) and len(unscratched) == 1:
        states = {healthy if name in unscratched else name: s for name, s in states.items()}

    with new_files(out.parent, [out.name], force=force) as scratch:
        sources = _sources(read_dataset(data, options), target, where)
        chosen = one_for_each_condition(_labelled(sources, [healthy] if healthy else unscratched))
        ripples = [healthy_ripple(recording, start.pump) for recording in chosen]
        result = calibrate_ripples(start.pump, ripples, fit)
        simulated = any(map(is_simulated, chosen))
        note = (
            f"Calibrated {', '.join(fit)} on {'simulated' if simulated else 'healthy'} recordings: "
            f"cosine similarity {result.before.mean():.3f} before, {result.after.mean():.3f} after."
        )
        save_pump(PumpDescription(result.pump, states), scratch / out.name, note=note)
    names = [recording.name for recording in chosen]
    rpm, pressure = [r.rpm for r in ripples], [r.pressure for r in ripples]
    return CalibrationReport(start.pump, result, names, rpm, pressure, simulated)


def _sources(recordings: list[Recording], target: str | None, where: str | None) -> list[Recording]:
    if where:
        recordings = select(recordings, parse_conditions(where))
    left_out = set(select(recordings, parse_conditions(target))) if target else set()
    return [recording for recording in recordings if recording not in left_out]


def _labelled(sources: list[Recording], labels: list[str]) -> list[Recording]:
    wanted = {canonical(label) for label in labels}
    healthy = [r for r in sources if r.label and canonical(r.label) in wanted]
    if not healthy:
        raise InputError(
            f"No recording outside the target is labelled {listing(labels)}. Name the healthy "
            f"class with --healthy. The labels are: {listing(r.label for r in sources if r.label)}."
        )
    return healthy
