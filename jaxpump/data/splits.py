"""Hold part of a domain out of training. Splits come before windows, so no window spans one."""

from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from jaxpump.signals.recording import Recording

_GAP_SHARE = 0.02
_LEAST_RUNS = 3
# A recording of fewer samples is one observation, such as a cycle, and is never cut.
_SHORTEST_CUT = 256

Window = Callable[[Recording], float]


class Split(NamedTuple):
    """Recordings, or parts of them, to train on and to hold out."""

    kept: list[Recording]
    held: list[Recording]


def split_source(
    recordings: Sequence[Recording], share: float, *, window: Window, every: bool = False
) -> Split:
    """Hold out about `share` of each class: whole runs if it has several, or else by time.

    Args:
        recordings: Those of one source.
        share: Of each class. A short recording gives up more, so that a window fits.
        window: The share of a recording that one window needs. Above a half it is never parted.
        every: Keep a part of every recording, unless their class has many. A few may each be
            at a load of its own.
    """
    kept, held = [], []
    for label in dict.fromkeys(recording.label for recording in recordings):
        own = [recording for recording in recordings if recording.label == label]
        shares = {r: max(share, window(r)) for r in own if _is_long(r) and window(r) < 0.5}
        runs = len({recording.run or recording for recording in own})
        by_time = runs < _LEAST_RUNS or (every and runs < 2 / share and len(shares) == len(own))
        part = _by_time(own, shares) if by_time and share else _by_runs(own, share)
        kept += part.kept
        held += part.held
    return Split(kept, held)


def split_target(
    recordings: Sequence[Recording], share: float, classes: int, *, window: Window
) -> Split:
    """Hold out about `share` of the target without looking at its labels.

    Whole runs are held out only where there are enough for every class to be on both sides.
    """
    runs = len({recording.run or recording for recording in recordings})
    shares = {r: share for r in recordings if _is_long(r) and window(r) <= min(share, 1 - share)}
    if share > 0 and shares and runs < _LEAST_RUNS * classes:
        return _by_time(recordings, shares)
    return _by_runs(recordings, share)


def _is_long(recording: Recording) -> bool:
    return recording.duration * recording.rate >= _SHORTEST_CUT


def _by_time(recordings: Sequence[Recording], shares: Mapping[Recording, float]) -> Split:
    """Hold out the end of each recording in `shares`, after a gap."""
    split = Split([], [])
    for recording in recordings:
        if recording in shares:
            end = (1 - shares[recording]) * recording.duration
            split.held.append(recording.cut(end, recording.duration))
            recording = recording.cut(0, (1 - _GAP_SHARE) * end)
        split.kept.append(recording)
    return split


def _by_runs(recordings: Sequence[Recording], share: float) -> Split:
    runs: dict[object, list[Recording]] = {}
    for recording in recordings:
        runs.setdefault(recording.run or recording, []).append(recording)
    # Runs are taken at even intervals, so that slow drift and every class fall on both sides.
    # One that would fill most of the held-out part by itself stays in training.
    typical = median(len(run) for run in runs.values()) if runs else 0
    largest = max(share * len(recordings) / 2, 2 * typical)
    small = [key for key, run in runs.items() if len(run) <= largest]
    wanted = max(round(share * len(small)), 1) if share > 0 else 0
    count = min(wanted, len(small), len(runs) - 1)
    chosen = {small[int((index + 0.5) * len(small) / count)] for index in range(count)}
    split = Split([], [])
    for key, run in runs.items():
        (split.held if key in chosen else split.kept).extend(run)
    return split
