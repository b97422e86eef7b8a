"""The ripple that this pump has when healthy, at any speed and pressure.

No two pistons are equal, and their differences shake the pressure more than a slipper's scratch
does. So they are measured: each piston's departures are fitted to the healthy recordings through
the simulator's signatures, which carries them to other conditions. What the fit leaves unexplained
is remembered near the condition where it was seen, and counts as uncertainty elsewhere.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from jaxpump.pump.fault_model.signatures import Array, Signatures
from jaxpump.pump.ripple import Ripple

# The first signature is the ripple of equal pistons. The others are ways in which one can differ.
DEPARTURES = ("leakage", "dead volume", "timing", "timing squared")
LEAST_MISFIT = 0.03
# Over these changes of log speed, pressure and fluidity, an unexplained part stays much the same.
_LENGTH_SCALES = np.array([0.15, 0.5, 1.0])
_UNREPEATABLE = 0.02  # Share of that part's variance that is new in each recording.
_VISCOSITY_SPREAD = 0.2  # Relative error of a viscosity that is taken as known.
_SLIPPER_SHARE = 0.63  # Of a piston's leakage, with equal films.
_SLIPPER_SPREAD = 0.6  # Relative error of that share: the ripple does not show which film leaks.


class Pistons(NamedTuple):
    """How the pistons differ, in units of the `DEPARTURES`' signatures.

    Attributes:
        mean: Each departure of each piston, `[departures * pistons]`.
        covariance: Its uncertainty, `[departures * pistons, departures * pistons]`.
        spread: Root mean square of each departure, `[departures]`.
        misfit: What they leave unexplained, over the ripple's usual size, `[orders]`.
    """

    mean: np.ndarray
    covariance: np.ndarray
    spread: np.ndarray
    misfit: np.ndarray


class Expected(NamedTuple):
    """A healthy ripple at one condition, in MPa or MPa^2.

    Attributes:
        orders: Its complex orders, `[orders]`.
        variance: Their independent errors, `[orders]`.
        usual: The size that each order usually has, `[orders]`.
        nuisance: Standard deviations of errors that move all orders together, `[errors, orders]`.
    """

    orders: Array
    variance: Array
    usual: Array
    nuisance: Array


class Baseline(NamedTuple):
    """The healthy pump.

    Attributes:
        signatures: The ripple of equal pistons, then the `DEPARTURES`.
        pistons: The fitted departures.
        conditions: The rpm and MPa of each healthy recording, `[recordings, 2]`.
        residuals: What the fit left of each, over the usual size, `[recordings, orders]`.
        noise: Their variances, `[recordings, orders]`.
        gain_spread: Standard deviation of the outlet's log impedance at the orders of a leak.
        fluidities: The oil's in each recording, `[recordings]`, or in all.
    """

    signatures: Signatures
    pistons: Pistons
    conditions: np.ndarray
    residuals: np.ndarray
    noise: np.ndarray
    gain_spread: float
    fluidities: np.ndarray | float = 1.0

    def at(self, xp: ModuleType, ripple: Ripple) -> Expected:
        """What `ripple` should be, with the residuals interpolated by a Gaussian process."""
        fitted = Causes(xp, self.signatures, ripple).explained(self.pistons)
        fluidities = np.broadcast_to(self.fluidities, len(self.conditions))
        places = np.log(np.column_stack([self.conditions, fluidities])) / _LENGTH_SCALES
        here = xp.log(xp.asarray([ripple.rpm, ripple.pressure, ripple.fluidity])) / _LENGTH_SCALES
        near = xp.exp(-xp.sum((places - here) ** 2, axis=-1) / 2)
        between = np.exp(-np.sum((places[:, None] - places) ** 2, axis=-1) / 2)
        own = _UNREPEATABLE + (self.noise / self.pistons.misfit**2).T
        weights = np.linalg.inv(between + own[..., None] * np.eye(len(places))) @ near
        return fitted._replace(
            orders=fitted.orders + fitted.usual * xp.sum(weights * self.residuals.T, axis=1),
            variance=fitted.variance * (1 + _UNREPEATABLE - weights @ near)
            + (LEAST_MISFIT * fitted.usual) ** 2,
        )


class Causes:
    """The healthy `signatures` at the speed, pressure and fluidity of one ripple.

    Attributes:
        equal: The ripple of equal pistons, `[orders]`.
        design: What each departure of each piston adds to it, `[departures * pistons, orders]`.
    """

    def __init__(self, xp: ModuleType, signatures: Signatures, ripple: Ripple) -> None:
        _, waves = signatures.at(xp, ripple.rpm, ripple.pressure, xp.zeros(1))
        leakage, *others = waves[1:] * signatures.shifts()
        # Films leak in proportion to the fluidity, and a departure of 1 doubles a piston's leakage.
        self.equal = waves[0, 0] + (ripple.fluidity - 1) * leakage.sum(axis=0)
        self.design = xp.vstack([ripple.fluidity * leakage, *others])
        self._xp, self._signatures, self._ripple = xp, signatures, ripple

    def usual_size(self, spread: np.ndarray) -> Array:
        """Each order's expected size, for pistons that differ by `spread`."""
        xp, pistons = self._xp, self._signatures.pistons
        equal = xp.abs(self.equal) ** 2
        unequal = np.repeat(spread**2, pistons) @ xp.abs(self.design) ** 2
        # A harmonic that all but cancels is no more certain than its neighbours.
        floor = xp.where(self._signatures.orders % pistons == 0, equal.mean(), 0)
        return xp.sqrt(equal + unequal + floor)

    def explained(self, pistons: Pistons) -> Expected:
        """The ripple that the fitted pistons account for."""
        xp, count, design = self._xp, self._signatures.pistons, self.design
        usual = self.usual_size(pistons.spread)
        fit_variance = (design.conj() * (pistons.covariance @ design)).sum(axis=0).real
        leaks, leakage = pistons.mean[:count], design[:count]
        held_back = self._held_back(np.maximum(1 + leaks, 0))
        by_viscosity = _VISCOSITY_SPREAD * (leaks - held_back) @ leakage
        return Expected(
            orders=self.equal + pistons.mean @ design - held_back @ leakage,
            variance=fit_variance + (pistons.misfit * usual) ** 2,
            usual=usual,
            nuisance=xp.vstack([by_viscosity, _SLIPPER_SPREAD * held_back[:, None] * leakage]),
        )

    def _held_back(self, leaks: np.ndarray) -> Array:
        """How much less than in proportion to the fluidity each piston leaks, `[pistons]`.

        A slipper is fed through a capillary, whose inertial loss thinner oil does not lessen.
        """
        xp, ripple = self._xp, self._ripple
        inertial = xp.minimum(self._signatures.choking * ripple.pressure * leaks**2, 0.5)
        viscous = 1 - inertial
        # The flow `q`, 1 at a fluidity of 1, solves `viscous q / fluidity + inertial q^2 = 1`.
        flow_per_fluidity = 2 / (viscous + xp.sqrt(viscous**2 + 4 * inertial * ripple.fluidity**2))
        return _SLIPPER_SHARE * leaks * (1 - flow_per_fluidity)
