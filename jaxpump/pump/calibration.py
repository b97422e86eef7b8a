"""Fit parameters of the simulator to a healthy pump's pressure ripple."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jaxpump.errors import InputError
from jaxpump.pump.parameters import (
    FILMS,
    RANGES,
    Pump,
    Quantity,
    Scratch,
    check_condition,
    check_pump,
)
from jaxpump.pump.physics.simulation import periodic_cycle, simulate_each
from jaxpump.pump.ripple import in_band, ripple_similarity, sensor_response

DEFAULT_FIT = ("films", "bulk_modulus", "line_length")
# A parameter that the ripple says little about stays near its start.
_PULL_TO_START = 0.003
HARMONICS = 12
# Few harmonics can also be matched by a pump that leaks too much to be a healthy one.
_LEAST_EFFICIENCY = 0.6
_EXACT_MATCH = 1e-4  # Sum of the squared relative errors.
_NOT_FITTED = ("pistons", "viscosity_temperature", "viscosity_slope")
_LINE_LENGTHS = np.geomspace(0.2, 5.8, 36)


@dataclass(frozen=True)
class Calibration:
    """A fitted pump.

    Attributes:
        pump: The starting pump with the fitted values.
        before: Each revolution's `ripple_similarity` to the starting pump, `[revolutions]`.
        after: The same for the fitted pump.
        at_limit: Fitted names that ended at the edge of their range, and so mean little.
    """

    pump: Pump
    before: np.ndarray
    after: np.ndarray
    at_limit: tuple[str, ...]


class _Target(NamedTuple):
    """Each revolution's piston-pass harmonics and condition. `weights` make all count equally."""

    harmonics: Quantity
    weights: Quantity
    rpm: Quantity
    pressure: Quantity
    fluidity: Quantity


def members(name: str) -> tuple[str, ...]:
    """The parameters that a fitted name scales: itself, or all four for `films`."""
    return FILMS if name == "films" else (name,)


def calibrate(
    pump: Pump,
    revolutions: ArrayLike,
    rpm: ArrayLike,
    pressure: ArrayLike,
    *,
    fit: Sequence[str] = DEFAULT_FIT,
    fluidity: ArrayLike = 1.0,
) -> Calibration:
    """Fit the harmonics of the piston-pass order by Gauss-Newton steps on the simulator's Jacobian.

    Other shaft orders come from differences between pistons, which the model does not have.

    Args:
        pump: Starting values, and the parameters that stay fixed.
        revolutions: Healthy synchronous averages in MPa at any phase, `[revolutions, points]`.
        rpm: Speed of each, `[revolutions]`.
        pressure: Mean pressure of each in MPa, `[revolutions]`.
        fit: Names of `Pump` attributes; `films` scales the four films together.
        fluidity: The pump's `viscosity` over that of the oil in each, `[revolutions]`.
    """
    fit = tuple(fit)
    check_pump(pump)
    check_condition(rpm, pressure)
    low, high = _log_bounds(pump, fit)
    measured, rpm, pressure = (np.asarray(x, float) for x in (revolutions, rpm, pressure))
    fluidity = np.broadcast_to(np.asarray(fluidity, float), rpm.shape)
    target = _target(pump.pistons, measured, rpm, pressure, fluidity)

    def similarity(pump: Pump) -> np.ndarray:
        pumps = [replace(pump, viscosity=pump.viscosity / each) for each in fluidity]
        cases = simulate_each(pumps, Scratch(), rpm, pressure)
        cases.check(rpm, pressure)
        return ripple_similarity(measured, cases.pressure)

    before = similarity(pump)
    logs = _minimise(pump, target, fit, low, high)
    factors = np.exp(np.clip(logs, low + 1e-9, high - 1e-9))[: len(fit)]
    fitted = _scaled(pump, fit, factors.tolist())
    at_limit = tuple(compress(fit, _at_bound(logs, low, high)))
    return Calibration(fitted, before, similarity(fitted), at_limit)


