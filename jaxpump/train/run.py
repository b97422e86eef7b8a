"""One training run as pure functions: `init`, `step`, `advance` and `finish`."""

from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from jaxpump.models import Heads
from jaxpump.train.batches import Batch, Data, draw_batch
from jaxpump.train.history import StepInfo, compare_gradients
from jaxpump.train.network import Params, Statistics, extract, head_probs, init_extractor, vote
from jaxpump.train.objective import (
    Readings,
    forward,
    make_outputs,
    source_weights,
    step_keys,
    term_weights,
    trade_off,
)
from jaxpump.train.optimizer import make_optimizer
from jaxpump.train.plan import Hyper, Plan

# Cross-entropy starts near log(classes); no sound run comes anywhere near this.
_RUNAWAY_LOSS = 1e4
_LEAST_SPREAD = 1e-10
_COLLAPSE_STEPS = 20
_WINDOWS_AT_ONCE = 64


class Status(IntEnum):
    """Whether a run is `OK`, `DIVERGED` or `COLLAPSED`. It keeps its first failure."""

    OK = 0
    DIVERGED = 1
    COLLAPSED = 2


class TrainState(NamedTuple):
    """What one step hands to the next.

    Attributes:
        params: What the optimiser trains.
        statistics: What the extractor keeps by itself, such as batch norm's running means.
        optimizer: The optimiser's state.
        settings: The method's settings in the last step, which the final vote reads.
        loss: The last step's loss.
        step: Steps taken.
        flat_steps: Steps in a row in which all windows had the same features.
        status: A `Status`.
    """

    params: Params
    statistics: Statistics
    optimizer: optax.OptState
    settings: dict[str, Any]
    loss: jax.Array
    step: jax.Array
    flat_steps: jax.Array
    status: jax.Array


class Outcome(NamedTuple):
    """A finished run's vote, and what it makes of the target's and the validation windows."""

    status: jax.Array
    source_weights: jax.Array
    target_features: jax.Array
    target_probs: jax.Array
    validation_probs: jax.Array


@partial(jax.jit, static_argnums=0)
def init(plan: Plan, hyper: Hyper) -> TrainState:
    """The state before the first step."""
    extractor_key, heads_key, branches_key, terms_key = jax.random.split(
        jax.random.key(hyper.seed), 4
    )
    features, own, statistics = init_extractor(plan.extractor, extractor_key, plan.window_shape)
    params, heads = {"extractor": own}, plan.heads.heads
    read = sources = jnp.stack([features] * heads)
    if width := plan.method.branch_features:
        read, variables = Heads(heads, width).init_with_output(branches_key, sources)
        params["branches"] = variables["params"]
    params["heads"] = plan.heads.init(heads_key, read)["params"]
    if hyper.class_ranks is not None:
        params["heads"] = jax.tree.map(lambda a: a[..., hyper.class_ranks], params["heads"])
    modules = {n: term for n, term in plan.method.terms.items() if isinstance(term, nn.Module)}
    if modules:
        labels = jnp.zeros(sources.shape[:2], jnp.int32)
        outputs = make_outputs(plan.method, params, sources, labels, features, None, hyper.settings)
        params["terms"] = {}
        for name, key in zip(modules, jax.random.split(terms_key, len(modules)), strict=True):
            params["terms"][name] = modules[name].init(key, outputs).get("params", {})
    zero, loss = jnp.zeros((), jnp.int32), jnp.zeros((), jnp.float32)
    optimizer = make_optimizer(plan, hyper, zero).init(params)
    return TrainState(params, statistics, optimizer, hyper.settings, loss, zero, zero, zero)


