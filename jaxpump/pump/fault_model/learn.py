"""Learn a pump's faults from the simulator, calibrated on its healthy recordings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from jaxpump.errors import InputError
from jaxpump.names import canonical, listing
from jaxpump.pump.calibration import DEFAULT_FIT
from jaxpump.pump.description import PumpDescription, load_pump
from jaxpump.pump.fault_model.baseline_fit import fit_baseline
from jaxpump.pump.fault_model.model import FaultModel
from jaxpump.pump.fault_model.signatures import MAX_SIZE, SIZE_SPREAD, Outlet, Signatures, terms
from jaxpump.pump.healthy import calibrate_ripples, healthy_ripples
from jaxpump.pump.operating_point import temperature_of
from jaxpump.pump.parameters import (
    FILMS,
    MPA,
    PRESSURE,
    RANGES,
    SPEED,
    Pump,
    Scratch,
    check_seed,
    oil_of,
)
from jaxpump.pump.physics.flows import compressibility, film_conductances
from jaxpump.pump.physics.simulation import simulate_each
from jaxpump.pump.states import KINDS
from jaxpump.signals import Recording

REACH = 2.2  # Speeds and pressures are simulated to this factor beyond the healthy ones.
DRAWS = 144
_HARMONICS = 3  # Of the piston-pass order.
_GRID = 6
_RIDGE = 1e-3
_LEAST_CASES = 18
# Standard deviations of the logarithms: how well a data sheet, a tape measure and calibration fix
# each value. Those that are left out are known well, or act only through one that is listed.
_UNCERTAINTY = {
    "displacement": 0.03,
    "dead_volume": 0.2,
    "viscosity": 0.25,
    "bulk_modulus": 0.08,
    "air_fraction": 0.7,
    "groove_area": 0.2,
    "discharge_groove": 0.1,
    "suction_groove": 0.1,
    "discharge_coefficient": 0.08,
    "orifice_diameter": 0.1,
    "scratch_loss": 0.2,
    "outlet_volume": 0.3,
    "line_length": 0.04,
    "line_diameter": 0.08,
    "line_relaxation": 0.4,
    **dict.fromkeys(FILMS, 0.2),
}
_TIMING = np.radians(0.5)


class _Examples(NamedTuple):
    """Simulated scratches.

    Attributes:
        conditions: Their rpm and MPa, `[cases, 2]`.
        sizes: Log factors on the described cross-section, `[cases]`.
        leak_flows: In L/min, `[cases]`.
        added: What each adds to the complex orders, in MPa, `[cases, orders]`.
        impedances: Of each one's own outlet, `[cases, orders]`.
    """

    conditions: np.ndarray
    sizes: np.ndarray
    leak_flows: np.ndarray
    added: np.ndarray
    impedances: np.ndarray


def learn_faults(
    healthy: Sequence[Recording],
    pump: PumpDescription | str | Path | None = None,
    *,
    seed: int = 0,
    fit: Sequence[str] = DEFAULT_FIT,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> FaultModel:
    """Calibrate the simulator on a healthy pump, and learn from it what each fault looks like.

    Args:
        healthy: Recordings of the healthy pump's outlet pressure, at one condition or several.
            Each needs a speed, but no tachometer. Their label names the healthy class.
        pump: The pump and the faults to learn, or their TOML file; by default the built-in ones.
        seed: Draws the simulated pumps, conditions and scratch sizes.
        fit: The parameters to calibrate, as in `calibrate`; none if `pump` is calibrated already.
        progress: Called with a stage, how much of it is done, and its total.
    """
    if not isinstance(pump, PumpDescription):
        pump = PumpDescription() if pump is None else load_pump(pump)
    check_seed("seed", seed)
    rng, states = np.random.default_rng(seed), _states(pump, healthy)
    described = _at_stated_temperature(pump.pump, healthy)
    progress("Calibrating", 0, 1)
    ripples = list(healthy_ripples(described, healthy).values())
    calibrated = calibrate_ripples(described, ripples, fit).pump if fit else described
    progress("Calibrating", 1, 1)

    conditions = np.array([(ripple.rpm, ripple.pressure) for ripple in ripples])
    lowest = np.maximum(conditions.min(axis=0) / REACH, [SPEED.low, PRESSURE.low])
    highest = np.minimum(conditions.max(axis=0) * REACH, [SPEED.high, PRESSURE.high])
    progress("Simulating", 0, len(states))
    signatures = _healthy_signatures(calibrated, np.array([lowest, highest]))
    pumps = [_redrawn(calibrated, rng) for _ in range(DRAWS)]
    # A Latin hypercube, so that the polynomials are pinned down to the edges.
    places = rng.permuted(np.linspace([0, 0], [1, 1], DRAWS), axis=0)
    drawn = lowest * (highest / lowest) ** places
    unscratched, _ = _orders(pumps, Scratch(), drawn)
    examples = []
    for done, (name, scratch) in enumerate(list(states.items())[1:], 1):
        progress("Simulating", done, len(states))
        examples.append(_examples(name, scratch, pumps, drawn, unscratched, rng))
    progress("Simulating", len(states), len(states))

    kinds = tuple(KINDS[state.kind] for state in states.values())
    fits = []
    for kind, own in zip(kinds[1:], examples, strict=True):
        # RS and SS both leak from a chamber to the case, and look the same at the same flow. They
        # share one shape, since a chance difference between two would pass for evidence.
        path = ("CS",) if kind == "CS" else ("RS", "SS")
        alike = [each for other, each in zip(kinds[1:], examples, strict=True) if other in path]
        fits.append(_fit_fault(signatures, own, alike))
    levels, shapes, scatter, leak_spread = map(np.array, zip(*fits, strict=True))
    baseline = fit_baseline(signatures, _outlet(described, np.median(conditions[:, 1])), ripples)
    faults = baseline.signatures._replace(levels=levels, shapes=shapes)
    oil = oil_of(calibrated)
    return FaultModel(tuple(states), kinds, baseline, faults, scatter, leak_spread, oil)


def _at_stated_temperature(pump: Pump, recordings: Sequence[Recording]) -> Pump:
    """`pump` with its oil at the median of the temperatures that `recordings` state, if any do."""
    stated = [each for each in map(temperature_of, recordings) if each is not None]
    if not stated:
        return pump
    temperature = float(np.median(stated))
    viscosity = pump.viscosity / oil_of(pump).fluidity(temperature)
    return replace(pump, viscosity=viscosity, viscosity_temperature=temperature)


def _redrawn(pump: Pump, rng: np.random.Generator) -> Pump:
    """`pump` with every uncertain parameter drawn anew around its value, within its range."""
    values = {name: getattr(pump, name) * rng.lognormal(0, sd) for name, sd in _UNCERTAINTY.items()}
    values["timing_offset"] = rng.normal(pump.timing_offset, _TIMING)
    for name, value in values.items():
        values[name] = float(np.clip(value, RANGES[name].low, RANGES[name].high))
    return replace(pump, **values)


def _states(description: PumpDescription, healthy: Sequence[Recording]) -> dict[str, Scratch]:
    """The healthy state under the recordings' name for it, then the faults."""
    faults = {name: state for name, state in description.states.items() if state.kind}
    if not faults or not all(state.width * state.depth for state in faults.values()):
        raise InputError(
            "The pump file needs a fault to learn, and each needs a width and a depth above 0. "
            'Describe one as in [states."worn"] with kind = "RS", or leave out all states.'
        )
    labels = {canonical(r.label): r.label for r in healthy if r.label}
    if len(labels) > 1 or labels.keys() & set(map(canonical, faults)):
        raise InputError(
            f"The recordings are labelled {listing(labels.values())}. Faults are learnt from "
            "simulation, so give only the healthy pump's."
        )
    unscratched = [name for name in description.states if name not in faults]
    names = [*labels.values(), *unscratched, "N"]
    return {names[0]: Scratch(), **faults}


