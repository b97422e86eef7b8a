"""Name a pump's fault and estimate its leak, from simulated faults and the healthy ripple."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from jaxpump.pump.fault_model.baseline import Baseline, Expected, Pistons
from jaxpump.pump.fault_model.signatures import MAX_SIZE, SIZE_SPREAD, Array, Outlet, Signatures
from jaxpump.pump.operating_point import Oil, temperature_of
from jaxpump.pump.ripple import Ripple, in_band, measure_ripple
from jaxpump.signals import Recording

CAVEAT = "The faults were learnt from simulation. This has not been checked on a real pump."
COVERAGE = 0.9  # Of the leak flow's interval.

_SIZES = np.linspace(-MAX_SIZE, MAX_SIZE, 96)
_HEALTHY_PRIOR = 0.5
# Prior of the oil's fluidity over that expected. From 50 °C, these are 28, 63, 78 and 95 °C.
_FLUIDITY_PRIOR = {1.0: 0.85, 0.35: 0.04, 1.6: 0.05, 2.5: 0.04, 4.0: 0.02}
_DEGREES_OF_FREEDOM = 8  # Of the errors' Student distribution, which forgives a wrong scale.
_MAX_MISMATCH = 2.0  # Standard deviations.
_MAX_LEAKAGE = 2.0  # Factor on what the films should leak.
_FLUIDITY_REACH = (0.2, 3.3)  # Factors on that of the healthy recordings.
_ANGLES_PER_PISTON = 48
_LEAKS = np.linspace(np.log(1e-4), np.log(1e3), 1613)  # Log L/min, in steps of 1 %.


class Posterior(NamedTuple):
    """What a ripple says, as arrays.

    Attributes:
        probabilities: `[classes]`, the healthy one first.
        leak_flows: Median, lower and upper bound in L/min if a fault is right, `[faults, 3]`.
        at_largest: Probability that the scratch is of the largest simulated size.
        mismatch: What the best explanation leaves, as root mean square standard deviations.
        leakage: What all the films leak, over what they should at the oil's temperature.
    """

    probabilities: Array
    leak_flows: Array
    at_largest: Array
    mismatch: Array
    leakage: Array


class FaultDiagnosis(NamedTuple):
    """The diagnosis of one recording. `CAVEAT` goes with it wherever it is shown.

    Attributes:
        label: The most probable class.
        probabilities: Of the model's classes, `[classes]`.
        leak_flow: Mean flow through the scratch in L/min, and 0 for a healthy pump.
        leak_interval: Holds the true flow with the probability `COVERAGE`, if `label` is right.
            For a healthy pump it ends at the largest leak that could have gone unseen.
        outside: How the recording departs from what was simulated, or `None` if it does not.
        other_temperature: Whether it states an oil temperature unlike the healthy recordings'.
            That changes the ripple, so a deviation from those is then no sign of a fault.
    """

    label: str
    probabilities: np.ndarray
    leak_flow: float
    leak_interval: tuple[float, float]
    outside: str | None
    other_temperature: bool = False


class FaultModel(NamedTuple):
    """Simulated faults beside one pump's healthy ripple; `learn_faults` makes it.

    It holds only arrays and JSON values, in nested named tuples, and needs no JAX.

    Attributes:
        classes: The healthy class, then the faults.
        kinds: The kind of each, a key of `STATE_WORDS`.
        baseline: The healthy pump.
        faults: Each fault's signature. Its flow is the leak through the scratch.
        scatter: How much the shapes vary over the uncertain parameters, `[faults, orders]`.
        leak_spread: Standard deviation of a log leak flow from the same cause, `[faults]`.
        oil: The oil that was simulated. Without it, temperatures are not read.
    """

    classes: tuple[str, ...]
    kinds: tuple[str, ...]
    baseline: Baseline
    faults: Signatures
    scatter: np.ndarray
    leak_spread: np.ndarray
    oil: Oil | None = None

    def summary(self) -> str:
        """What was learnt, where it holds and how well the simulator fits, in plain words."""
        (slowest, lowest), (fastest, highest) = self.faults.span
        count = len(self.baseline.conditions)
        conditions = "1 condition" if count == 1 else f"{count} conditions"
        return (
            f"Simulated {', '.join(self.classes[1:])} at {slowest:.0f} to {fastest:.0f} rpm and "
            f"{lowest:.3g} to {highest:.3g} MPa. The simulator matches the healthy ripple at "
            f"{conditions} to within {self.baseline.pistons.misfit.mean():.0%}. {CAVEAT}"
        )

    def diagnose(self, recording: Recording) -> FaultDiagnosis:
        """Diagnose a recording of outlet pressure as a whole. It needs a speed, but no pulse."""
        ripple = measure_ripple(recording, self.faults.pistons, len(self.faults.orders), self.oil)
        posterior = self.posterior(np, ripple)
        best = int(posterior.probabilities.argmax())
        likeliest_fault = int(posterior.probabilities[1:].argmax())
        flow, low, high = posterior.leak_flows[likeliest_fault].tolist()
        if best == 0:
            flow = low = 0.0
        stated = self.oil is not None and temperature_of(recording) is not None
        # Unless it is stated, another temperature is explanation enough for an unscratched pump.
        outside = self._outside(ripple, posterior, judge_films=stated or best > 0)
        same_oil = np.allclose(ripple.fluidity, self.baseline.fluidities, rtol=0.1)
        other_temperature = stated and not same_oil
        label, probabilities = self.classes[best], posterior.probabilities
        return FaultDiagnosis(label, probabilities, flow, (low, high), outside, other_temperature)

    def posterior(self, xp: ModuleType, ripple: Ripple) -> Posterior:
        """Weigh health against each fault at each size, piston and shaft angle, by Bayes' rule."""
        rpm, pressure, faults = ripple.rpm, ripple.pressure, self.faults
        flows, signatures = faults.at(xp, rpm, pressure, xp.asarray(_SIZES))
        scatter = flows[..., None] * self.scatter[:, None] * xp.abs(faults.gain(xp, rpm, pressure))
        # Where the simulator misses the healthy ripple, it will miss a fault's as well.
        variances = scatter**2 + xp.abs(self.baseline.pistons.misfit * signatures) ** 2
        # The hypotheses are health, which adds nothing, then each fault at each size.
        nothing = xp.zeros(len(faults.orders))
        added = xp.vstack([nothing, *signatures])[:, None] * faults.shifts()
        variances = xp.vstack([nothing, *variances])
        prior = np.tile(np.exp(-((_SIZES / SIZE_SPREAD) ** 2) / 2), len(flows))
        prior = np.append(_HEALTHY_PRIOR, (1 - _HEALTHY_PRIOR) * prior / prior.sum())

        oils = _FLUIDITY_PRIOR if self.oil else {1.0: 1.0}
        rows, mismatch = [], xp.inf
        for factor, share in oils.items():
            healthy = self.baseline.at(xp, ripple._replace(fluidity=factor * ripple.fluidity))
            likelihood, least = self._likelihood(xp, ripple, healthy, added, variances)
            rows.append(likelihood + np.log(share * prior))
            mismatch = xp.minimum(mismatch, least)
        joint = xp.stack(rows)
        joint -= _log_sum(xp, joint.ravel())
        by_oil, by_hypothesis = _log_sum(xp, joint), _log_sum(xp, joint.T)
        by_size = by_hypothesis[1:].reshape(flows.shape)
        by_fault = _log_sum(xp, by_size)
        return Posterior(
            probabilities=xp.exp(xp.append(by_hypothesis[0], by_fault)),
            leak_flows=self._quantiles(xp, flows, xp.exp(by_size - by_fault[:, None])),
            at_largest=xp.exp(by_size[:, -1]).sum(),
            mismatch=mismatch,
            leakage=xp.exp(xp.exp(by_oil) @ np.log(list(oils))),
        )

    def _likelihood(
        self, xp: ModuleType, ripple: Ripple, healthy: Expected, added: Array, variances: Array
    ) -> tuple[Array, Array]:
        """The log likelihood of each hypothesis, `[hypotheses]`, and the least mismatch.

        Each adds one of its signatures, `[hypotheses, pistons, orders]`, to the healthy ripple,
        and `variances`, `[hypotheses, orders]`, to its uncertainty.
        """
        orders = self.faults.orders
        trusted = in_band(orders, ripple.rpm, self.faults.pistons)
        shifts = self.faults.shifts(_ANGLES_PER_PISTON)
        rounding = xp.abs(2 * np.pi / len(shifts) * orders * ripple.orders) ** 2 / 12
        variances = variances + healthy.variance + ripple.noise + rounding
        weights = xp.tile(trusted / variances, 2)[:, None]
        measured, expected, nuisance = (
            xp.concatenate([each.real, each.imag], axis=-1)
            for each in (ripple.orders * shifts, healthy.orders + added, 2**0.5 * healthy.nuisance)
        )
        # By Woodbury's identity, the precision is `diag(weights) - low_rank.T @ low_rank`.
        gram = xp.eye(len(nuisance)) + (weights * nuisance) @ nuisance.T
        low_rank = xp.linalg.inv(xp.linalg.cholesky(gram)) @ (weights * nuisance)
        weighted = weights * expected - expected @ low_rank.mT @ low_rank
        # The Mahalanobis distance is expanded, so that no array holds each order at each angle.
        squares = -2 * weighted @ measured.T
        squares += weights @ measured.T**2 - ((low_rank @ measured.T) ** 2).sum(1, keepdims=True)
        squares += (weighted * expected).sum(-1, keepdims=True)
        squares = xp.maximum(squares, 0).reshape(len(added), -1)

        count = trusted.sum()
        student = -(count + _DEGREES_OF_FREEDOM) * xp.log1p(squares / _DEGREES_OF_FREEDOM)
        normaliser = (trusted * xp.log(variances)).sum(-1) + xp.linalg.slogdet(gram)[1] / 2
        return _log_sum(xp, student) - normaliser, xp.sqrt(squares.min() / count)

    def _quantiles(self, xp: ModuleType, flows: Array, sizes: Array) -> Array:
        """Each fault's median leak flow and its interval, from the weights of its `sizes`."""
        spread = np.hypot(self.leak_spread, self.baseline.gain_spread)
        scores = (_LEAKS[:, None, None] - xp.log(flows)) / spread[:, None]
        cumulative = xp.cumsum(xp.sum(sizes * xp.exp(-(scores**2) / 2), axis=-1), axis=0)
        shares = np.array([0.5, (1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
        passed = xp.sum(cumulative[..., None] < shares * cumulative[-1, :, None], axis=0)
        return xp.exp(xp.asarray(_LEAKS)[passed])

    def _outside(self, ripple: Ripple, posterior: Posterior, *, judge_films: bool) -> str | None:
        values = {"rpm": ripple.rpm, "MPa": ripple.pressure}
        for (unit, value), (low, high) in zip(values.items(), self.faults.span.T, strict=True):
            if not 0.98 * low <= value <= 1.02 * high:
                return f"{value:.4g} {unit} is outside the simulated {low:.4g} to {high:.4g} {unit}"
        recorded = np.min(self.baseline.fluidities), np.max(self.baseline.fluidities)
        thickest, thinnest = np.multiply(recorded, _FLUIDITY_REACH)
        if not thickest <= ripple.fluidity <= thinnest:
            return "the oil's temperature is too far from that of the healthy recordings"
        if not posterior.mismatch <= _MAX_MISMATCH:
            return "the ripple matches neither the healthy pump nor a simulated fault"
        if posterior.at_largest > 0.5:
            return "the leak is as large as the largest simulated one, or larger"
        if judge_films and not 1 / _MAX_LEAKAGE <= posterior.leakage <= _MAX_LEAKAGE:
            return "all films leak more or less than expected, from wear or another temperature"
        return None


STORED_TYPES = (FaultModel, Baseline, Pistons, Signatures, Outlet, Oil)
"""What a checkpoint holds. A new field needs a default under which old ones compute as before."""


def _log_sum(xp: ModuleType, logs: Array) -> Array:
    """`log(sum(exp(logs)))` over the last axis."""
    top = xp.max(logs, axis=-1, keepdims=True)
    return top[..., 0] + xp.log(xp.sum(xp.exp(logs - top), axis=-1))
