"""Diagnosis from simulation, scored on the virtual rig. All figures are simulated.

python experiments/simulated_faults.py [method] [baselines] [oil]

The method was developed on the tolerance seeds 0 to 3, so these rigs use others.
"""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr

from jaxpump.diagnosis.metrics import balanced_accuracy
from jaxpump.fitting.from_simulation import fit_simulated
from jaxpump.pump import (
    KINDS,
    RIG_PUMP,
    STATES,
    Pump,
    PumpDescription,
    calibrate_recordings,
    learn_faults,
    rig_faults,
    rig_recordings,
    simulate,
    stack,
    template_matching,
)
from jaxpump.pump.parameters import oil_of
from jaxpump.pump.rig import PRESSURES, SPEEDS
from jaxpump.pump.ripple import measure_ripple
from jaxpump.signals import Recording

EACH = 3  # Recordings of each state at each condition.
REVOLUTIONS = 50
MISDESCRIBED = {
    "dead_volume": 12e-6,
    "groove_area": 6.5e-6,
    "discharge_groove": 0.2,
    "viscosity": 0.02,
    "air_fraction": 3e-3,
    "outlet_volume": 1e-4,
    "line_diameter": 0.022,
    "line_length": 2.6,
    "line_relaxation": 4e-5,
}
SEVEN = {"pistons": 7, "displacement": 45e-6}


class Trial(NamedTuple):
    """Where the healthy pump is recorded, what the rig hides, and how far sizes stray."""

    seed: int
    speeds: tuple[int, ...] = (500, 1500)
    pressures: tuple[int, ...] = (5, 20)
    tachometer: bool = True
    hidden: Pump = RIG_PUMP
    described: Pump = Pump()
    size_range: float = 2.0

    @property
    def rig(self) -> dict:
        return {"pump": self.hidden, "tolerance_seed": self.seed, "fixed_pistons": True}

    def record(self, speeds, pressures, states: dict, revolutions: int) -> list[Recording]:
        made = rig_recordings(
            speeds, pressures, revolutions=revolutions, seed=self.seed, states=states, **self.rig
        )
        return made if self.tachometer else [replace(r, tach=None) for r in made]

    def healthy(self) -> list[Recording]:
        return self.record(self.speeds, self.pressures, {"N": STATES["N"]}, 2 * REVOLUTIONS)


TRIALS = {
    "Four conditions": Trial(11),
    "Two, no tachometer": Trial(12, (1000, 1500), (10,), tachometer=False),
    "One condition": Trial(13, (1000,), (10,)),
    "Misdescribed": Trial(14, tachometer=False, hidden=replace(RIG_PUMP, **MISDESCRIBED)),
    "Seven pistons": Trial(15, hidden=replace(RIG_PUMP, **SEVEN), described=Pump(**SEVEN)),
    "Wide sizes": Trial(16, size_range=4.0),
}


def random_states(trial: Trial, rng: np.random.Generator) -> dict:
    """Scratches of log-uniform cross-section and random proportions, on random pistons."""
    states = {}
    for (kind, state), copy in product(STATES.items(), range(EACH)):
        side, aspect = trial.size_range ** rng.uniform(-0.5, 0.5), rng.lognormal(0, 0.1)
        states[f"{kind} {copy}"] = state._replace(
            width=state.width * side * aspect,
            depth=state.depth * side / aspect,
            piston=rng.integers(trial.hidden.pistons),
        )
    return states


def new_cases(trial: Trial) -> Iterator[tuple[Recording, int, float]]:
    """New recordings at all 12 conditions, each with its kind and its true leak flow."""
    rng = np.random.default_rng(trial.seed)
    for rpm, pressure in product(SPEEDS, PRESSURES):
        states = random_states(trial, rng)
        truth = rig_faults([rpm], [pressure], states=states, **trial.rig)
        for r in trial.record([rpm], [pressure], states, REVOLUTIONS):
            yield r, KINDS.index(r.label.split()[0]), truth[r.name].leak_flow