def _healthy_signatures(pump: Pump, span: np.ndarray) -> Signatures:
    """The ripple of equal pistons and the baseline's `DEPARTURES`, over a grid of conditions."""
    grid = np.array(list(product(*np.geomspace(span[0], span[1], _GRID).T)))
    first = np.eye(pump.pistons)[0]
    variants = [
        pump,
        replace(pump, **{film: getattr(pump, film) * np.cbrt(1 + first) for film in FILMS}),
        replace(pump, dead_volume=pump.dead_volume * (1 + 0.1 * first)),
        replace(pump, timing_offset=pump.timing_offset + _TIMING * first),
        replace(pump, timing_offset=pump.timing_offset - _TIMING * first),
    ]
    pumps = [variant for variant in variants for _ in grid]
    orders, _ = _orders(pumps, Scratch(), np.tile(grid, (len(variants), 1)))
    equal, leaky, roomy, late, early = orders.reshape(len(variants), len(grid), -1)
    causes = [equal, leaky - equal, roomy - equal, (late - early) / 2, (late + early) / 2 - equal]
    outlet = _outlet(pump, np.median(grid[:, 1]))
    flows = np.array(causes) / _impedances(outlet, grid, equal.shape[1])
    kept = _simulated("the healthy pump", flows.sum(axis=0))
    powers, flows = terms(np, span, grid[kept], 0.0), flows[:, kept]
    sizes = np.linalg.norm(flows, axis=-1)
    levels = _regress(powers, np.log(sizes).T).T
    shapes = np.array([_regress(powers, each) for each in flows / sizes[..., None]])
    films = film_conductances(pump)
    speed = (films["slipper"] + films["joint"]) * MPA / (np.pi / 4 * pump.orifice_diameter**2)
    choking = float(pump.orifice_loss * pump.density / 2 * speed**2 / MPA)
    return Signatures(pump.pistons, span, outlet, np.zeros(2), levels, shapes, choking)


