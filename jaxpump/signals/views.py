"""Input views: each turns windows of one channel into what the network sees.

They are written against an array namespace `xp`, so that an export can trace them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from jaxpump.signals.resample import ROLL_OFF, SHARP_ROLL_OFF
from jaxpump.signals.spectra import Array, transforms, welch

POINTS_PER_REV = 720
ORDER_FRAME_REVS = 4
_ORDER_FRAME = ORDER_FRAME_REVS * POINTS_PER_REV
SPECTRUM_FRAME = 2048
SPECTRAL_POINTS = 256
# Pumps have seven pistons or more, and the ripple of their passing changes with every condition.
_AVERAGE_ORDERS = 6
_AVERAGE_POINTS = 48
# Slip and a nominal speed that is a little off move a line by about this share of its order.
_ORDER_BLUR = 0.03
_LOG_FLOOR = 1e-12


@dataclass(frozen=True)
class View:
    """One way to look at a signal.

    Attributes:
        description: What a window is, in a few words.
        compute: From the values at a window's instants, `[n, instants]`, to `[n, points]`.
        rescale: Removes level and gain from that result, where a window is scaled by itself.
        by_angle: The instants are even in shaft angle, not in time.
        spectral: A point means the same in every window, whenever the window starts.
        axis: From the rate and the instants in a window to each point's position, and its title.
        frame: Instants in each of the pieces that a window averages, or 0 for a waveform.
        band: If given, the values are the envelope of this band, in shares of the spec's rate.
        roll_off: Of the filter that brings a faster signal down to the instants.
    """

    description: str
    compute: Callable[[Any, Array], Array]
    rescale: Callable[[Any, Array], Array]
    by_angle: bool
    spectral: bool
    axis: Callable[[float, int], tuple[np.ndarray, str]]
    frame: int = 0
    band: tuple[float, float] | None = None
    roll_off: float = ROLL_OFF


def unchanged(xp: Any, values: Array) -> Array:
    """The values themselves."""
    return values


def synchronous_average(xp: Any, values: Array) -> Array:
    """The slow part of the mean revolution: how the pistons differ, given a pulse for phase."""
    turn = values.reshape(-1, values.shape[1] // POINTS_PER_REV, POINTS_PER_REV).mean(axis=1)
    orders = transforms(xp).rfft(turn)[:, : _AVERAGE_ORDERS + 1]
    return transforms(xp).irfft(orders, _AVERAGE_POINTS) * (_AVERAGE_POINTS / POINTS_PER_REV)


def envelope_orders(xp: Any, envelope: Array) -> Array:
    """Order spectrum of the envelope, up to order 64: the rhythm of impacts, as in bearings."""
    level = _or_one(xp, envelope.mean(axis=1, keepdims=True))
    power = _power(xp, envelope / level, _ORDER_FRAME)
    return xp.log1p(xp.sqrt(power[:, :SPECTRAL_POINTS] @ _order_blur()) / 10)


def ripple_orders(xp: Any, values: Array) -> Array:
    """Log order spectrum of the signal, up to order 64: a pump's ripple, whatever its phase."""
    return _log_magnitude(xp, _power(xp, values, _ORDER_FRAME)[:, 1 : SPECTRAL_POINTS + 1])


def log_spectrum(xp: Any, values: Array) -> Array:
    """Log spectrum in bands that widen with frequency: resonances, which ignore the speed."""
    bins = _log_magnitude(xp, _power(xp, values, SPECTRUM_FRAME)[:, 1:])
    return band_means(bins, _band_edges(bins.shape[1]))


def band_means(values: Array, edges: np.ndarray) -> Array:
    """The mean from each of `edges` up to the next, along the last axis."""
    widths = np.diff(edges)[:, None]
    places = np.arange(widths.max())
    members = values[..., edges[:-1, None] + np.minimum(places, widths - 1)]
    return (members * ((places < widths) / widths)).sum(axis=-1)


def _band_edges(bins: int) -> np.ndarray:
    bands = min(bins, SPECTRAL_POINTS)
    index = np.arange(bands + 1)
    return index + (bins - bands) * index**2 // bands**2


def _frequency_axis(rate: float, instants: int) -> tuple[np.ndarray, str]:
    frame = min(instants, SPECTRUM_FRAME)
    edges = _band_edges(frame // 2)
    return (edges[:-1] + edges[1:] + 1) / 2 * rate / frame, "Frequency [Hz]"


def _order_axis(first: int, rate: float, instants: int) -> tuple[np.ndarray, str]:
    return (first + np.arange(SPECTRAL_POINTS)) / ORDER_FRAME_REVS, "Shaft order"


def _angle_axis(points: int, rate: float, instants: int) -> tuple[np.ndarray, str]:
    return np.arange(points) * 360 / points, "Shaft angle [°]"


def _time_axis(rate: float, instants: int) -> tuple[np.ndarray, str]:
    return np.arange(instants) / rate, "Time [s]"


def _power(xp: Any, values: Array, frame: int) -> Array:
    """In double precision, since the values keep their unit and a square could overflow."""
    size = xp.abs(values).max(axis=1, keepdims=True) + 1e-30
    return welch(xp, values / size, frame).astype(float) * size.astype(float) ** 2


@cache
def _order_blur() -> np.ndarray:
    """Gaussian weights `[bins, bins]`, each column as wide as its order is high."""
    bins = np.arange(SPECTRAL_POINTS)
    weights = np.exp(-(((bins[:, None] - bins) / (_ORDER_BLUR * bins + 1e-6)) ** 2) / 2)
    return weights / weights.sum(axis=0)


def _log_magnitude(xp: Any, power: Array) -> Array:
    return xp.log(power + _or_one(xp, _LOG_FLOOR * power.mean(axis=1, keepdims=True))) / 2


def _to_unit_range(xp: Any, values: Array) -> Array:
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    return (2 * values - low - high) / _or_one(xp, high - low)


def _standardised(xp: Any, values: Array) -> Array:
    centred = values - values.mean(axis=1, keepdims=True)
    return centred / _or_one(xp, xp.sqrt((centred**2).mean(axis=1, keepdims=True)))


def _or_one(xp: Any, values: Array) -> Array:
    return xp.where(values == 0, 1, values)


VIEWS = {
    "order": View(
        "the order spectrum of the envelope",
        envelope_orders,
        unchanged,
        by_angle=True,
        spectral=True,
        axis=partial(_order_axis, 0),
        frame=_ORDER_FRAME,
        band=(0.02, 0.5),
    ),
    "spectrum": View(
        "the log spectrum",
        log_spectrum,
        _standardised,
        by_angle=False,
        spectral=True,
        axis=_frequency_axis,
        frame=SPECTRUM_FRAME,
        roll_off=SHARP_ROLL_OFF,
    ),
    "ripple": View(
        "the log order spectrum",
        ripple_orders,
        _standardised,
        by_angle=True,
        spectral=True,
        axis=partial(_order_axis, 1),
        frame=_ORDER_FRAME,
    ),
    "average": View(
        "the slow part of the mean revolution",
        synchronous_average,
        _standardised,
        by_angle=True,
        spectral=False,
        axis=partial(_angle_axis, _AVERAGE_POINTS),
        frame=_ORDER_FRAME,
    ),
    "angle": View(
        "one revolution",
        unchanged,
        _to_unit_range,
        by_angle=True,
        spectral=False,
        axis=partial(_angle_axis, POINTS_PER_REV),
    ),
    "time": View(
        "the signal itself",
        unchanged,
        _standardised,
        by_angle=False,
        spectral=False,
        axis=_time_axis,
    ),
}
