"""Interpolate over shaft speed by ordinary kriging."""

from typing import Any

import numpy as np

from jaxpump.signals.spectra import Array

SAME_SPEED = 1.05
"""Speeds within this factor are one set point."""
# Of the variogram over speed: smoother than a random walk, and rougher than a line.
_EXPONENT = 1.5


def kriging(xp: Any, known: np.ndarray, rpm: Array, nugget: float) -> tuple[Array, Array]:
    """The weights `[n, k]` of values at the `known` speeds, and the relative variance `[n]`.

    Args:
        xp: The array namespace.
        known: In rpm, `[k]`. Zero stands for an unknown speed, and equal speeds count alike.
        rpm: Those to predict at, `[n]`.
        nugget: The part of the variogram that no nearness in speed removes.
    """

    def variogram(xp: Any, rpm: Array) -> Array:
        # A line moves in step with the speed, and not with its logarithm.
        apart = xp.abs(rpm[:, None] - known) / float(known.mean() + 1)
        return xp.exp(_EXPONENT * xp.log(apart + 1e-12)) + nugget

    system = np.pad(variogram(np, known) * (1 - np.eye(len(known))), (0, 1), constant_values=1)
    system[-1, -1] = 0
    distances = variogram(xp, rpm)
    given = xp.concatenate([distances, xp.zeros_like(distances[:, :1]) + 1], axis=1)
    solution = given @ np.linalg.inv(system).astype(np.float32)
    return solution[:, :-1], (solution * given).sum(axis=1)
