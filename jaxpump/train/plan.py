"""A config split in two: what fixes the compiled program, and what is passed to it as arrays."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import flax.linen as nn
import numpy as np
from jax.typing import ArrayLike

from jaxpump.errors import InputError
from jaxpump.methods import METHODS, Method
from jaxpump.models import Extractor, Heads, Network, choose_network
from jaxpump.models.fixed_points import has_fixed_points
from jaxpump.train.batches import Data, classes_as_they_appear
from jaxpump.train.config import Config


@dataclass(frozen=True)
class Plan:
    """What fixes the compiled program. Equal plans with equally shaped data compile once."""

    extractor: nn.Module
    heads: Heads
    sources: int
    window_shape: tuple[int, ...]
    batch_size: int
    optimizer: Any
    method: Method
    drops: bool
    adds_noise: bool
    target_gradient: bool
    term_gradients: bool

    def describe(self) -> str | None:
        """Text that tells this plan from any other, or `None` if it holds the user's own code."""
        names = [name for name, method in METHODS.items() if _static_part(method) == self.method]
        if not (names and type(self.extractor) is Extractor and isinstance(self.optimizer, str)):
            return None
        return repr(vars(self) | {"method": names})


class Hyper(NamedTuple):
    """A run's numeric settings, named as in `Config`. Stack these to `vmap` or `pmap` over runs.

    `settings` holds the method's, and `stop_at` ends a run early without changing its schedule.
    `class_ranks` says which of the heads' initial columns each class gets.
    """

    seed: ArrayLike
    steps: ArrayLike
    learning_rate: ArrayLike
    weight_decay: ArrayLike
    decay: ArrayLike
    decay_every: ArrayLike
    trade_off: ArrayLike
    gamma: ArrayLike
    dropout: ArrayLike
    noise: ArrayLike
    soft_labels: ArrayLike
    settings: dict[str, ArrayLike]
    stop_at: ArrayLike = np.int32(np.iinfo(np.int32).max)
    class_ranks: ArrayLike | None = None
    share_pseudo_labels: ArrayLike = np.False_


def make_plan(config: Config, data: Data) -> Plan:
    """The `Plan` of `config`. Unless that names a network, one is chosen to suit the windows."""
    return Plan(
        extractor=config.extractor or _built_in_extractor(config, data),
        heads=Heads(1 if config.row.merge_sources else data.sources, _class_count(data)),
        sources=data.sources,
        window_shape=data.windows.shape[1:],
        batch_size=config.batch_size,
        optimizer=config.optimizer,
        method=_static_part(config.row),
        drops=config.dropout > 0,
        adds_noise=config.noise > 0,
        target_gradient=config.target_gradient,
        term_gradients=config.term_gradients,
    )


def make_hyper(config: Config, data: Data, soft_labels: ArrayLike | None = None) -> Hyper:
    """The `Hyper` of `config`. `soft_labels`, `[classes, classes]`, replaces the config's."""
    steps = config.steps
    if config.epochs is not None:
        largest = max(len(np.unique(rows)) for rows in np.asarray(data.draws)[: data.sources])
        steps = config.epochs * math.ceil(largest / config.batch_size)
    if soft_labels is None:
        soft_labels = _soft_labels(config, _class_count(data))
    settings = {"vote_sharpness": config.vote_sharpness, **config.row.settings}
    return Hyper(
        seed=np.int32(config.seed),
        steps=np.int32(steps),
        learning_rate=np.float32(config.learning_rate),
        weight_decay=np.float32(config.weight_decay),
        decay=np.float32(config.decay),
        decay_every=np.int32(math.ceil(config.decay_after * steps)),
        trade_off=np.float32(config.row.trade_off),
        gamma=np.float32(config.gamma),
        dropout=np.float32(config.dropout),
        noise=np.float32(config.noise),
        soft_labels=np.asarray(soft_labels, np.float32),
        settings={name: np.float32(value) for name, value in settings.items()},
        class_ranks=np.argsort(classes_as_they_appear(np.asarray(data.labels))).astype(np.int32),
        share_pseudo_labels=np.bool_(config.share_pseudo_labels),
    )


def _built_in_extractor(config: Config, data: Data) -> Extractor:
    network = config.network or _suitable_network(data)
    if config.precision != "float32":
        network = replace(network, precision=config.precision)
    return Extractor(network)


def _suitable_network(data: Data) -> Network:
    windows, labels = np.asarray(data.windows), np.asarray(data.labels)
    rows = [np.unique(draws) for draws in np.asarray(data.draws)[: data.sources]]
    fixed_points = has_fixed_points([(windows[own], labels[own]) for own in rows])
    return choose_network(windows.shape[1], fixed_points=fixed_points)


def _soft_labels(config: Config, classes: int) -> np.ndarray:
    if config.soft_labels is None:
        return np.eye(classes)
    if np.shape(config.soft_labels) != (classes, classes):
        raise InputError(
            f"soft_labels is {config.soft_labels!r}, and the data has {classes} unnamed classes. "
            f"Give a matrix of {classes} by {classes}, or start from jaxpump.make_problem."
        )
    return np.array(config.soft_labels)


def _static_part(method: Method) -> Method:
    return replace(method, name="", settings={}, trade_off=1.0)


def _class_count(data: Data) -> int:
    return int(np.asarray(data.labels).max()) + 1
