"""Control over which operations XLA merges into one loop."""

from collections.abc import Callable
from functools import wraps

import jax
from jax.experimental.xla_metadata import set_xla_metadata


def unfused(function: Callable[..., jax.Array]) -> Callable[..., jax.Array]:
    """Compile `function`, and its derivatives, apart from the operations around it.

    XLA's CPU backend merges padding and slicing into the arithmetic that follows, and the branches
    that result keep the loop from being vectorised, at up to forty times the cost. It drops
    `optimization_barrier` before merging, but respects a call that it may not inline.
    """

    @wraps(function)
    def body(*arrays: jax.Array) -> jax.Array:
        # The mark on the call would otherwise reach the calls inside it.
        with set_xla_metadata(inlineable="true"):
            return function(*arrays)

    return set_xla_metadata(inlineable="false")(jax.jit(body))
