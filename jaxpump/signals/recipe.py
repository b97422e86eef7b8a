"""The preprocessing recipe that a model is saved with, and how it follows from the data."""

from collections.abc import Sequence
from dataclasses import dataclass

from jaxpump.errors import InputError
from jaxpump.signals.recording import Recording
from jaxpump.signals.views import ORDER_FRAME_REVS, POINTS_PER_REV, SPECTRUM_FRAME, VIEWS

# At or below this rate a channel is a process value, whose level matters, and not a waveform.
_PROCESS_RATE = 500.0
_LEAST_SAMPLES_PER_REV = 32
_LONGEST_CYCLE = 8192
_TIME_POINTS = 1024
_MOST_POINTS = 65_536
# Spectra average more frames where every recording would still hold this many windows.
_WINDOWS_TO_SPARE = 12


@dataclass(frozen=True)
class Recipe:
    """How recordings become windows.

    Attributes:
        view: A key of `VIEWS`.
        rate: Sample rate in Hz to which faster recordings are brought down.
        points: Instants that the view reads in a window.
        scale: `window` if each window loses its level and gain, `source` if it keeps them.
        channels: Sensor names in input order; empty where the name differs from file to file.
        units: Their units; empty where unknown.
    """

    view: str
    rate: float
    points: int
    scale: str
    channels: tuple[str, ...]
    units: tuple[str, ...]

    @property
    def by_angle(self) -> bool:
        """Whether windows are measured in revolutions."""
        return VIEWS[self.view].by_angle

    @property
    def length(self) -> float:
        """A window's length, in revolutions or seconds."""
        return self.points / (POINTS_PER_REV if self.by_angle else self.rate)

    def describe_window(self) -> str:
        """The signal behind one decision, in words."""
        if self.by_angle:
            return f"{self.length:g} revolution{'s' * (self.length != 1)}"
        return f"{self.length:.3g} s"


def candidate_views(recordings: Sequence[Recording], *, in_seconds: bool = False) -> list[str]:
    """The views worth comparing, among those whose windows are `in_seconds` if that is asked."""
    rate = min(recording.rate for recording in recordings)
    if rate <= _PROCESS_RATE or min(r.duration for r in recordings) * rate < SPECTRUM_FRAME / 4:
        return ["time"]
    turning = all(
        r.tach is not None or (r.rpm and rate * 60 / r.rpm >= _LEAST_SAMPLES_PER_REV)
        for r in recordings
    )
    if in_seconds or not turning:
        return ["spectrum"]
    # Only a once-per-revolution pulse gives every recording the same phase.
    pulsed = all(
        r.tach is not None and r.tach.unit != "rpm" and r.pulses_per_rev == 1 for r in recordings
    )
    return ["order", "spectrum", "ripple", *["average"] * pulsed]


def make_recipe(
    recordings: Sequence[Recording],
    view: str,
    *,
    window: float | None = None,
    scale: str | None = None,
) -> Recipe:
    """The recipe for `view` that suits all of `recordings`. `window` is in seconds."""
    if view not in VIEWS:
        raise InputError(f"Unknown view '{view}'. Use auto or one of {', '.join(VIEWS)}.")
    rate = min(recording.rate for recording in recordings)
    if window is None:
        points = _default_points(recordings, view, rate)
    elif VIEWS[view].by_angle:
        raise InputError(
            f"The {view} view counts revolutions, not seconds. "
            "Drop --window, or use the time or spectrum view."
        )
    elif not 0 < window < float("inf"):
        raise InputError(f"--window is {window:g}. Give a positive number of seconds.")
    else:
        points = round(window * rate)
    least = 16 if VIEWS[view].spectral else 1
    if points < least or (view == "time" and points > _MOST_POINTS):
        raise InputError(
            f"A window of {points / rate:g} s at {rate:g} Hz has {points} points. The {view} view "
            f"takes at least {least}, and the time view at most {_MOST_POINTS}. Change --window."
        )
    first = recordings[0].channels
    names = [{channel.name for channel in recording.channels} for recording in recordings]
    shared = set.intersection(*names)
    return Recipe(
        view,
        rate,
        points,
        scale or ("source" if view == "time" and rate <= _PROCESS_RATE else "window"),
        tuple(channel.name if channel.name in shared else "" for channel in first),
        tuple(channel.unit or "" for channel in first),
    )


def _default_points(recordings: Sequence[Recording], view: str, rate: float) -> int:
    shortest = round(min(recording.duration for recording in recordings) * rate)
    if view == "angle":
        return POINTS_PER_REV
    if VIEWS[view].by_angle:
        revolutions = min(r.duration * (r.rpm or 0) / 60 for r in recordings)
        doubled = revolutions >= 2 * ORDER_FRAME_REVS * _WINDOWS_TO_SPARE
        return (2 if doubled else 1) * ORDER_FRAME_REVS * POINTS_PER_REV
    if view == "spectrum":
        frames = min(max(shortest // (SPECTRUM_FRAME * _WINDOWS_TO_SPARE), 1), 4)
        return min(frames * SPECTRUM_FRAME, shortest)
    longest = round(max(recording.duration for recording in recordings) * rate)
    in_runs = len({r.run for r in recordings} - {None}) > 1
    cycles = longest <= 1.02 * shortest and (in_runs or len(recordings) >= 40)
    if cycles and shortest <= _LONGEST_CYCLE:
        return shortest
    return max(min(_TIME_POINTS, shortest // _WINDOWS_TO_SPARE), 1)