@partial(jax.jit, static_argnums=0)
def step(plan: Plan, state: TrainState, hyper: Hyper, batch: Batch) -> tuple[TrainState, StepInfo]:
    """One update on `batch`."""
    lambda_now = trade_off(plan, hyper, state.step)
    weights = term_weights(plan.method, lambda_now)

    def terms_of(params: Params) -> tuple[dict[str, jax.Array], Readings]:
        return forward(plan, params, state.statistics, hyper, batch, state.step)

    def total(terms: dict[str, jax.Array]) -> Any:
        return sum(weight * terms[name] for name, weight in weights.items())

    terms, pull_back, readings = jax.vjp(terms_of, state.params, has_aux=True)

    def gradient_of(weights: dict[str, Any]) -> Params:
        cotangent = {name: jnp.asarray(weights.get(name, 0), t.dtype) for name, t in terms.items()}
        return pull_back(cotangent)[0]

    loss, gradient = total(terms), gradient_of(weights)
    # The keywords are those that Optax's line searches and plateau schedules ask for.
    updates, optimizer = make_optimizer(plan, hyper, state.step).update(
        gradient,
        state.optimizer,
        state.params,
        value=loss,
        grad=gradient,
        value_fn=lambda params: total(terms_of(params)[0]),
    )
    flat_steps = jnp.where(readings.feature_spread < _LEAST_SPREAD, state.flat_steps + 1, 0)
    after = TrainState(
        params=optax.apply_updates(state.params, updates),  # type: ignore[arg-type]
        statistics=readings.statistics,
        optimizer=optimizer,
        settings=hyper.settings,
        loss=loss.astype(state.loss.dtype),
        step=state.step + 1,
        flat_steps=flat_steps,
        status=_status(
            state.status,
            diverged=~(jnp.isfinite(loss) & (terms["classification"] < _RUNAWAY_LOSS)),
            collapsed=flat_steps >= _COLLAPSE_STEPS,
        ),
    )
    by_term = {name: gradient_of({name: 1}) for name in weights if plan.term_gradients}
    info = StepInfo(loss, terms, lambda_now, readings.source_weights, *compare_gradients(by_term))
    return after, info


@partial(jax.jit, static_argnums=(0, 4))
def advance(
    plan: Plan, state: TrainState, hyper: Hyper, data: Data, steps: int
) -> tuple[TrainState, StepInfo]:
    """Take `steps` more steps, with one row of info for each.

    Steps past `hyper.steps` or after a fault change nothing, and their info is zero. How a run
    is cut into calls makes no difference to it. It can be differentiated in either mode; reverse
    mode keeps one state for each step.
    """

    def take(state: TrainState, _: None) -> tuple[TrainState, StepInfo]:
        # Drawn outside `cond`, which under `vmap` would copy all the data for each run.
        batch = draw_batch(step_keys(hyper, state.step)[0], data, plan.batch_size)
        shapes = step.eval_shape(plan, state, hyper, batch)[1]
        return jax.lax.cond(
            is_running(state.step, state.status, hyper),
            lambda: step(plan, state, hyper, batch),
            lambda: (state, jax.tree.map(lambda s: jnp.zeros(s.shape, s.dtype), shapes)),
        )

    return jax.lax.scan(jax.checkpoint(take, prevent_cse=False), state, length=steps)


def is_running(step: Any, status: Any, hyper: Hyper) -> Any:
    """Whether a run has more steps to take."""
    return (step < hyper.steps) & (step < hyper.stop_at) & (status == Status.OK)


@partial(jax.jit, static_argnums=0)
def finish(plan: Plan, state: TrainState, data: Data) -> Outcome:
    """Weigh the sources on whole sets, and predict the target and validation windows."""
    features = _all_features(plan, state, jnp.concatenate([data.windows, data.validation]))
    source_rows = data.voters[: data.sources].reshape(plan.heads.heads, -1)
    target_rows = data.voters[data.sources :].ravel()
    outputs = make_outputs(
        plan.method,
        state.params,
        features[source_rows],
        data.labels[source_rows],
        features[target_rows],
        data.prior,
        state.settings,
    )
    weights = source_weights(plan.method, outputs)
    voted = vote(weights, head_probs(state.params, features))
    labelled, trained = len(data.labels), len(data.windows)
    status = _status(
        state.status,
        diverged=~jnp.isfinite(voted).all(),
        collapsed=features[:labelled].var(axis=0).mean() < _LEAST_SPREAD,
    )
    target = slice(labelled, trained)
    return Outcome(status, weights, features[target], voted[target], voted[trained:])


def _status(earlier: jax.Array, *, diverged: jax.Array, collapsed: jax.Array) -> jax.Array:
    now = jnp.where(diverged, Status.DIVERGED, jnp.where(collapsed, Status.COLLAPSED, Status.OK))
    return jnp.where(earlier == Status.OK, now, earlier).astype(earlier.dtype)


def _all_features(plan: Plan, state: TrainState, windows: jax.Array) -> jax.Array:
    """Extract a few windows at a time, so that activations stay small."""
    padded = jnp.pad(windows, ((0, -len(windows) % _WINDOWS_AT_ONCE), (0, 0), (0, 0)))
    features = jax.lax.map(
        partial(extract, plan.extractor, state.params["extractor"], state.statistics),
        padded.reshape(-1, _WINDOWS_AT_ONCE, *windows.shape[1:]),
    )
    return features.reshape(len(padded), -1)[: len(windows)]
