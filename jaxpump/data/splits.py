"""Hold part of a domain out of training. Splits come before windows, so no window spans one."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

from jaxpump.signals.recording import Recording

_GAP_SHARE = 0.02
_LEAST_RUNS = 3
# A recording of fewer samples is one observation, such as a cycle, and is never cut.
_SHORTEST_CUT = 256

MayCut = Callable[[Recording], bool]


class Split(NamedTuple):
    """Recordings, or parts of them, to train on and to hold out."""

    kept: list[Recording]
    held: list[Recording]


def _always(recording: Recording) -> bool:
    return True


def split_source(recordings: Sequence[Recording], share: float, *, cut: MayCut = _always) -> Split:
    """Hold out about `share` of each class: whole runs if it has several, or else by time.

    A recording for which `cut` is false is never parted, even if its class then has no held part.
    """
    kept, held = [], []
    for label in dict.fromkeys(recording.label for recording in recordings):
        part = _split([r for r in recordings if r.label == label], share, _LEAST_RUNS, cut)
        kept += part.kept
        held += part.held
    return Split(kept, held)


def split_target(
    recordings: Sequence[Recording], share: float, classes: int, *, cut: MayCut = _always
) -> Split:
    """Hold out about `share` of the target without looking at its labels.

    Whole runs are held out only where there are enough for every class to be on both sides.
    """
    return _split(recordings, share, _LEAST_RUNS * classes, cut)


def _split(recordings: Sequence[Recording], share: float, least_runs: int, cut: MayCut) -> Split:
    runs: dict[object, list[Recording]] = {}
    for recording in recordings:
        runs.setdefault(recording.run or recording, []).append(recording)
    parted = [r for r in recordings if r.duration * r.rate >= _SHORTEST_CUT and cut(r)]
    if share > 0 and len(runs) < least_runs and parted:
        kept_share = (1 - share) * (1 - _GAP_SHARE)
        return Split(
            [r.cut(0, kept_share * r.duration) if r in parted else r for r in recordings],
            [r.cut((1 - share) * r.duration, r.duration) for r in parted],
        )
    # Runs are taken at even intervals, so that slow drift and every class fall on both sides.
    # One that would fill most of the held-out part by itself stays in training.
    typical = median(len(run) for run in runs.values()) if runs else 0
    largest = max(share * len(recordings) / 2, 2 * typical)
    small = [key for key, run in runs.items() if len(run) <= largest]
    count = min(max(round(share * len(small)), share > 0), len(small), len(runs) - 1)
    chosen = {small[int((index + 0.5) * len(small) / count)] for index in range(count)}
    split = Split([], [])
    for key, run in runs.items():
        (split.held if key in chosen else split.kept).extend(run)
    return split