def _minimise(
    pump: Pump, target: _Target, fit: tuple[str, ...], low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """The log factors on the fitted names, then the sensor's gain and damping."""
    from scipy.optimize import least_squares

    def residuals(logs: np.ndarray) -> np.ndarray:
        return np.asarray(_residuals(logs, pump, target, fit), float)

    def cost(logs: np.ndarray) -> float:
        return np.nan_to_num(np.square(residuals(logs)).sum(), nan=np.inf)

    def descend(start: np.ndarray) -> np.ndarray:
        # SciPy sizes its first step by the starting point, so that is moved away from zero.
        shift = start - 0.3
        found = least_squares(
            lambda x: residuals(x + shift),
            start - shift,
            lambda x: np.asarray(_jacobian(x + shift, pump, target, fit), float),
            bounds=(low - shift, high - shift),
            ftol=1e-4,
            xtol=1e-3,
            max_nfev=30,
        )
        return found.x + shift

    if "line_length" not in fit:
        return descend(np.zeros(len(low)))
    # Each resonance of the line that can meet a harmonic makes a local minimum, so scan first.
    starts = np.zeros((len(_LINE_LENGTHS), len(low)))
    starts[:, fit.index("line_length")] = np.log(_LINE_LENGTHS / pump.line_length)
    costs = np.array([cost(start) for start in starts])
    padded = np.pad(costs, 1, constant_values=np.inf)
    promising = (costs <= padded[:-2]) & (costs <= padded[2:]) & (costs <= 2 * costs.min())
    found = []
    # At a high speed few harmonics are in the band, and many lengths match. Take the nearest.
    for start in sorted(starts[promising], key=lambda start: start @ start):
        found.append(descend(start))
        if cost(found[-1]) < _EXACT_MATCH:
            break
    best = min(found, key=cost)
    if _at_bound(best, low, high).any():
        # That is usually a false minimum, and the true one lies beside it.
        runner_up = starts[np.where(promising, np.inf, costs).argmin()]
        best = min(best, descend(runner_up), key=cost)
    return best


def _at_bound(logs: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.minimum(logs - low, high - logs) < 0.02


def _log_bounds(pump: Pump, fit: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """How far the logarithm of each fitted name may move, then the sensor's gain and damping."""
    known = ["films", *(name for name in RANGES if name not in _NOT_FITTED)]
    names = [member for name in fit for member in members(name)]
    if not fit or set(fit) - set(known) or len(set(names)) < len(names):
        raise InputError(
            f"Cannot fit '{', '.join(fit)}'. Name each parameter once, from: {', '.join(known)}."
        )
    low, high = [], []
    for name in fit:
        starts = np.array([getattr(pump, member) for member in members(name)])
        if not (starts > 0).all():
            raise InputError(f"{name} is fitted as a factor on its start. Start it above 0.")
        allowed = RANGES[members(name)[0]]
        low.append(np.log(max(allowed.low, 1e-12) / starts.min()))
        high.append(np.log(allowed.high / starts.max()))
    return np.array([*low, np.log(0.5), -0.1]), np.array([*high, np.log(5), 1.5])


def _target(
    pistons: int, measured: np.ndarray, rpm: np.ndarray, pressure: np.ndarray, fluidity: np.ndarray
) -> _Target:
    orders = pistons * np.arange(1, HARMONICS + 1)
    if (
        measured.ndim != 2
        or not rpm.shape == pressure.shape == measured.shape[:1]
        or measured.shape[1] <= 2 * orders[-1]
        or not np.isfinite(measured).all()
    ):
        raise InputError(
            f"Got revolutions of shape {measured.shape}. Give finite [revolutions, points] with "
            f"over {2 * orders[-1]} points, and an rpm and a pressure for each."
        )
    harmonics = np.fft.rfft(measured, norm="forward")[:, orders]
    trusted = in_band(orders, rpm[:, None], pistons)
    size = np.linalg.norm(harmonics * trusted, axis=1)
    # Noise and flat signals have next to nothing at the piston-pass order.
    flat = size <= np.maximum(0.2 * measured.std(axis=1), 1e-6)
    if flat.any():
        raise InputError(
            f"The pressure at {rpm[flat][0]:g} rpm and {pressure[flat][0]:g} MPa has no ripple "
            f"of {pistons} pistons. Check the signal, the shaft speed and `pistons`."
        )
    return _Target(harmonics, trusted / size[:, None], rpm, pressure, fluidity)


def _scaled(pump: Pump, fit: tuple[str, ...], factors: Quantity) -> Pump:
    pairs = zip(fit, factors, strict=True)
    return replace(pump, **{n: getattr(pump, n) * x for name, x in pairs for n in members(name)})


@partial(jax.jit, static_argnums=3)
def _residuals(logs: jax.Array, pump: Pump, target: _Target, fit: tuple[str, ...]) -> jax.Array:
    trial = _scaled(pump, fit, jnp.exp(logs[: len(fit)]))
    multiples = jnp.arange(1, HARMONICS + 1)
    orders = pump.pistons * multiples

    def errors(case: _Target) -> jax.Array:
        oiled = replace(trial, viscosity=trial.viscosity / case.fluidity)
        cycle = periodic_cycle(oiled, Scratch(), case.rpm, case.pressure)
        model = jnp.fft.rfft(cycle.pressure - case.pressure, norm="forward")[orders]
        # Left out, the sensor's response biases the films.
        model *= sensor_response(jnp, orders * case.rpm / 60, logs[-2:])
        # The best phase on a grid, then a Newton step that makes it smooth in the parameters.
        phases = jnp.linspace(0, 2 * jnp.pi, 512, endpoint=False)
        cross_spectrum = case.weights**2 * model * case.harmonics.conj()
        terms = cross_spectrum * jnp.exp(1j * phases[:, None] * multiples)
        best = terms.real.sum(axis=1).argmax()
        slope, curvature = terms[best].imag * multiples, terms[best].real * multiples**2
        phase = phases[best] - slope.sum() / curvature.sum()
        error = case.weights * (model * jnp.exp(1j * phase * multiples) - case.harmonics)
        shortfall = jnp.maximum(_LEAST_EFFICIENCY - cycle.efficiency, 0)
        return jnp.hstack([error.real, error.imag, shortfall])

    return jnp.append(jax.vmap(errors)(target), _PULL_TO_START * logs)


_jacobian = jax.jit(jax.jacfwd(_residuals), static_argnums=3)
