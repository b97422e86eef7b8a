"""Read a channel at chosen instants without aliasing.

Each call reads one window and a fixed margin, so a window is the same whether its file is
held in memory or streamed.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from jaxpump.signals.recording import Channel

# Filters roll off over the top fifth of their band, so they ring for about five output samples.
_ROLL_OFF = 0.2
_MARGIN_POINTS = 48
_OVERSAMPLING = 4
_ENVELOPE_MARGIN_SAMPLES = 384
_ON_SAMPLE = 1e-6  # Of a sample period: rounding in the instants.


def sample_at(channel: Channel, instants: np.ndarray, roll_off: float = _ROLL_OFF) -> np.ndarray:
    """Values at increasing, nearly even `instants` in seconds.

    A channel sampled faster than the instants is low-passed first; any other is interpolated
    linearly. The filter rolls off over the top `roll_off` of the band.
    """
    spacing = _spacing(instants)
    if channel.rate * spacing >= 1.01:
        start, values = _stretch(channel, instants, _MARGIN_POINTS * spacing)
        return _low_passed(values, start, len(values) / channel.rate, instants, roll_off)
    begin, end = float(instants[0]) * channel.rate, float(instants[-1]) * channel.rate
    first = max(int(begin + _ON_SAMPLE), 0)
    values = channel.samples[first : int(end) + 2].astype(np.float64)
    count = len(instants)
    if abs(begin - first) + abs(end - first - count + 1) < _ON_SAMPLE and len(values) >= count:
        return values[:count]
    return _interpolate(values, instants * channel.rate - first)


def envelope_at(channel: Channel, instants: np.ndarray, band: tuple[float, float]) -> np.ndarray:
    """Hilbert envelope of the `band` (Hz) of a channel, low-passed and read at `instants`."""
    margin = max(_MARGIN_POINTS * _spacing(instants), _ENVELOPE_MARGIN_SAMPLES / channel.rate)
    start, values = _stretch(channel, instants, margin)
    analytic = np.zeros(len(values), np.complex64)
    gain = _band_gain(len(values), channel.rate, band)
    np.multiply(fft.rfft(_without_level(values)), gain, out=analytic[: len(gain)])
    envelope = np.abs(fft.ifft(analytic, overwrite_x=True))
    return _low_passed(envelope, start, len(values) / channel.rate, instants)


@lru_cache(maxsize=8)
def _band_gain(length: int, rate: float, band: tuple[float, float]) -> np.ndarray:
    """Two inside the band, since the analytic signal has no negative frequencies."""
    hertz = np.arange(length // 2 + 1, dtype=np.float32) * (rate / length)
    low, high = band
    return (2 * np.clip(2 * hertz / low - 1.5, 0, 1) * (hertz <= high)).astype(np.complex64)


def _spacing(instants: np.ndarray) -> float:
    return float(instants[-1] - instants[0]) / max(len(instants) - 1, 1)


def _stretch(channel: Channel, instants: np.ndarray, margin: float) -> tuple[float, np.ndarray]:
    """Start time and samples around `instants`, mirrored where the recording ends."""
    first = math.floor((instants[0] - margin) * channel.rate)
    count = int((instants[-1] + margin) * channel.rate) + 1 - first
    last = first + fft.next_fast_len(count, real=True)
    values = channel.samples[max(first, 0) : last]
    if len(values) < last - first:
        missing = (max(-first, 0), max(last - len(channel.samples), 0))
        values = np.pad(values, missing, mode="reflect")
    return first / channel.rate, values


def _without_level(values: np.ndarray) -> np.ndarray:
    """`values` less the first of them, so that single precision loses nothing to an offset."""
    exact = np.subtract(values, values[0], dtype=np.promote_types(values.dtype, np.float32))
    return exact.astype(np.float32, copy=False)


def _low_passed(
    values: np.ndarray, start: float, span: float, instants: np.ndarray, roll_off: float = _ROLL_OFF
) -> np.ndarray:
    """Remove what `instants` cannot carry from `values`, which last `span` seconds."""
    nyquist_bin = span / (2 * _spacing(instants))
    spectrum = fft.rfft(_without_level(values), norm="forward")[: int(nyquist_bin) + 1]
    knee = math.ceil((1 - roll_off) * nyquist_bin)
    headroom = nyquist_bin - np.arange(knee, len(spectrum), dtype=np.float32)
    spectrum[knee:] *= np.sin(np.pi / (2 * roll_off * nyquist_bin) * headroom) ** 2
    # A finer grid keeps the error of the final linear interpolation small.
    points = fft.next_fast_len(2 * _OVERSAMPLING * len(spectrum), real=True)
    padded = np.zeros(points // 2 + 1, np.complex64)
    padded[: len(spectrum)] = spectrum
    smooth = fft.irfft(padded, points, norm="forward")
    return np.float64(values[0]) + _interpolate(smooth, (instants - start) * (points / span))


def _interpolate(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`np.interp` on the grid 0, 1, 2, ..., where no search is needed."""
    whole = positions.astype(np.intp)
    before = values.take(whole, mode="clip")
    step = values.take(whole + 1, mode="clip") - before
    return before + step * (positions - whole).astype(values.dtype, copy=False)
