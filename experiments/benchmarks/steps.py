"""The public training step, from drawing the batch to updating the weights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import jax
import numpy as np

from jaxpump import train
from jaxpump.models import DEFAULT_NETWORK, PAPER_NETWORK, WAVEFORM_NETWORK, Network, choose_network
from jaxpump.signals.views import SPECTRAL_POINTS
from jaxpump.train import Config
from jaxpump.train.driver import CHUNK_STEPS
from jaxpump.train.objective import term_weights
from jaxpump.train.programs import Layout, run_program
from jaxpump.train.run import with_filters_applied

from .batched_twin import BatchedTrainer
from .timing import Case
from .twin import STOCK, TUNED, Trainer

_WINDOWS_PER_DOMAIN = 320
_SURVEY_STEPS = 20

# Network, windows per domain in a batch, points, channels, sources, classes.
_SURVEY = (
    ("default", 8, 257, 1, 1, 2),
    ("default", 13, 1001, 3, 6, 20),
    ("default", 64, 509, 8, 2, 5),
    ("default", 512, 255, 1, 1, 10),
    ("paper", 8, 101, 1, 1, 2),
    ("paper", 11, 777, 5, 3, 7),
    ("paper", 32, 333, 8, 6, 20),
    ("paper", 512, 127, 2, 1, 4),
    ("waveform", 24, 2500, 3, 3, 5),
)


class Job:
    """One config on random windows. Nothing is made or compiled until it is needed."""

    def __init__(self, config: Config, points: int, channels: int, sources: int, classes: int):
        self.config, self.classes = replace(config, epochs=None), classes
        self.shape = sources + 1, _WINDOWS_PER_DOMAIN, points, channels
        self.start, self.trainer = cache(self._start), cache(self._trainer)

    def _start(self) -> tuple:
        target, *sources = np.random.default_rng(0).normal(size=self.shape)
        labels = np.arange(_WINDOWS_PER_DOMAIN) % self.classes
        data = train.make_data([(x, labels) for x in sources], 1.2 * target)
        plan, hyper = train.make_plan(self.config, data), train.make_hyper(self.config, data)
        return plan, train.init(plan, hyper), hyper, with_filters_applied(plan, data)

    def _trainer(self, kind: str) -> Trainer:
        _, state, _, data = self.start()
        return Trainer(self.config, data, state.params, **TUNED.get(kind, STOCK))

    def torch_step(self, kind: str) -> float:
        """A step of a single run in PyTorch. Reading the loss waits for a GPU."""
        return self.trainer(kind).step().item()

    def check(self, kinds: Sequence[str]) -> None:
        _, state, hyper, data = self.start()
        # The two libraries draw different random numbers.
        plan = train.make_plan(replace(self.config, noise=0.0, dropout=0.0), data)
        batch = train.draw_batch(jax.random.key(0), data, self.config.batch_size)
        step = int(hyper.steps) // 10
        trade_off = train.trade_off(plan, hyper, step)

        def loss(params: dict) -> jax.Array:
            terms = train.loss_terms(plan, params, hyper, batch, step, state.statistics)
            return sum(w * terms[name] for name, w in term_weights(plan.method, trade_off).items())

        value, gradients = jax.jit(jax.value_and_grad(loss))(state.params)
        for kind in ("stock", *kinds):
            self.trainer(kind).check(batch, float(trade_off), float(value), gradients)


def make_case(name: str, job: Job, steps: int = CHUNK_STEPS) -> Case:
    """jaxpump takes `steps` steps in a call, by default as many as `fit` does."""

    def ours() -> None:
        state, _ = train.advance(*job.start(), steps)
        assert state.step.item() == steps, "The run stopped early"

    tuned = {kind: partial(job.torch_step, kind) for kind in TUNED}
    return Case(name, ours, partial(job.torch_step, "stock"), tuned, job.check, steps)


def make_batched_case(name: str, job: Job, runs: int) -> Case:
    """`runs` runs side by side, in the program that a sweep compiles."""
    layout = Layout(tuple(jax.local_devices()[:1]), runs, shared_data=True)

    @cache
    def start() -> tuple:
        plan, state, hyper, data = job.start()
        state, hyper = jax.tree.map(lambda a: np.stack([a] * runs)[None], (state, hyper))
        hyper = hyper._replace(seed=np.arange(runs, dtype=np.int32)[None])
        arrays = state, hyper, jax.tree.map(lambda a: a[None], data)
        return plan, layout, *jax.device_put(arrays, layout.sharding)

    def ours() -> None:
        state, _ = run_program(_advance, *start())
        assert (np.asarray(state.step) == CHUNK_STEPS).all(), "A run stopped early"

    @cache
    def trainer(kind: str) -> BatchedTrainer:
        _, state, _, data = job.start()
        return BatchedTrainer(job.config, data, state.params, runs, compiled="compiled" in kind)

    def theirs(kind: str) -> None:
        trainer(kind).advance(CHUNK_STEPS)

    def check(kinds: Sequence[str]) -> None:
        job.check([])
        for kind in kinds:
            trainer(kind).check()

    tuned = {kind: partial(theirs, kind) for kind in ("batched", "batched compiled")}
    repeats = runs * CHUNK_STEPS
    return Case(name, ours, partial(job.torch_step, "stock"), tuned, check, repeats, repeats)


def _advance(plan: train.Plan, *arguments: object) -> tuple:
    return train.advance(plan, *arguments, CHUNK_STEPS)


def _paper_job(**changes: object) -> Job:
    return Job(Config.paper(network=PAPER_NETWORK, **changes), 720, 1, 2, 4)


def _order_job(**changes: object) -> Job:
    config = Config(network=DEFAULT_NETWORK, **changes)
    return Job(config, SPECTRAL_POINTS, 1, 1 if config.row.merge_sources else 2, 7)


def cases() -> Iterator[Case]:
    yield make_case("step_mssa_48x1x720", _paper_job())
    yield make_case("step_da_cnn_128x2x1024", Job(Config.paper("da-cnn"), 1024, 2, 1, 4))
    yield make_case("step_default_order", _order_job())
    cycles = Config(network=choose_network(60, fixed_points=True))
    yield make_case("step_default_cycles", Job(cycles, 60, 2, 3, 4))
    yield make_case("step_waveform_48x1x1024", Job(Config(network=WAVEFORM_NETWORK), 1024, 1, 2, 7))
    dense = Config(network=Network((), features=64))
    yield make_case("step_dense_48x1x1000", Job(dense, 1000, 1, 2, 7))
    for method in ("coral", "dann", "cdan", "mcc", "mfsan"):
        yield make_case(f"step_{method}", _order_job(method=method))


def batched_cases(runs: int) -> Iterator[Case]:
    """What a GPU is for."""
    for precision in ("float32", "bfloat16"):
        for name, job in (("default", _order_job), ("paper", _paper_job)):
            yield make_batched_case(f"runs_{name}_{precision}", job(precision=precision), runs)


def survey() -> Iterator[Case]:
    """Shapes that nothing was tuned for."""
    for network, batch, points, channels, sources, classes in _SURVEY:
        name = f"{network}_{sources + 1}x{batch}x{channels}x{points}_{classes}_classes"
        chosen = choose_network(points, fixed_points=network == "default")
        config = Config(network=PAPER_NETWORK if network == "paper" else chosen, batch_size=batch)
        yield make_case(name, Job(config, points, channels, sources, classes), _SURVEY_STEPS)
