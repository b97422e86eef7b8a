"""The trained member: an extractor, its heads and their vote."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from jaxpump.diagnosis.lda import softmax
from jaxpump.models import Network
from jaxpump.models.convolution.tiles import convolve_by_tiles
from jaxpump.models.forward import extract, head_logits
from jaxpump.signals.spectra import Array

_LEAST_PROBABILITY = 1e-30
# One small, fixed batch compiles once, and keeps the activations of long windows small.
_BATCH = 16


class Scaling(NamedTuple):
    """The network's preprocessing: `clip((window - centre) / scale, -limit, limit)`.

    Attributes:
        centres: `[domains, points or 1, channels]`.
        scale: `[points or 1, channels]`.
        limit: Largest magnitude that the network sees.
        points: The indices of those that it reads of a window; by default all.
    """

    centres: np.ndarray
    scale: np.ndarray
    limit: np.ndarray
    points: np.ndarray | None = None

    def apply(self, windows: Array, domain: int = -1, xp: Any = np) -> Array:
        """Scale windows that were measured in `domain`, by default the last."""
        if self.points is not None:
            windows = windows[:, self.points]
        return xp.clip((windows - self.centres[domain]) / self.scale, -self.limit, self.limit)


class TrainedNetwork(NamedTuple):
    """A network with its preprocessing.

    Attributes:
        scaling: Centre and scale of each point.
        extractor: The built-in layers, which run without JAX, or the user's Linen module.
        params: Those of the `extractor`, the `heads` and any `branches` before them.
        statistics: The extractor's other collections, such as `batch_stats`.
        head_weights: Each head's weight in the network's vote.
    """

    scaling: Scaling
    extractor: Any
    params: dict[str, Any]
    statistics: dict[str, Any]
    head_weights: np.ndarray

    @property
    def name(self) -> str:
        """What reports call it."""
        return "network"

    def features(self, xp: Any, windows: Array, domain: int) -> Array:
        """The extractor's output `[n, features]`."""
        x = self.scaling.apply(windows, domain, xp)
        if xp is not np:
            return self._extract(xp, x)
        batches = np.split(np.pad(x, ((0, -len(x) % _BATCH), (0, 0), (0, 0))), -(-len(x) // _BATCH))
        return np.concatenate([self._extract(np, batch) for batch in batches])[: len(x)]

    def logits(self, xp: Any, windows: Array, domain: int) -> Array:
        """This member's vote, `[n, classes]`."""
        features = self.features(xp, windows, domain)
        each = softmax(
            xp, head_logits(xp, self.params["heads"], features, self.params.get("branches"))
        )
        return log_probs(xp, (each * self.head_weights[:, None]).sum(axis=1))

    def _extract(self, xp: Any, x: Array) -> Array:
        params = self.params["extractor"]
        if not isinstance(self.extractor, Network):
            return np.asarray(_own_extractor()(self.extractor, params, self.statistics, x))
        # An export has its own operator for a convolution.
        convolve = getattr(xp, "convolve_blocks", convolve_by_tiles)
        return extract(xp, self.extractor, {"params": params, **self.statistics}, x, convolve)


def log_probs(xp: Any, probs: Array) -> Array:
    """A network's probabilities as its logits."""
    return xp.log(xp.maximum(probs, _LEAST_PROBABILITY))


@cache
def _own_extractor() -> Any:
    import jax

    from jaxpump import train

    # Accelerators round float32 products by default, and a diagnosis must not depend on them.
    return jax.jit(jax.default_matmul_precision("highest")(train.extract), static_argnums=0)
