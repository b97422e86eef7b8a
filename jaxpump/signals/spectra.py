"""Spectra in an array namespace `xp`: NumPy for a prediction, or the one that an export traces."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import fft

Array = Any
"""An array of the namespace `xp`."""


def transforms(xp: Any) -> Any:
    """`xp.fft`, but SciPy's for NumPy: it is faster in single precision."""
    return fft if xp is np else xp.fft


def welch(xp: Any, x: Array, frame: int) -> Array:
    """The power of rows `[n, samples]`, averaged over half-overlapping Hann frames, `[n, bins]`.

    A row that is no longer than `frame` is one frame.
    """
    frames, half = x[:, None], frame // 2
    if x.shape[1] > frame:
        count = x.shape[1] // half
        halves = x[:, : count * half].reshape(-1, count, half)
        frames = xp.concatenate([halves[:, :-1], halves[:, 1:]], axis=2)
    centred = (frames - frames.mean(axis=2, keepdims=True)).astype(xp.float32)
    return squared(transforms(xp).rfft(centred * hann(frames.shape[2]))).mean(axis=1)


def power_of_two_below(count: int) -> int:
    """The largest that is at most `count`."""
    return 2 ** (count.bit_length() - 1)


def squared(spectrum: Array) -> Array:
    """The power of each complex value."""
    return spectrum.real**2 + spectrum.imag**2


@lru_cache
def hann(length: int) -> np.ndarray:
    """The taper, in float32. Callers share it, so they must not change it."""
    return np.hanning(length).astype(np.float32)