def _examples(
    name: str,
    scratch: Scratch,
    pumps: Sequence[Pump],
    conditions: np.ndarray,
    unscratched: np.ndarray,
    rng: np.random.Generator,
) -> _Examples:
    """A scratch of random size and proportions on each of `pumps`, where the model covers it.

    All are at piston 0. The pump is symmetric, so `Signatures.shifts` gives the others exactly.
    """
    # Twice as wide as the prior: the rare sizes are covered, and the likely ones fitted best.
    spread = 2 * SIZE_SPREAD
    shares = np.linspace(ndtr(-MAX_SIZE / spread), ndtr(MAX_SIZE / spread), len(pumps))
    sizes = rng.permutation(spread * ndtri(shares))
    aspects = rng.normal(0, 0.2, len(pumps))
    width = scratch.width * np.exp((sizes + aspects) / 2)
    depth = scratch.depth * np.exp((sizes - aspects) / 2)
    orders, leaks = _orders(pumps, scratch._replace(width=width, depth=depth, piston=0), conditions)
    kept = _simulated(f"the state {name}", orders + unscratched)
    impedances = [
        _impedances(_outlet(pump, condition[1]), condition, orders.shape[1])
        for pump, condition in zip(pumps, conditions, strict=True)
    ]
    columns = conditions, sizes, leaks, orders - unscratched, np.array(impedances)
    return _Examples._make(column[kept] for column in columns)


def _fit_fault(healthy: Signatures, own: _Examples, alike: Sequence[_Examples]) -> tuple:
    """A fault's row of `levels` from `own`; of `shapes`, `scatter`, `leak_spread` from `alike`."""
    powers = terms(np, healthy.span, own.conditions, own.sizes / MAX_SIZE)
    levels = _regress(powers, np.log(own.leak_flows))
    conditions, _, leak_flows, added, impedances = map(np.concatenate, zip(*alike, strict=True))
    nominal = _impedances(healthy.outlet, conditions, added.shape[1])
    per_leak = added / leak_flows[:, None]
    loads = healthy.outlet.load(leak_flows, conditions[:, 0])
    powers = terms(np, healthy.span, conditions, loads)
    shapes = _regress(powers, per_leak / impedances)

    # A diagnosis knows only the calibrated line. What that costs is measured on the drawn ones:
    # an error of scale goes into the leak flow, and the rest into the shape.
    seen, expected = per_leak / nominal, powers @ shapes
    scales = np.sum(seen * expected.conj(), axis=1).real / np.sum(np.abs(expected) ** 2, axis=1)
    scatter = np.sqrt(np.mean(np.abs(seen - scales[:, None] * expected) ** 2, axis=0))
    leak_spread = np.sqrt(np.mean(np.log(np.abs(scales)) ** 2))
    return levels, shapes, scatter, leak_spread


def _orders(pumps: Sequence[Pump], scratch: Scratch, conditions: np.ndarray) -> tuple:
    """Complex orders in MPa, `[cases, orders]`, NaN outside the model's range; and leak flows."""
    cases = simulate_each(pumps, scratch, conditions[:, 0], conditions[:, 1])
    orders = np.fft.rfft(cases.pressure, norm="forward")[:, 1 : _HARMONICS * pumps[0].pistons + 1]
    covered = np.all(list(cases.limits().values()), axis=0)
    return np.where(covered[:, None], orders, np.nan), cases.leak_flow


def _simulated(what: str, orders: np.ndarray) -> np.ndarray:
    kept = np.isfinite(orders).all(axis=1)
    if kept.sum() < max(_LEAST_CASES, len(kept) / 3):
        raise InputError(
            f"The pump model covers only {kept.sum()} of {len(kept)} cases of {what} around these "
            "speeds and pressures: the pump cavitates, or loses half of its flow. "
            "Check port_area, inlet_pressure and the scratches' sizes in the --pump file."
        )
    return kept


def _outlet(pump: Pump, pressure: float) -> Outlet:
    softness = float(compressibility(pump, pressure * MPA))
    # Half of the chambers are open to the outlet, and they are half full on average.
    chambers = (pump.pistons * pump.dead_volume + pump.displacement / 2) / 2
    return Outlet(
        capacitance=softness * (pump.outlet_volume + chambers),
        delay=pump.line_length * (pump.density * softness) ** 0.5,
        admittance=np.pi / 4 * pump.line_diameter**2 * (softness / pump.density) ** 0.5,
        relaxation=pump.line_relaxation,
        displacement=pump.displacement,
    )


def _impedances(outlet: Outlet, conditions: np.ndarray, orders: int) -> np.ndarray:
    """`[..., orders]`, from rpm and MPa, `[..., 2]`."""
    rpm, pressure = np.split(conditions, 2, axis=-1)
    return outlet.impedance(np, np.arange(1, orders + 1) * rpm / 60, rpm, pressure)


def _regress(powers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Polynomial coefficients. The ridge tames them where cases were left out."""
    return np.linalg.solve(powers.T @ powers + _RIDGE * np.eye(powers.shape[1]), powers.T @ values)
