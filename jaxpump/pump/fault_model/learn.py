"""Learn a pump's faults from the simulator, calibrated on its healthy recordings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from jaxpump.errors import InputError
from jaxpump.names import canonical, listing
from jaxpump.pump.calibration import DEFAULT_FIT, calibrate_ripples
from jaxpump.pump.description import PumpDescription, load_pump
from jaxpump.pump.fault_model.baseline_fit import fit_baseline
from jaxpump.pump.fault_model.draws import redrawn, unequal
from jaxpump.pump.fault_model.model import FaultModel
from jaxpump.pump.fault_model.signatures import MAX_SIZE, SIZE_SPREAD, Outlet, Signatures, terms
from jaxpump.pump.healthy import healthy_ripple, one_for_each_condition
from jaxpump.pump.oil import temperature_of
from jaxpump.pump.parameters import MPA, PRESSURE, SPEED, Pump, Scratch, oil_of
from jaxpump.pump.physics.flows import compressibility, film_conductances
from jaxpump.pump.physics.simulation import simulate_each
from jaxpump.pump.ripple import Ripple
from jaxpump.pump.states import KINDS
from jaxpump.signals import Recording

REACH = 2.2  # Speeds and pressures are simulated to this factor beyond the healthy ones.
DRAWS = 144
_HARMONICS = 3  # Of the piston-pass order.
_GRID = 6
_RIDGE = 1e-3
_LEAST_CASES = 18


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
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give 0 or more.")
    states = _states(pump, healthy)
    chosen = one_for_each_condition(healthy)
    progress("Calibrating", 0, 1)
    described = _at_stated_temperature(pump.pump, chosen)
    ripples = [healthy_ripple(recording, described) for recording in chosen]
    calibrated = calibrate_ripples(described, ripples, fit).pump if fit else described
    progress("Calibrating", 1, 1)
    return _learn(calibrated, described, ripples, states, np.random.default_rng(seed), progress)


def _at_stated_temperature(pump: Pump, recordings: Sequence[Recording]) -> Pump:
    """`pump` with its oil at the median of the temperatures that `recordings` state, if any do."""
    stated = [each for each in map(temperature_of, recordings) if each is not None]
    if not stated:
        return pump
    temperature = float(np.median(stated))
    viscosity = pump.viscosity / oil_of(pump).fluidity(temperature)
    return replace(pump, viscosity=viscosity, viscosity_temperature=temperature)


def _learn(
    pump: Pump,
    described: Pump,
    ripples: Sequence[Ripple],
    states: dict[str, Scratch],
    rng: np.random.Generator,
    progress: Callable[[str, int, int], None],
) -> FaultModel:
    faults = list(states.items())[1:]
    conditions = np.array([(ripple.rpm, ripple.pressure) for ripple in ripples])
    span = np.array([conditions.min(axis=0) / REACH, conditions.max(axis=0) * REACH])
    span = span.clip(*np.transpose([SPEED[:2], PRESSURE[:2]]))

    progress("Simulating", 0, len(faults) + 2)
    healthy = _healthy_signatures(pump, span)
    progress("Simulating", 1, len(faults) + 2)
    pumps = [redrawn(pump, rng) for _ in range(DRAWS)]
    # A Latin hypercube, so that the polynomials are pinned down to the edges.
    places = rng.permuted(np.linspace([0, 0], [1, 1], DRAWS), axis=0)
    drawn = span[0] * (span[1] / span[0]) ** places
    unscratched = _pressures(pumps, [Scratch()] * DRAWS, drawn)[0]
    examples = []
    for done, (name, scratch) in enumerate(faults, 2):
        progress("Simulating", done, len(faults) + 2)
        examples.append(_examples(name, scratch, pumps, drawn, unscratched, rng))
    progress("Simulating", len(faults) + 2, len(faults) + 2)

    levels = [
        _regress(terms(np, span, each.conditions, each.sizes / MAX_SIZE), np.log(each.leak_flows))
        for each in examples
    ]
    # RS and SS both leak from a chamber to the case, and look the same at the same flow. They
    # share one shape, since a chance difference between two would pass for evidence.
    crosses = [KINDS[scratch.kind] == "CS" for _, scratch in faults]
    paths = [compress(examples, np.equal(crosses, own)) for own in crosses]
    fits = [_shape(healthy, _Examples(*map(np.concatenate, zip(*p, strict=True)))) for p in paths]
    shapes, scatter, leak_spread = map(np.array, zip(*fits, strict=True))
    baseline = fit_baseline(healthy, _outlet(described, np.median(conditions[:, 1])), ripples)
    return FaultModel(
        classes=tuple(states),
        kinds=tuple(KINDS[state.kind] for state in states.values()),
        baseline=baseline,
        faults=baseline.signatures._replace(levels=np.array(levels), shapes=shapes),
        scatter=scatter,
        leak_spread=leak_spread,
        oil=oil_of(pump),
    )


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
    return {next(iter([*labels.values(), *unscratched, "N"])): Scratch(), **faults}


def _healthy_signatures(pump: Pump, span: np.ndarray) -> Signatures:
    """The ripple of equal pistons and the baseline's `DEPARTURES`, over a grid of conditions."""
    grid = np.array(list(product(*np.geomspace(span[0], span[1], _GRID).T)))
    variants = [pump, *unequal(pump)]
    pumps = [variant for variant in variants for _ in grid]
    orders = _pressures(pumps, [Scratch()] * len(pumps), np.tile(grid, (len(variants), 1)))[0]
    equal, leaky, roomy, late, early = orders.reshape(len(variants), len(grid), -1)
    causes = [equal, leaky - equal, roomy - equal, (late - early) / 2, (late + early) / 2 - equal]
    outlet = _outlet(pump, np.median(grid[:, 1]))
    flows = np.array(causes) / _impedances([outlet] * len(grid), grid, equal.shape[1])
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
    scratches = [
        scratch._replace(width=scratch.width * wider, depth=scratch.depth * deeper, piston=0)
        for wider, deeper in np.exp(np.c_[sizes + aspects, sizes - aspects] / 2)
    ]
    orders, leaks = _pressures(pumps, scratches, conditions)
    kept = _simulated(f"the state {name}", orders + unscratched)
    outlets = [_outlet(pump, mean) for pump, (_, mean) in zip(pumps, conditions, strict=True)]
    impedances = _impedances(outlets, conditions, orders.shape[1])
    columns = conditions, sizes, leaks, orders - unscratched, impedances
    return _Examples(*(column[kept] for column in columns))


