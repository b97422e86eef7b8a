"""The shaft's angle against time, from the best source that a recording has."""

from typing import NamedTuple

import numpy as np

from jaxpump.errors import InputError
from jaxpump.signals.recording import Recording


class ShaftTrack(NamedTuple):
    """Knots between which `np.interp` maps seconds to revolutions, and back.

    Attributes:
        times: Increasing seconds from 0 to the recording's duration, `[knots]`.
        revolutions: Increasing shaft angle at those times, `[knots]`.
        origin: `tachometer`, `speed channel`, `estimated` or `nominal`.
    """

    times: np.ndarray
    revolutions: np.ndarray
    origin: str


def shaft_track(recording: Recording) -> ShaftTrack:
    """Follow the shaft through `recording`."""
    if recording.rpm is None:
        raise InputError(f"{recording.name}: the shaft speed is unknown. Give its rpm or a --tach.")
    times = np.array([0.0, recording.duration])
    return ShaftTrack(times, times * recording.rpm / 60, "nominal")
