"""Read a channel at chosen instants without aliasing.

Each call reads one window and a fixed margin, so a window is the same whether its file is
held in memory or streamed.
"""

import numpy as np
from scipy import fft

from jaxpump.signals.recording import Channel

# Filters roll off over the top fifth of their band, so they ring for about five output samples.
_ROLL_OFF = 0.2
_MARGIN_POINTS = 48
_OVERSAMPLING = 4
_ENVELOPE_MARGIN_SAMPLES = 384


def sample_at(channel: Channel, instants: np.ndarray) -> np.ndarray:
    """Values at increasing, nearly even `instants` in seconds.

    A channel sampled faster than the instants is low-passed first; any other is interpolated
    linearly.
    """
    spacing = _spacing(instants)
    if channel.rate * spacing < 1.01:
        first = max(int(instants[0] * channel.rate), 0)
        values = channel.samples[first : int(instants[-1] * channel.rate) + 2]
        return np.interp(instants * channel.rate - first, np.arange(len(values)), values)
    start, values = _stretch(channel, instants, _MARGIN_POINTS * spacing)
    return _low_passed(values, start, len(values) / channel.rate, instants)


def envelope_at(channel: Channel, instants: np.ndarray, band: tuple[float, float]) -> np.ndarray:
    """Hilbert envelope of the `band` (Hz) of a channel, low-passed and read at `instants`."""
    margin = max(_MARGIN_POINTS * _spacing(instants), _ENVELOPE_MARGIN_SAMPLES / channel.rate)
    start, values = _stretch(channel, instants, margin)
    spectrum = fft.rfft((values - values.mean()).astype(np.float32))
    hertz = np.arange(len(spectrum), dtype=np.float32) * (channel.rate / len(values))
    low, high = band
    spectrum *= np.clip(2 * hertz / low - 1.5, 0, 1) * (hertz <= high)
    envelope = 2 * np.abs(fft.ifft(spectrum, len(values)))
    return _low_passed(envelope, start, len(values) / channel.rate, instants)


def _spacing(instants: np.ndarray) -> float:
    return float(instants[-1] - instants[0]) / max(len(instants) - 1, 1)


def _stretch(channel: Channel, instants: np.ndarray, margin: float) -> tuple[float, np.ndarray]:
    """Start time and samples around `instants`, mirrored where the recording ends."""
    first = int(np.floor((instants[0] - margin) * channel.rate))
    count = int((instants[-1] + margin) * channel.rate) + 1 - first
    last = first + fft.next_fast_len(count, real=True)
    values = channel.samples[max(first, 0) : last].astype(np.float64)
    missing = (max(-first, 0), max(last - len(channel.samples), 0))
    if any(missing):
        values = np.pad(values, missing, mode="reflect")
    return first / channel.rate, values


def _low_passed(values: np.ndarray, start: float, span: float, instants: np.ndarray) -> np.ndarray:
    """Remove what `instants` cannot carry from `values`, which last `span` seconds."""
    level = values.mean()
    nyquist_bin = span / (2 * _spacing(instants))
    spectrum = fft.rfft((values - level).astype(np.float32), norm="forward")
    spectrum = spectrum[: int(nyquist_bin) + 1]
    headroom = np.clip((1 - np.arange(len(spectrum)) / nyquist_bin) / _ROLL_OFF, 0, 1)
    spectrum *= np.sin(np.pi / 2 * headroom) ** 2
    # A finer grid keeps the error of the final linear interpolation small.
    points = fft.next_fast_len(2 * _OVERSAMPLING * len(spectrum), real=True)
    smooth = fft.irfft(spectrum, points, norm="forward")
    return level + np.interp((instants - start) * (points / span), np.arange(points), smooth)
