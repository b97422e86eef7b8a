"""From recordings or arrays to the windows of each domain, split and not yet scaled."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from jaxpump.data.splits import split_source, split_target
from jaxpump.diagnosis.arrays import as_windows
from jaxpump.diagnosis.examples import Examples
from jaxpump.errors import InputError
from jaxpump.fitting.task import Task
from jaxpump.signals import FUSED, Cutter, Recording, WindowSpec, make_window_spec, shaft_track
from jaxpump.train import Config
from jaxpump.train.driver import Progress
from jaxpump.train.unread import refuse_unread_by_arrays

_WINDOWS_PER_CLASS = 48
_SMALLEST_HOP = 1 / 8
# A domain gives at most this many values, but from 1,024 to 4,096 windows whatever their size.
_MOST_VALUES = 1_400_000
# These are long and wide, and their members are small, so fewer do.
_MOST_FUSED_WINDOWS = 512
_SEGMENT_WINDOWS = 16
_THREADS = min(os.cpu_count() or 1, 4)


@dataclass(frozen=True)
class Windowed:
    """The windows of all domains.

    Attributes:
        spec: How the windows were made; `None` if they were given as arrays.
        sources: Each source's training windows.
        validation: Each source's held-out windows, possibly none.
        targets: Each target's training windows, whose labels are zeros.
        held_out: The rest of each target, which only scoring may touch.
    """

    spec: WindowSpec | None
    sources: list[Examples]
    validation: list[Examples]
    targets: list[Examples]
    held_out: list[list[Recording]] = field(default_factory=list)

    @property
    def view(self) -> str:
        """Its name; `given` for windows that came as arrays."""
        return self.spec.view if self.spec else "given"

    def scored(self, task: Task) -> tuple[list[tuple[Recording, str]], list[Any]]:
        """The labelled recordings to score, each with its target's name, and the classes added.

        A split that cannot see labels may hold out nothing of a class, and a score without it would
        not be balanced. Such a class is scored on recordings that training saw unlabelled.
        """
        scored, added = [], set()
        for (name, group), held in zip(task.targets.items(), self.held_out, strict=False):
            shown = {None, *(recording.label for recording in held)}
            rest = [r for r in group if held and r.label not in shown and r not in task.learnt_from]
            scored += [(r, name) for r in (*held, *rest) if r.label is not None]
            added |= {recording.label for recording in rest}
        return scored, sorted(added, key=str)


def window_task(task: Task, config: Config, progress: Progress) -> Windowed:
    """Split each domain, and only then cut it into windows."""
    if not task.recordings:
        return _window_arrays(task, config)
    spec = make_window_spec(task.recordings, config.view, window=config.window, scale=config.scale)
    shares = [config.validation_share, config.test_share or 0.5]

    def may_cut(share: float) -> Any:
        # The allowance covers the gap, the wait for a whole revolution and a slow shaft.
        part = (0.8 if spec.by_angle or spec.shaft == "pulse" else 0.97) * min(share, 1 - share)
        return cache(lambda recording: part * _extent(recording, spec) >= spec.length)

    windowed, classes = Windowed(spec, [], [], []), task.classes
    wanted, total = _WINDOWS_PER_CLASS * len(classes), len(task.sources) + len(task.targets)
    for done, source in enumerate(task.sources.values()):
        progress("Windows", done, total)
        kept, held = split_source(source, config.validation_share, cut=may_cut(shares[0]))
        training = _examples(kept, spec, config, wanted, classes)
        windowed.sources.append(training)
        windowed.validation.append(
            _examples(held, spec, config, wanted // 4, classes, 1 / 4)
            if held
            else training.take(slice(0))
        )
    for done, target in enumerate(task.targets.values(), len(task.sources)):
        progress("Windows", done, total)
        learnt = [recording for recording in target if recording in task.learnt_from]
        rest = [recording for recording in target if recording not in task.learnt_from]
        kept, held = split_target(rest, config.test_share, len(classes), cut=may_cut(shares[1]))
        windowed.targets.append(_examples([*learnt, *kept], spec, config, wanted))
        windowed.held_out.append(held)
    progress("Windows", total, total)
    return windowed


def _extent(recording: Recording, spec: WindowSpec) -> float:
    if not spec.by_angle:
        return recording.duration
    return recording.duration * (recording.rpm or shaft_track(recording).rpm) / 60


def _examples(
    parts: Sequence[Recording],
    spec: WindowSpec,
    config: Config,
    wanted: int,
    classes: Sequence[Any] | None = None,
    share: float = 1.0,
) -> Examples:
    """At least about `wanted` windows of `parts`, and at most this `share` of a domain's limit.

    They have labels only if the `classes` are given.
    """
    labels = np.array([classes.index(part.label) if classes else 0 for part in parts])
    size = spec.parts[-1].points.stop * len(spec.channels)
    limit = _MOST_FUSED_WINDOWS if spec.view == FUSED else np.clip(_MOST_VALUES / size, 1024, 4096)
    most = max(wanted, int(share * limit))
    hop = 1.0
    if config.overlap and len(parts) > most:
        each = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        chosen = np.concatenate([rows[:: -(-len(rows) * len(each) // most)] for rows in each])
        parts, labels = [parts[row] for row in sorted(chosen)], labels[np.sort(chosen)]
    tracks = [shaft_track(part) if spec.follows_shaft else None for part in parts]
    if config.overlap:
        # Short recordings overlap, and hours of signal are sampled, to keep a fit quick.
        room = sum(
            Cutter(part, spec, track).room for part, track in zip(parts, tracks, strict=True)
        )
        hop = max(min(room / wanted, 1), _SMALLEST_HOP, 1 / spec.points, room / most)
    pieces, next_segment = [], 0
    conditions: dict[frozenset, int] = {}
    # Transforms let other threads run, while cutting a process cycle is mostly Python.
    with ThreadPoolExecutor(_THREADS if spec.spectral else 1) as pool:
        cut = list(
            pool.map(lambda part, track: Cutter(part, spec, track).windows(hop), parts, tracks)
        )
    for part, label, (windows, _, levels) in zip(parts, labels, cut, strict=True):
        # Overlapping windows repeat each other, so a segment is counted in windows end to end.
        count = len(windows)
        segments = int(np.ceil(count * min(hop, 1) / _SEGMENT_WINDOWS))
        own = next_segment + np.arange(count) * segments // count
        condition = conditions.setdefault(frozenset(part.conditions.items()), len(conditions))
        pieces.append((windows, np.full(count, label), own, np.full(count, condition), levels))
        next_segment += segments
    examples = Examples(*map(np.concatenate, zip(*pieces, strict=True)))
    count = len(examples.labels)
    return (
        examples.take(np.arange(most) * count // most)
        if config.overlap and count > most
        else examples
    )


def _window_arrays(task: Task, config: Config) -> Windowed:
    """Take prepared windows as they are. The last windows of each class go to validation."""
    refuse_unread_by_arrays(config)
    windowed, shape = Windowed(None, [], [], []), None
    for name, (x, y) in task.sources.items():
        windows = as_windows(x, name, shape)
        shape = windows.shape[1:]
        if np.shape(y) not in ((len(windows),), (len(windows), 1)):
            raise InputError(
                f"{name} has {len(windows)} windows but labels of shape {np.shape(y)}. "
                "Give one label for each window."
            )
        if (windows == windows[0]).all():
            raise InputError(f"{name} is constant: every window is the same. Check the sensor.")
        labels = np.array([task.classes.index(label) for label in np.ravel(y).tolist()])
        held = np.zeros(len(labels), bool)
        for label in np.unique(labels):
            rows = np.flatnonzero(labels == label)
            held[rows[len(rows) - int(config.validation_share * len(rows)) :]] = True
        examples = _unrelated(windows, labels)
        windowed.sources.append(examples.take(~held))
        windowed.validation.append(examples.take(held))
    for target in task.targets.values():
        windows = as_windows(target, "The target", shape)
        windowed.targets.append(_unrelated(windows, np.zeros(len(windows), int)))
    return windowed


def _unrelated(windows: np.ndarray, labels: np.ndarray) -> Examples:
    """Each window is a segment of its own."""
    rows = np.arange(len(windows))
    return Examples(windows, labels, rows, 0 * rows, np.zeros((len(rows), 0)))
