"""A few numbers for each window that no view may hide: its size, and how like noise it is."""

from typing import Any

from jaxpump.signals.spectra import Array, welch

LEVELS = ("level", "fluctuation", "pitch", "structure")
"""In `signal_levels`' order: RMS with and without the mean, mean frequency, and unevenness."""
MOST_SAMPLES = 8192
_FRAME = 256
_TINY = 1e-30


def signal_levels(xp: Any, x: Array) -> Array:
    """The logarithms of `LEVELS`, `[n, 4]`, from the start of windows `[n, samples]`.

    The last two are zero for windows too short for a spectrum.
    """
    x = x[:, :MOST_SAMPLES]
    mean = x.mean(axis=1, keepdims=True)
    x = x - mean
    variance = (x * x).mean(axis=1)
    square = variance + mean[:, 0] ** 2
    # A steady process value fluctuates by its last digit or not at all, which is no news.
    variance = variance + 1e-8 * square + _TINY
    pitch = structure = xp.zeros_like(variance)
    if x.shape[1] >= 2 * _FRAME:
        x = (x / xp.sqrt(variance)[:, None]).astype(xp.float32)
        power = welch(xp, x, _FRAME)[:, 1:] + 1e-8
        power = power / power.mean(axis=1, keepdims=True)
        pitch = xp.log((power * xp.arange(1, _FRAME // 2 + 1)).mean(axis=1))
        # Minus the log of the spectral flatness: near zero for white noise, large for a hum.
        structure = xp.log(0.02 - xp.log(power).mean(axis=1))
    levels = [xp.log(square + _TINY) / 2, xp.log(variance) / 2, pitch, structure]
    return xp.stack([level.astype(xp.float32) for level in levels], axis=1)
