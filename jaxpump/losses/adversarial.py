"""The critic's loss in domain-adversarial training."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def domain_cross_entropy(source_logits: ArrayLike, target_logits: ArrayLike) -> jax.Array:
    """A critic's cross-entropy, with both domains counting equally; `log(2)` if it only guesses.

    Args:
        source_logits: Its log-odds that each source row is from the source, in any shape.
        target_logits: Its log-odds that each target row is from the source.
    """
    on_source = jax.nn.softplus(-jnp.asarray(source_logits)).mean()
    return (on_source + jax.nn.softplus(target_logits).mean()) / 2
