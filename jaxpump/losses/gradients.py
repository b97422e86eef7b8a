"""Change the gradient that trains a network, and keep derivatives through that training exact."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import zero_from_primal
from jax.typing import ArrayLike


@jax.custom_jvp
def hold(x: Any) -> Any:
    """`x` itself, as a constant for the innermost derivative only.

    `jax.lax.stop_gradient` hides `x` from every derivative. One that is taken through training
    then misses how `x` moves with the parameters, and is wrong.
    """
    return x


@partial(hold.defjvp, symbolic_zeros=True)
def _hold_jvp(primals: tuple[Any], _tangents: tuple[Any]) -> tuple[Any, Any]:
    # The value is returned bare, not held again, so an outer derivative sees the identity.
    [x] = primals
    return x, zero_from_primal(x, symbolic_zeros=True)


def reverse_gradient(x: ArrayLike, scale: ArrayLike = 1.0) -> jax.Array:
    """`x` itself, with its innermost derivative multiplied by `-scale` (Ganin et al., 2016)."""
    held = hold(jnp.asarray(x))
    return held - scale * (x - held)
