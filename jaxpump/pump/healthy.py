"""Choose and measure the healthy recordings that the pump model is fitted to."""

from collections.abc import Sequence

import numpy as np

from jaxpump.data.messages import naming
from jaxpump.errors import InputError
from jaxpump.pump.calibration import DEFAULT_FIT, HARMONICS, Calibration, calibrate_ripples
from jaxpump.pump.operating_point import pressure_of, speed_of
from jaxpump.pump.parameters import PRESSURE, SPEED, Pump, oil_of
from jaxpump.pump.ripple import Ripple, check_signal, measure_ripple
from jaxpump.signals import Recording

MAX_CONDITIONS = 48
_MAX_SECONDS = 30.0


def calibrate_recordings(
    pump: Pump, healthy: Sequence[Recording], *, fit: Sequence[str] = DEFAULT_FIT
) -> Calibration:
    """`calibrate` on recordings of the healthy pump, one for each speed and pressure."""
    ripples = [healthy_ripple(r, pump) for r in one_for_each_condition(healthy)]
    return calibrate_ripples(pump, ripples, fit)


def one_for_each_condition(healthy: Sequence[Recording]) -> list[Recording]:
    """The first 30 s of the longest recording at each speed and pressure, in their order."""
    if not healthy:
        raise InputError("Got no recordings. Give at least one of the healthy pump.")
    longest: dict[tuple[float, float], Recording] = {}
    for recording in sorted(healthy, key=lambda r: -r.duration):
        check_signal(recording)
        recording = recording.cut(0, min(recording.duration, _MAX_SECONDS))
        rpm, pressure = speed_of(recording), pressure_of(recording)
        with naming(recording.name):
            SPEED.check("rpm", rpm)
            PRESSURE.check("pressure", pressure)
        longest.setdefault((round(rpm, -1), round(pressure, 1)), recording)
    if len(longest) > MAX_CONDITIONS:
        raise InputError(
            f"The healthy recordings have {len(longest)} pairs of speed and pressure, and the "
            f"limit is {MAX_CONDITIONS}. Choose fewer with --where."
        )
    return [longest[condition] for condition in sorted(longest)]


def healthy_ripple(recording: Recording, pump: Pump) -> Ripple:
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
