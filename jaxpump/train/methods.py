"""The methods, as rows of one table."""

from collections.abc import Callable
from dataclasses import dataclass

import jax

from jaxpump.losses import lmmd, mk_mmd, mmd

Discrepancy = Callable[..., jax.Array]
"""Called as `(source, target, source_probs, target_probs, **settings)`; returns a scalar."""


@dataclass(frozen=True)
class Method:
    """What sets one method apart from the others.

    Attributes:
        discrepancy: Distance between a source's features and the target's; `None` never adapts.
        merge_sources: Treat all sources as one, with one head.
        ramp: Raise the discrepancy's weight from zero along the sigmoid ramp.
        trade_off: The discrepancy's full weight, lambda.
    """

    discrepancy: Discrepancy | None
    merge_sources: bool = False
    ramp: bool = True
    trade_off: float = 1.0


def _class_blind(distance: Discrepancy) -> Discrepancy:
    def discrepancy(
        source: jax.Array, target: jax.Array, *_probs: jax.Array, **settings: jax.Array
    ) -> jax.Array:
        return distance(source, target, **settings)

    return discrepancy


METHODS = {
    "mssa": Method(lmmd),
    "dan": Method(lmmd, merge_sources=True),
    "da-cnn": Method(_class_blind(mk_mmd), merge_sources=True, ramp=False, trade_off=0.5),
    "sk-mmd": Method(_class_blind(mmd), merge_sources=True, ramp=False, trade_off=0.5),
    "source-only": Method(None, trade_off=0.0),
}
