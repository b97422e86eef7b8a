"""Which health indicators each kind of window has, and what is assumed of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxpump.diagnosis.features import Feature
from jaxpump.diagnosis.health import Indicator
from jaxpump.models.fixed_points import SHORTEST_WAVEFORM, has_fixed_points
from jaxpump.signals import FUSED, WindowSpec
from jaxpump.signals.fused import LOW_ORDERS

# A machine's log power differs by about this much from day to day, which one sitting cannot show.
_POWER_SPREAD = 0.25
# Likewise a slow sensor, as a share of its level, where only seconds of it were seen.
_LEVEL_SPREAD = 0.02
# Least limits in standard deviations: for a size, a drifting level, and the top of many lines.
_SIZE_LIMIT, _LEVEL_LIMIT, _LINE_LIMIT = 3, 5, 8
# The same for the fused spectra's mean score, and the RMS of a few scores or of a whole view's.
_FUSED_LIMIT, _RMS_LIMIT, _SPECTRUM_LIMIT = 0.72, 1.5, 1.2


class IndicatorPrior(NamedTuple):
    """An indicator with what is assumed of it.

    Attributes:
        indicator: What it reads.
        sensors: Which channels it is measured on.
        least_limit: Its limit where held-out data ask for no more.
        spread: A standard deviation that is added to what the windows show.
        relative_spread: Another, as a share of the value.
        borrows_from: For a single amplitude, of which a few speeds tell too little: the spectrum
            whose mean change with the condition it is allowed too.
    """

    indicator: Indicator
    sensors: np.ndarray | bool
    least_limit: float
    spread: float = 0.0
    relative_spread: float = 1e-3
    borrows_from: str = ""


def choose_indicators(
    spec: WindowSpec | None, groups: Sequence[np.ndarray]
) -> list[IndicatorPrior]:
    """For windows that `spec` made, or that came as arrays. `groups` has each condition's."""
    if spec and spec.view == FUSED:
        return _fused(spec)
    points = groups[0].shape[1]

    def whole(name: str, transform: str = "") -> Indicator:
        return Indicator(name, [Feature(name, 0, points, transform)], "rms")

    if spec and spec.spectral:
        return [IndicatorPrior(whole(spec.view), True, _SPECTRUM_LIMIT)]
    priors = []
    if spec is None or spec.scale == "source":
        priors.append(IndicatorPrior(whole("level", "mean"), True, _LEVEL_LIMIT))
    if points == 1:
        return priors
    if points < SHORTEST_WAVEFORM and priors:
        return [*priors, IndicatorPrior(whole("course"), True, _LEVEL_LIMIT)]
    if has_fixed_points([(windows, np.zeros(len(windows))) for windows in groups]):
        return [*priors, IndicatorPrior(whole("course"), True, _RMS_LIMIT)]
    return [*priors, IndicatorPrior(whole("spectrum", "spectrum"), True, _RMS_LIMIT, _POWER_SPREAD)]


def _fused(spec: WindowSpec) -> list[IndicatorPrior]:
    parts = {
        part.name: Feature(part.name, part.points.start, part.points.stop) for part in spec.parts
    }

    def prior(name: str, features: Sequence[Feature], norm: str, limit: float) -> IndicatorPrior:
        return IndicatorPrior(
            Indicator(name, features, norm), spec.has_waveform, limit, _POWER_SPREAD
        )

    rms = parts["impulses"]._replace(start=parts["impulses"].stop - 1)
    spectra = ["spectrum level", "spectrum shape", "fine spectrum", "spectral lines"]
    level = Indicator("level", [parts["sensor level"]], "rms")
    priors = [
        # An amplitude's logarithm is half that of the power.
        prior("RMS", [rms], "rms", _SIZE_LIMIT)._replace(
            spread=_POWER_SPREAD / 2, borrows_from="line"
        ),
        # Unlike their RMS, the scores' mean is not ruled by a few lines that the speed has moved.
        prior("spectrum", [parts[name] for name in spectra], "mean", _FUSED_LIMIT),
        prior("envelope", [parts["envelope"]], "rise", _LINE_LIMIT),
        prior("line", [parts["orders"]], "rise", _LINE_LIMIT),
        IndicatorPrior(level, spec.has_level, _LEVEL_LIMIT, relative_spread=_LEVEL_SPREAD),
    ]
    for order in range(1, LOW_ORDERS + 1) if spec.shaft else []:
        point = parts["low orders"].start + order - 1
        amplitude = Feature(f"order {order}", point, point + 1)
        priors.append(
            prior(amplitude.name, [amplitude], "rise", _SIZE_LIMIT)._replace(borrows_from="line")
        )
    if pistons := parts.get("pistons"):
        # Its last two points are the speed and the pressure.
        ripple = Indicator("piston ripple", [pistons._replace(stop=pistons.stop - 2)], "rms")
        priors.append(IndicatorPrior(ripple, spec.has_waveform, _RMS_LIMIT))
    return priors
