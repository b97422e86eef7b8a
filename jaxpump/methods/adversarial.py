"""A critic that tells the domains apart, and that the extractor learns to fool."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxpump.losses import domain_cross_entropy, hold, reverse_gradient
from jaxpump.methods.method import Outputs

# It compiles far quicker than the truncated normal that Linen takes by default.
_UNIFORM = nn.initializers.lecun_uniform()


class DomainCritic(nn.Module):
    """A term that trains a critic, and passes the extractor its gradient times minus lambda.

    Attributes:
        widths: Of the critic's hidden layers.
        conditional: The critic reads the outer product of the features and the predicted
            probabilities, which are held constant, as in CDAN.
    """

    widths: tuple[int, ...] = (64, 64)
    conditional: bool = False

    @nn.compact
    def __call__(self, outputs: Outputs) -> jax.Array:
        x = jnp.concatenate([outputs.source_features, outputs.target_features], axis=1)
        x = reverse_gradient(x, outputs.trade_off)
        if self.conditional:
            logits = jnp.concatenate([outputs.source_logits, outputs.target_logits], axis=1)
            probs = hold(jax.nn.softmax(logits))
            x = (probs[..., None] * x[..., None, :]).reshape(*x.shape[:2], -1)
        for width in self.widths:
            x = nn.relu(nn.Dense(width, kernel_init=_UNIFORM)(x))
        odds, sources = nn.Dense(1, kernel_init=_UNIFORM)(x), outputs.source_features.shape[1]
        return domain_cross_entropy(odds[:, :sources], odds[:, sources:])