def _shape(healthy: Signatures, examples: _Examples) -> tuple[np.ndarray, np.ndarray, float]:
    """A fault's rows of `shapes`, `scatter` and `leak_spread`."""
    conditions, _, leak_flows, added, own = examples
    nominal = _impedances([healthy.outlet] * len(own), conditions, own.shape[1])
    per_leak = added / leak_flows[:, None]
    loads = healthy.outlet.load(leak_flows, conditions[:, 0])
    powers = terms(np, healthy.span, conditions, loads)
    shapes = _regress(powers, per_leak / own)

    # A diagnosis knows only the calibrated line. What that costs is measured on the drawn ones:
    # an error of scale goes into the leak flow, and the rest into the shape.
    seen, expected = per_leak / nominal, powers @ shapes
    scales = np.sum(seen * expected.conj(), axis=1).real / np.sum(np.abs(expected) ** 2, axis=1)
    scatter = np.sqrt(np.mean(np.abs(seen - scales[:, None] * expected) ** 2, axis=0))
    leak_spread = np.sqrt(np.mean(np.log(np.abs(scales)) ** 2))
    return shapes, scatter, leak_spread


def _pressures(
    pumps: Sequence[Pump], scratches: Sequence[Scratch], conditions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Complex orders in MPa, `[cases, orders]`, NaN outside the model's range; and leak flows."""
    cases = simulate_each(pumps, scratches, *conditions.T)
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


def _impedances(outlets: Sequence[Outlet], conditions: np.ndarray, orders: int) -> np.ndarray:
    """`[cases, orders]`."""
    rpm, pressure = conditions.T[..., None]
    hertz = np.arange(1, orders + 1) * rpm / 60
    return Outlet(*np.transpose(outlets)[..., None]).impedance(np, hertz, rpm, pressure)


def _regress(powers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Polynomial coefficients. The ridge tames them where cases were left out."""
    return np.linalg.solve(powers.T @ powers + _RIDGE * np.eye(powers.shape[1]), powers.T @ values)
