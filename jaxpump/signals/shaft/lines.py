"""The shaft speed that the lines of one spectrum point to, if they leave little doubt."""

from typing import NamedTuple

import numpy as np
import scipy.fft

SEARCH = 0.11  # Largest departure from the nominal speed.
HARMONICS = np.arange(1, 13)
PISTONS = np.arange(7, 13)  # With fewer, ripple would sit where bearing faults do.
TOP_ORDER = 40


class _Peaks(NamedTuple):
    """Spectral peaks, in orders of the nominal speed, with a strength from 0 to 1."""

    orders: np.ndarray
    strength: np.ndarray
    power: np.ndarray
    resolution: float

    def at(self, orders: np.ndarray, slack: float = 0.001) -> tuple[np.ndarray, np.ndarray]:
        """Index of the line nearest each order, and its strength if it is near enough."""
        index = np.searchsorted((self.orders[1:] + self.orders[:-1]) / 2, orders)
        near = abs(self.orders[index] - orders) < 0.15 * self.resolution + slack * orders
        return index, near * self.strength[index]


def speed_ratio(samples: np.ndarray, rate: float, nominal_hz: float) -> float:
    """Return the true over the nominal speed during `samples`, or NaN on weak evidence."""
    signal = np.asarray(samples, np.float32)
    if not 0 < np.ptp(signal) < np.inf:
        return np.nan
    spectrum = scipy.fft.rfft(signal - signal.mean())
    resolution = rate / len(signal) / nominal_hz
    # A Hann window, applied to the spectrum. Entry 0 stays the mean's bin.
    spectrum[1:-1] -= (spectrum[:-2] + spectrum[2:]) / 2
    power = abs(spectrum) ** 2
    power[: round(0.5 / resolution)] = 0  # Drift of the level.
    lines = _find_lines(power, resolution, nominal_hz)
    if len(lines.orders) < 2:
        return np.nan
    ratio = _from_shaft_harmonics(lines)
    ripple = _ripple_order(lines, power)
    if np.isnan(ripple):
        return ratio
    if np.isnan(ratio):
        return ripple / _piston_count(lines, ripple)
    # Ripple is the sharper measure, once the shaft's own lines have told its order.
    sharper = ripple / round(ripple / ratio)
    return sharper if abs(sharper - ratio) < 0.02 else ratio


def _find_lines(power: np.ndarray, resolution: float, nominal_hz: float) -> _Peaks:
    """List the peaks that stand out from their surroundings; erase mains hum from `power`."""
    low = power[: round(TOP_ORDER / resolution)].astype(float)
    level = 10 * np.log10(low + 1e-10 * float(power.max()) + 1e-300)
    peaks = 1 + np.flatnonzero((level[1:-1] > level[:-2]) & (level[1:-1] >= level[2:]))
    reach = max(8, round(0.4 / resolution))
    first = round(0.5 / resolution)
    around = np.clip(peaks[:, None] + np.arange(-reach, reach + 1), first, len(level) - 1)
    # One bin of noise in 250 is 9 dB above the median.
    strength = np.minimum((level[peaks] - np.sort(level[around])[:, reach] - 9) / 6, 1)
    peaks, strength = peaks[strength > 0], strength[strength > 0]
    before, top, after = (np.sqrt(low[peaks + shift]) for shift in (-1, 0, 1))
    orders = (peaks + 2 * (after - before) / (before + 2 * top + after)) * resolution

    hum = np.zeros(len(peaks), bool)
    for mains in (50 / nominal_hz, 60 / nominal_hz):
        multiple = np.rint(orders / mains)
        family = abs(orders - multiple * mains) < 0.002 * orders + 0.1 * resolution
        if (family & (multiple <= 2)).any():
            hum |= family
    power[np.clip(peaks[hum, None] + np.arange(-3, 4), 0, len(power) - 1)] = 0
    return _Peaks(orders[~hum], strength[~hum], low[peaks[~hum]], resolution)


def _from_shaft_harmonics(lines: _Peaks) -> float:
    """Fit a comb to the lines, trusting it only with a tooth where no bearing fault has one."""
    ratios = np.arange(1 - SEARCH, 1 + SEARCH, 0.0005)
    index, hits = lines.at(ratios[:, None] * HARMONICS)
    scores = hits @ HARMONICS**-0.5 * hits[:, :2].max(axis=1)
    best = scores.argmax()
    rival = scores[abs(ratios - ratios[best]) > max(0.01, lines.resolution)].max(initial=0)
    index, hits = index[best], hits[best]
    # A fault's sidebands can mimic any one tooth but the first, so it takes two to stand in for it.
    anchored = hits[0] > 0.5 or hits[1:3].min() > 0.5
    # High teeth are wide enough to meet lines by chance, so they are not enough.
    supported = hits.sum() >= 2.5 and hits[:6].sum() >= 1.5
    if not anchored or not supported or scores[best] < 1.5 * rival:
        return np.nan
    return float(np.average(lines.orders[index] / HARMONICS, weights=hits * HARMONICS))


def _ripple_order(lines: _Peaks, power: np.ndarray) -> float:
    """The order of piston-pass ripple, whose harmonics hold half of the power, or NaN.

    Bearing faults do not pass for ripple: their power lies in resonances, or begins lower down.
    """
    inside = (lines.orders > PISTONS[0] * (1 - SEARCH)) & (
        lines.orders < PISTONS[-1] * (1 + SEARCH)
    )
    if not inside.any():
        return np.nan
    strongest = np.argmax(lines.power * inside)
    order = lines.orders[strongest]
    index, hits = lines.at(order * np.array([1 / 2, 1 / 3, 1 / 4, 2, 3]), slack=0.004)
    lower = (hits * lines.power[index])[:3].max() > 0.05 * lines.power[strongest]
    centres = order / lines.resolution * np.arange(1, 9)
    held = sum(power[int(0.99 * centre - 2) : int(1.01 * centre + 3)].sum() for centre in centres)
    if lower or hits[3:].max() < 0.5 or held < power.sum() / 2:
        return np.nan
    # A wandering speed splits the line: its peak is where the speed dwelt, its centroid the mean.
    bins = np.arange(int(0.975 * centres[0] - 1), min(int(1.025 * centres[0] + 3), len(power)))
    return float(np.average(bins, weights=power[bins]) * lines.resolution)


def _piston_count(lines: _Peaks, ripple: float) -> float:
    """How many periods of the ripple make a revolution, or NaN if two counts are plausible."""
    errors = abs(ripple / PISTONS - 1)
    # Unequal pistons put lines at whole orders on both sides of the ripple.
    sides = ripple * (1 + np.array([-4, -3, -2, -1, 1, 2, 3, 4]) / PISTONS[:, None])
    support = lines.at(sides)[1].sum(axis=1) * (errors < SEARCH)
    if support.max() > np.sort(support)[-2] + 2:
        return float(PISTONS[support.argmax()])
    # Otherwise the nominal speed has to tell, and most pumps have an odd count.
    plausible = errors < np.where(PISTONS % 2, 0.055, 0.015)
    return float(PISTONS[plausible][0]) if plausible.sum() == 1 else np.nan
