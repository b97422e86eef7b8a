"""The DA-CNN paper's task, valve state from 130 to 90 bar: its splits, windows and baselines."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import softmax
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import jaxpump
from jaxpump import Config, Recording, train
from jaxpump.data.splits import split_source, split_target
from jaxpump.data.uci import CYCLE_SECONDS
from jaxpump.signals.resample import sample_at

CLASSES = ("100", "90", "80", "73")
SIGNALS = ("PS2", "FS1")
PAPER_RATE, PAPER_POINTS = 100, 1024
SWITCHING_SECOND = 9
PROTOCOLS = {"cycles": "Whole cycles", "windows": "Windows of 1,024 points"}


class Part(NamedTuple):
    """Z-scores `[cycles, windows, points, channels]`, and each cycle's class index."""

    cycles: np.ndarray
    labels: np.ndarray

    @property
    def windows(self) -> np.ndarray:
        return self.cycles.reshape(-1, *self.cycles.shape[2:])

    @property
    def window_labels(self) -> np.ndarray:
        return np.repeat(self.labels, self.cycles.shape[1])


class Task(NamedTuple):
    """The source's three parts, and the target's two. Only `test`'s labels score the target."""

    source: Part
    validation: Part
    source_test: Part
    target: Part
    test: Part

    def data(self) -> train.Data:
        # Batches are spread evenly over the rows, so the order of the rows would tell the classes.
        target = np.random.default_rng(0).permutation(self.target.windows)
        source = self.source.windows, self.source.window_labels
        return train.make_data([source], target, balance=False)


def _never(cycle: Recording) -> bool:
    return False


def read_parts(folder: Path) -> list[list[Recording]]:
    """The cycles of each of `Task`'s parts. No run of like cycles is in two of them."""
    recordings = jaxpump.read_dataset(folder, jaxpump.ReadOptions(signal=SIGNALS, label="valve"))
    sources, target = jaxpump.make_domains(
        recordings, sources=["accumulator=130"], target="accumulator=90"
    )
    config, [source] = Config.paper("da-cnn"), sources.values()
    kept, held = split_source(source, config.validation_share, cut=_never)
    halves = split_source(held, 0.5, cut=_never)
    return [kept, *halves, *split_target(target, config.test_share, len(CLASSES), cut=_never)]


def make_task(parts: Sequence[Sequence[Recording]], protocol: str) -> Task:
    """`windows`: five of 1,024 points at 100 Hz a cycle. `cycles`: one, at the files' rate."""
    rate = PAPER_RATE if protocol == "windows" else parts[0][0].rate
    samples = round(CYCLE_SECONDS * rate)
    points = PAPER_POINTS if protocol == "windows" else samples
    instants = np.arange(samples // points * points).reshape(-1, points) / rate

    def cut(cycle: Recording) -> np.ndarray:
        columns = [sample_at(channel, instants) for channel in cycle.channels]
        return np.stack(columns, axis=-1, dtype=np.float32)

    cycles = [np.stack(list(map(cut, part))) for part in parts]
    pooled = {"axis": (0, 1, 2), "dtype": float}
    mean, deviation = np.float32([cycles[0].mean(**pooled), cycles[0].std(**pooled)])
    labels = [np.array([CLASSES.index(cycle.label) for cycle in part]) for part in parts]
    return Task(*(Part((x - mean) / deviation, y) for x, y in zip(cycles, labels, strict=True)))


class Lstm(nn.Module):
    """The last state of an LSTM that reads a window in at most 64 frames of adjacent points."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        batch, points, channels = x.shape
        frame = -(-points // 64)
        x = jnp.pad(x, ((0, 0), (-points % frame, 0), (0, 0)))
        return nn.RNN(nn.OptimizedLSTMCell(64))(x.reshape(batch, -1, frame * channels))[:, -1]


def svm_probs(task: Task) -> np.ndarray:
    """An RBF SVM on eight statistics of each channel; the softmax of its scores on `task.test`."""

    def statistics(windows: np.ndarray) -> np.ndarray:
        mean, deviation = windows.mean(axis=1), windows.std(axis=1)
        standard = (windows - mean[:, None]) / np.maximum(deviation[:, None], 1e-6)
        shape = [np.mean(standard**power, axis=1) for power in (3, 4)]
        quantiles = np.quantile(windows, [0, 0.5, 1], axis=1)
        return np.hstack([mean, deviation, np.hypot(mean, deviation), *shape, *quantiles])

    svm = make_pipeline(StandardScaler(), SVC())
    svm.fit(statistics(task.source.windows), task.source.window_labels)
    return softmax(svm.decision_function(statistics(task.test.windows)), axis=1)


def centroid_probs(task: Task) -> np.ndarray:
    """One-hot: the class whose mean PS2 in the switching second is nearest. Needs whole cycles."""

    def switching(part: Part) -> np.ndarray:
        pressure = part.windows[..., SIGNALS.index("PS2")]
        return pressure.reshape(len(pressure), CYCLE_SECONDS, -1)[:, SWITCHING_SECOND].mean(axis=1)

    source, classes = switching(task.source), range(len(CLASSES))
    centroids = [source[task.source.labels == index].mean() for index in classes]
    return np.eye(len(CLASSES))[np.abs(switching(task.test)[:, None] - centroids).argmin(axis=1)]
