"""Training windows on the device, and the batch that each step draws from them."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

_MOST_VOTERS = 2048
# A class counts in full once it has this much of an even share of the target.
_PRESENT_SHARE = 0.25
_LEAST_PRIOR = 1e-3


class Data(NamedTuple):
    """Everything that a run sees. The target has no labels here.

    Attributes:
        windows: All sources and then the target, `[windows, points, channels]`.
        labels: Class index of each source window.
        draws: For each source, and last the target if any, the rows that its batches come from.
            Rows are in class order and repeat in proportion to their weight.
        voters: Equally many rows of each domain, on which the vote is measured.
        validation: Source windows kept out of training.
        prior: For each class, near 1 if the target seems to hold it and near 0 if not.
    """

    windows: jax.Array
    labels: jax.Array
    draws: jax.Array
    voters: jax.Array
    validation: jax.Array
    prior: jax.Array | None = None

    @property
    def has_target(self) -> bool:
        """Whether unlabelled windows follow the sources'."""
        return len(self.windows) > len(self.labels)

    @property
    def sources(self) -> int:
        """Number of sources."""
        return len(self.draws) - self.has_target


class Batch(NamedTuple):
    """The windows of one step.

    Attributes:
        sources: `[sources, n, points, channels]`.
        labels: `[sources, n]`.
        target: `[m, points, channels]`, or `None` to align the sources with each other.
        prior: `[classes]`; multiplies the heads' guesses on the target, which weigh LMMD.
    """

    sources: jax.Array
    labels: jax.Array
    target: jax.Array | None
    prior: jax.Array | None = None


def make_data(
    sources: Sequence[tuple[ArrayLike, ArrayLike]],
    target: ArrayLike | None = None,
    *,
    validation: ArrayLike | None = None,
    balance: bool = True,
    target_clusters: ArrayLike | None = None,
) -> Data:
    """Lay out windows for training.

    Args:
        sources: For each source, windows `[n, points, channels]` and class indices from 0.
        target: Unlabelled windows, if any.
        validation: Windows that `finish` should also predict.
        balance: Draw classes equally often.
        target_clusters: A label-free guess at each target window's class. Batches are balanced
            by it, and LMMD draws no window towards a class that it lacks.
    """
    parts = [np.asarray(x, np.float32) for x, _ in sources]
    labels = np.concatenate([np.asarray(y, np.int32) for _, y in sources])
    owner = np.repeat(np.arange(len(parts)), [len(x) for x in parts])
    # A head that never saw a class would vote against it, so it borrows the others' windows.
    members = [
        np.flatnonzero((owner == source) | ~np.isin(labels, labels[owner == source]))
        for source in range(len(parts))
    ]
    domains = [(rows, labels[rows]) for rows in members]
    if target is not None:
        parts.append(np.asarray(target, np.float32))
        clusters = np.zeros(len(parts[-1]), int) if target_clusters is None else target_clusters
        domains.append((len(labels) + np.arange(len(parts[-1])), np.asarray(clusters)))
    sizes = [len(rows) for rows, _ in domains]
    windows = np.concatenate(parts)
    return Data(
        windows=jnp.asarray(windows),
        labels=jnp.asarray(labels),
        draws=jnp.asarray(np.stack([_spread(*d, 8 * max(sizes), balance) for d in domains])),
        voters=jnp.asarray(
            np.stack([_spread(*d, min(*sizes, _MOST_VOTERS), False) for d in domains])
        ),
        validation=jnp.asarray(windows[:0] if validation is None else validation, jnp.float32),
        prior=None if target_clusters is None else _prior(target_clusters, int(labels.max()) + 1),
    )


def _prior(guesses: ArrayLike, classes: int) -> jax.Array:
    """An early guess of an absent class would confirm itself, as LMMD pulls windows towards it."""
    shares = np.bincount(np.asarray(guesses), minlength=classes) / np.size(guesses)
    presence = np.minimum(shares * classes / _PRESENT_SHARE, 1)
    return jnp.asarray(np.float32(presence + _LEAST_PRIOR))


def _spread(rows: np.ndarray, classes: np.ndarray, count: int, balance: bool) -> np.ndarray:
    """`count` of `rows`, evenly spread and in class order."""
    order = np.argsort(classes, kind="stable")
    # The floor keeps a handful of stray windows from filling a class's share of every batch.
    sizes = np.maximum(np.bincount(classes), len(rows) / 50)
    weights = 1 / sizes[classes[order]] if balance else np.ones(len(rows))
    marks = (np.arange(count) + 0.5) / count * weights.sum()
    return rows[order][np.searchsorted(np.cumsum(weights), marks)].astype(np.int32)


def draw_batch(key: jax.Array, data: Data, size: int) -> Batch:
    """Draw `size` windows from each domain, one from each equal stretch of its `draws`."""
    domains, slots = data.draws.shape
    marks = (jnp.arange(size) + jax.random.uniform(key, (domains, size), jnp.float32)) / size
    picks = jnp.minimum((marks * slots).astype(jnp.int32), slots - 1)
    rows = jnp.take_along_axis(data.draws, picks, axis=1, mode="promise_in_bounds")
    source_rows = rows[: data.sources]
    target = data.windows[rows[-1]] if data.has_target else None
    return Batch(data.windows[source_rows], data.labels[source_rows], target, data.prior)
