"""What a discriminant or a health indicator reads of a window, in the array namespace `xp`."""

from typing import Any, NamedTuple

import numpy as np

from jaxpump.signals.fused import PISTON_ORDERS
from jaxpump.signals.spectra import Array, power_of_two_below, welch

# A covariance over more points than this would be mostly noise.
_MOST_POINTS = 256


class Feature(NamedTuple):
    """A stretch of a window, perhaps transformed.

    Attributes:
        name: What reports call it.
        start: Its first point in the window.
        stop: The point after its last.
        transform: `mean`; `spectrum`, which gives the mean and then the log power; `pistons`, for
            that part of the fused view; or empty, to take the points as they are.
        baseline: For `pistons`, the healthy ripple as a plane in log speed and log pressure.
    """

    name: str
    start: int
    stop: int
    transform: str = ""
    baseline: np.ndarray | None = None

    def __call__(self, xp: Any, windows: Array) -> Array:
        """`[n, points, channels]`, with at most a few hundred points."""
        x = windows[:, self.start : self.stop]
        if self.transform == "mean":
            return x.mean(axis=1, keepdims=True)
        if self.transform == "spectrum":
            return _mean_and_spectrum(xp, x)
        if self.transform == "pistons":
            return _excess_ripple(xp, x, self.baseline)
        _, points, channels = x.shape
        step = -(-points // _MOST_POINTS)
        if step == 1:
            return x
        groups = points // step
        return x[:, : groups * step].reshape(-1, groups, step, channels).mean(axis=2)


def _mean_and_spectrum(xp: Any, x: Array) -> Array:
    _, points, channels = x.shape
    frame = min(power_of_two_below(points // 2), _MOST_POINTS)
    rows = xp.transpose(x, (0, 2, 1)).reshape(-1, points)
    power = xp.log(welch(xp, rows, frame)[:, 1:] + 1e-12).reshape(-1, channels, frame // 2)
    return xp.concatenate([x.mean(axis=1, keepdims=True), xp.transpose(power, (0, 2, 1))], 1)


def _excess_ripple(xp: Any, x: Array, plane: Any) -> Array:
    """How far each order lies from the healthy pump's. A fault on another piston only turns it."""
    level, by_speed, by_pressure = plane
    ripple, log_speed, log_pressure = x[:, :-2], x[:, -2:-1], x[:, -1:]
    excess = ripple - level - log_speed * by_speed - log_pressure * by_pressure
    cosines, sines = excess[:, :PISTON_ORDERS], excess[:, PISTON_ORDERS:]
    return xp.log(cosines**2 + sines**2 + 1e-20) / 2
