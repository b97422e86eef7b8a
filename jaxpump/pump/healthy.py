"""Choose and measure the healthy recordings, and calibrate the pump model on them."""

from collections.abc import Collection, Sequence

import numpy as np

from jaxpump.data import canonical, parse_conditions, select
from jaxpump.errors import InputError, naming
from jaxpump.names import listing
from jaxpump.pump.calibration import DEFAULT_FIT, HARMONICS, Calibration, calibrate
from jaxpump.pump.operating_point import pressure_of, speed_of
from jaxpump.pump.parameters import Pump, check_condition, oil_of
from jaxpump.pump.ripple import Ripple, check_signal, measure_ripple
from jaxpump.signals import Recording

MAX_CONDITIONS = 48
_MAX_SECONDS = 30.0


def calibrate_recordings(
    pump: Pump, healthy: Sequence[Recording], *, fit: Sequence[str] = DEFAULT_FIT
) -> Calibration:
    """`calibrate` on recordings of the healthy pump, one for each speed and pressure."""
    return calibrate_ripples(pump, healthy_ripples(pump, healthy).values(), fit)


def calibrate_ripples(pump: Pump, ripples: Collection[Ripple], fit: Sequence[str]) -> Calibration:
    """`calibrate` on measured ripples."""
    revolutions = [ripple.revolution() for ripple in ripples]
    rpm, pressure, fluidity = np.transpose([(r.rpm, r.pressure, r.fluidity) for r in ripples])
    return calibrate(pump, revolutions, rpm, pressure, fit=fit, fluidity=fluidity)


def healthy_ripples(pump: Pump, healthy: Sequence[Recording]) -> dict[Recording, Ripple]:
    """The first 30 s of the longest recording at each speed and pressure, with its ripple."""
    if not healthy:
        raise InputError("Got no recordings. Give at least one of the healthy pump.")
    longest: dict[tuple[float, float], Recording] = {}
    for recording in sorted(healthy, key=lambda r: -r.duration):
        check_signal(recording)
        recording = recording.cut(0, min(recording.duration, _MAX_SECONDS))
        rpm, pressure = speed_of(recording), pressure_of(recording)
        with naming(recording.name):
            check_condition(rpm, pressure)
        longest.setdefault((round(rpm, -1), round(pressure, 1)), recording)
    if len(longest) > MAX_CONDITIONS:
        raise InputError(
            f"The healthy recordings have {len(longest)} pairs of speed and pressure, and the "
            f"limit is {MAX_CONDITIONS}. Choose fewer with --where."
        )
    return {recording: _ripple(recording, pump) for _, recording in sorted(longest.items())}


def _ripple(recording: Recording, pump: Pump) -> Ripple:
    """The recording's ripple, refused unless it is that of a pump with so many pistons."""
    pistons = pump.pistons
    ripple = measure_ripple(recording, pistons, HARMONICS * pistons, oil_of(pump))
    sizes = np.abs(ripple.orders[: 2 * pistons])
    # Noise that was followed as if it were ripple adds up, but only to one revolution's worth.
    scatter = np.sqrt(ripple.noise[: 2 * pistons] * recording.duration * ripple.rpm / 60)
    if not sizes[pistons - 1 :: pistons].max() > 2 * np.median(np.hypot(sizes, scatter)):
        raise InputError(
            f"{recording.name} shows no ripple of {pistons} pistons. "
            "Check the signal, the shaft speed and `pistons` in the --pump file."
        )
    return ripple


def choose_healthy(
    recordings: list[Recording], labels: list[str], target: str | None, where: str | None
) -> list[Recording]:
    """Those that match `where`, lie outside `target` and have one of `labels`."""
    if where:
        recordings = select(recordings, parse_conditions(where))
    left_out = set(select(recordings, parse_conditions(target))) if target else set()
    labelled = [r for r in recordings if r.label and r not in left_out]
    healthy = [r for r in labelled if canonical(r.label) in map(canonical, labels)]
    if not healthy:
        raise InputError(
            f"No recording outside the target is labelled {listing(labels)}. Name the healthy "
            f"class with --healthy. The labels are: {listing(str(r.label) for r in labelled)}."
        )
    return healthy