def scores(kinds: np.ndarray, named: np.ndarray, leaks: np.ndarray, sizes: np.ndarray) -> str:
    recalls = ", ".join(f"{k} {np.mean(named[kinds == i] == i):.0%}" for i, k in enumerate(KINDS))
    rank = spearmanr(sizes[kinds > 0], leaks[kinds > 0]).statistic
    return f"{balanced_accuracy(kinds, named):.1%} ({recalls}), rank correlation {rank:.3f}"


def method(trial: Trial) -> str:
    """`fit_simulated`, and its verdicts as `jaxpump predict` gives them."""
    healthy, start = trial.healthy(), time.process_time()
    model = fit_simulated(healthy, PumpDescription(trial.described), seed=trial.seed)
    seconds = time.process_time() - start
    rows = []
    for recording, kind, leak in new_cases(trial):
        found = model.diagnose(recording)
        named = model.classes.index(found.label)
        rows.append((kind, named, leak, found.uncertain, *(found.leak or (0, 0, 0))))
    kinds, named, leaks, flagged, flow, low, high = map(np.array, zip(*rows, strict=True))
    return (
        f"{scores(kinds, named, leaks, flow)}, "
        f"coverage {np.mean(((low <= leaks) & (leaks <= high))[kinds > 0]):.0%}, "
        f"upper over lower bound {np.median(high[low > 0] / low[low > 0]):.2f}, "
        f"uncertain {flagged.sum()}, wrong and not {np.sum(~flagged & (named != kinds))}, "
        f"{seconds:.0f} CPU s to fit"
    )


def baselines(trial: Trial) -> str:
    """The likest waveform of the calibrated simulator, and the low orders' size as the leak."""
    pump, rows = calibrate_recordings(trial.described, trial.healthy()).pump, []
    templates = cache(partial(simulate, pump, stack(STATES.values())))
    for recording, kind, leak in new_cases(trial):
        ripple = measure_ripple(recording, pump.pistons, 12 * pump.pistons)
        rpm, pressure = recording.rpm, float(recording.conditions["pressure"])
        [named] = template_matching([ripple.revolution()], templates(rpm, pressure))
        size = np.linalg.norm(ripple.orders[: pump.pistons - 1]) * rpm / pressure
        rows.append((kind, named, leak, size))
    return scores(*map(np.array, zip(*rows, strict=True)))


def oil(trial: Trial) -> str:
    """The fault model alone, learnt at 50 °C and asked at other temperatures."""
    model = learn_faults(trial.healthy(), PumpDescription(trial.described), seed=trial.seed)
    lines = []
    for celsius in (25, 80):
        viscosity = trial.hidden.viscosity / oil_of(trial.hidden).fluidity(celsius)
        cases = list(new_cases(trial._replace(hidden=replace(trial.hidden, viscosity=viscosity))))
        recordings, kinds, leaks = map(np.array, zip(*cases, strict=True))
        for how, stated in {"unstated": {}, "stated": {"temperature": str(celsius)}}.items():
            found = [
                model.diagnose(replace(r, conditions=r.conditions | stated)) for r in recordings
            ]
            named = np.array([model.classes.index(each.label) for each in found])
            flows = np.array([each.leak_flow for each in found])
            sure = np.array([not each.outside for each in found])
            false_alarms = np.sum(sure & (named > 0) & (kinds == 0))
            lines.append(
                f"\n  {celsius} °C, {how}: {scores(kinds, named, leaks, flows)}, "
                f"flagged {np.sum(~sure)}, false alarms not flagged {false_alarms}"
            )
    return "".join(lines)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (method, baselines, oil)}
    for part, (name, trial) in product(sys.argv[1:] or parts, TRIALS.items()):
        if part != "oil" or name in ("Four conditions", "Misdescribed"):
            print(f"{part}, {name}: {parts[part](trial)}", flush=True)
