"""Every setting of a fit, and the papers' values for them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, Self

import flax.linen as nn
import numpy as np

from jaxpump.errors import InputError
from jaxpump.models import PAPER_NETWORK, Network
from jaxpump.train.methods import METHODS, Discrepancy, Method

_CHOICES = {
    "method": tuple(METHODS),
    "optimizer": ("adam", "sgd"),
    "scale": (None, "window", "source"),
}
_SWITCHES = ("overlap", "align", "balance", "target_gradient", "term_gradients")
_POSITIVE = 1e-12
# Name: type, lowest and highest value.
_RANGES: dict[str, tuple[type, float, float]] = {
    "window": (Real, _POSITIVE, math.inf),
    "validation_share": (Real, 0.01, 0.9),
    "test_share": (Real, 0, 0.9),
    "steps": (Integral, 1, 10_000_000),
    "epochs": (Integral, 1, 100_000),
    "batch_size": (Integral, 2, 4096),
    "learning_rate": (Real, _POSITIVE, math.inf),
    "weight_decay": (Real, 0, math.inf),
    "decay": (Real, 0, 1),
    "decay_after": (Real, _POSITIVE, 1),
    "trade_off": (Real, 0, math.inf),
    "gamma": (Real, 0, math.inf),
    "bandwidth": (Real, _POSITIVE, math.inf),
    "dropout": (Real, 0, 0.99),
    "noise": (Real, 0, math.inf),
    "soft_k": (Real, _POSITIVE, math.inf),
    "soft_mu": (Real, _POSITIVE, 0.999),
    "seed": (Integral, 0, 2**31 - 1),
}
_OPTIONAL = {"window", "epochs", "trade_off"}


@dataclass(frozen=True)
class Config:
    """Settings of a fit. The defaults need no target labels and no tuning.

    Attributes:
        method: A key of `METHODS`.
        view: How recordings become windows; `auto` chooses without target labels.
        window: Seconds in a window of the `time` and `spectrum` views.
        scale: `window` scales each window by itself; `source` keeps level and gain, as z-scores.
        overlap: Let training windows overlap where recordings are short.
        align: Remove each domain's offset from the inputs, allowing for its class shares.
        healthy: The class to favour where a target could be any one class; by default the one
            called healthy, normal or the like.
        validation_share: Part of each source kept out of training.
        test_share: Part of the target kept out of training, whether or not it has labels.
        network: The built-in extractor's layers; by default chosen to suit the view.
        extractor: A Linen module of your own, `[batch, points, channels]` to `[batch, features]`.
        discrepancy: A function of your own with `lmmd`'s signature.
        discrepancy_settings: Numeric keyword arguments for `discrepancy`; sweepable.
        optimizer: `adam`, or `sgd` with momentum 0.9.
        steps: Training steps, unless `epochs` is given.
        epochs: Passes over the largest source.
        batch_size: Windows from each domain in a step.
        balance: Draw a source's classes equally often.
        learning_rate: The initial rate.
        weight_decay: L2 penalty, added to the gradient.
        decay: Factor on the rate, applied each time `decay_after` of the steps has passed.
        decay_after: See `decay`.
        trade_off: Lambda; by default the method's own.
        gamma: Steepness of lambda's ramp.
        bandwidth: Factor on the built-in kernels' bandwidth.
        dropout: Share of the features dropped before the heads.
        noise: Deviation of the noise added to the scaled training windows.
        soft_labels: `simulate`, a folder of CFD exports, a matrix file, or a matrix whose rows
            and columns follow the sorted class names.
        pump: TOML file of the pump to simulate.
        soft_k: How fast the likeness of two waveforms falls with their distance.
        soft_mu: Least confidence of a soft label.
        target_gradient: Differentiate through the target's predicted probabilities too.
        term_gradients: Record each loss term's gradient norm, for two more backward passes.
        seed: Fixes the initial weights, the batches, the noise and the dropout.
    """

    method: str = "mssa"
    view: str = "auto"
    window: float | None = None
    scale: str | None = None
    overlap: bool = True
    align: bool = True
    healthy: str | int | None = None
    validation_share: float = 0.2
    test_share: float = 0.4
    network: Network | None = None
    extractor: nn.Module | None = None
    discrepancy: Discrepancy | None = None
    discrepancy_settings: Mapping[str, float] = field(default_factory=dict)
    optimizer: str = "adam"
    steps: int = 600
    epochs: int | None = None
    batch_size: int = 16
    balance: bool = True
    learning_rate: float = 2e-3
    weight_decay: float = 5e-4
    decay: float = 0.2
    decay_after: float = 0.7
    trade_off: float | None = None
    gamma: float = 10.0
    bandwidth: float = 1.0
    dropout: float = 0.0
    noise: float = 0.0
    soft_labels: Any = None
    pump: str | None = None
    soft_k: float = 5.0
    soft_mu: float = 0.7
    target_gradient: bool = False
    term_gradients: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                known = ", ".join(filter(None, choices))
                raise InputError(f"Unknown {name} '{getattr(self, name)}'. Use one of {known}.")
        for name in _SWITCHES:
            if getattr(self, name) not in (True, False):
                raise InputError(f"{name} is {getattr(self, name)!r}. Give true or false.")
        for name, (kind, low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is None and name in _OPTIONAL:
                continue
            if not (isinstance(value, kind) and low <= value <= high and math.isfinite(value)):  # type: ignore[operator, arg-type]
                noun = "a whole number" if kind is Integral else "a number"
                bound = "above 0" if low == _POSITIVE else f"of at least {low}"
                top = f" and at most {high}" if high < math.inf else ""
                raise InputError(f"{name} is {value!r}. Give {noun} {bound}{top}.")
        # Plain text and tuples keep a config comparable and easy to store.
        if np.ndim(self.soft_labels) == 2:
            matrix = np.asarray(self.soft_labels, float).tolist()
            object.__setattr__(self, "soft_labels", tuple(map(tuple, matrix)))
        elif self.soft_labels is not None:
            object.__setattr__(self, "soft_labels", str(self.soft_labels))
        if self.pump is not None:
            object.__setattr__(self, "pump", str(self.pump))

    @classmethod
    def paper(cls, method: str = "mssa", **changes: Any) -> Self:
        """The recipe of the paper that `method` comes from, with any `changes`."""
        recipe = _DA_CNN_PAPER if method in ("da-cnn", "sk-mmd") else _MSSA_PAPER
        if method == "dan":
            recipe = recipe | {"learning_rate": 5e-3}
        return cls(method=method, **recipe).changed(**changes)

    def changed(self, **changes: Any) -> Self:
        """A copy with some fields changed. Giving `steps` overrides this config's `epochs`."""
        if "steps" in changes:
            changes.setdefault("epochs", None)
        return replace(self, **changes)

    @property
    def adapts(self) -> bool:
        """Whether the target may shape the model at all."""
        return self.row.discrepancy is not None

    @property
    def row(self) -> Method:
        """The method's row, with your own discrepancy and lambda where given."""
        row = METHODS[self.method]
        if self.discrepancy is not None:
            row = replace(row, discrepancy=self.discrepancy, trade_off=row.trade_off or 1.0)
        return row if self.trade_off is None else replace(row, trade_off=self.trade_off)


_PAPERS: dict[str, Any] = {
    "overlap": False,
    "align": False,
    "balance": False,
    "noise": 0.0,
}
# This paper gives no layers, so the network is chosen to suit the windows.
_MSSA_PAPER: dict[str, Any] = _PAPERS | {
    "view": "angle",
    "validation_share": 0.2,
    "test_share": 0.5,
    "optimizer": "sgd",
    "epochs": 20,
    "batch_size": 16,
    "learning_rate": 2e-3,
    "weight_decay": 5e-4,
    "decay": 0.2,
    "decay_after": 0.5,
    "dropout": 0.0,
}
_DA_CNN_PAPER: dict[str, Any] = _PAPERS | {
    "network": PAPER_NETWORK,
    "view": "time",
    "scale": "source",
    "validation_share": 0.3,
    "test_share": 0.3,
    "optimizer": "adam",
    "epochs": 30,
    "batch_size": 64,
    "learning_rate": 1e-3,
    "weight_decay": 0.0,
    "decay": 1.0,
    "dropout": 0.5,
}
