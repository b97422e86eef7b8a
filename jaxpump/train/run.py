"""One training run as pure functions: `init`, `step`, `advance` and `finish`."""

from enum import IntEnum
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxpump.errors import InputError
from jaxpump.losses import lmmd
from jaxpump.train.batches import Batch, Data, draw_batch
from jaxpump.train.objective import Params, Readings, forward, step_keys, trade_off
from jaxpump.train.plan import Hyper, Plan
from jaxpump.train.vote import head_probs, vote, vote_weights

# Cross-entropy starts near log(classes); no sound run comes anywhere near this.
_RUNAWAY_LOSS = 1e4
_LEAST_SPREAD = 1e-10
_COLLAPSE_STEPS = 20
_WINDOWS_AT_ONCE = 64


class Status(IntEnum):
    """A run's health. The first fault sticks."""

    OK = 0
    DIVERGED = 1
    COLLAPSED = 2


class TrainState(NamedTuple):
    """What one step hands to the next."""

    params: Params
    optimizer: optax.OptState
    step: jax.Array
    flat_steps: jax.Array
    status: jax.Array


class StepInfo(NamedTuple):
    """What a step measured. `gradient_norms` is by term, and empty without `term_gradients`."""

    loss: jax.Array
    classification: jax.Array
    discrepancy: jax.Array
    trade_off: jax.Array
    source_weights: jax.Array
    gradient_norms: dict[str, jax.Array]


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
    extractor_key, heads_key = jax.random.split(jax.random.key(hyper.seed))
    window = jnp.zeros((1, *plan.window_shape), jnp.float32)
    features, variables = plan.extractor.init_with_output(extractor_key, window)
    if jnp.ndim(features) != 2 or set(variables) - {"params"}:
        raise InputError(
            f"The extractor returns shape {jnp.shape(features)} and holds {list(variables)}. "
            "It must return [batch, features] and hold only params."
        )
    heads = plan.heads.init(heads_key, jnp.stack([features] * plan.heads.heads))
    params = {"extractor": variables.get("params", {}), "heads": heads["params"]}
    zero = jnp.zeros((), jnp.int32)
    return TrainState(params, _optimizer(plan, hyper, zero).init(params), zero, zero, zero)


@partial(jax.jit, static_argnums=0)
def step(plan: Plan, state: TrainState, hyper: Hyper, batch: Batch) -> tuple[TrainState, StepInfo]:
    """One update on `batch`."""
    weight = trade_off(plan, hyper, state.step)

    def terms_of(params: Params) -> tuple[dict[str, jax.Array], Readings]:
        return forward(plan, params, hyper, batch, state.step)

    terms, pull_back, readings = jax.vjp(terms_of, state.params, has_aux=True)

    def gradient(**weights: jax.Array | float) -> Params:
        cotangent = {name: jnp.asarray(weights.get(name, 0), t.dtype) for name, t in terms.items()}
        return pull_back(cotangent)[0]

    norms = {n: optax.tree.norm(gradient(**{n: 1})) for n in terms if plan.term_gradients}
    updates, optimizer = _optimizer(plan, hyper, state.step).update(
        gradient(classification=1, discrepancy=weight), state.optimizer, state.params
    )
    loss = terms["classification"] + weight * terms["discrepancy"]
    flat_steps = jnp.where(readings.feature_spread < _LEAST_SPREAD, state.flat_steps + 1, 0)
    status = _status(
        state.status,
        diverged=~(jnp.isfinite(loss) & (terms["classification"] < _RUNAWAY_LOSS)),
        collapsed=flat_steps >= _COLLAPSE_STEPS,
    )
    params = optax.apply_updates(state.params, updates)
    return TrainState(params, optimizer, state.step + 1, flat_steps, status), StepInfo(  # type: ignore[arg-type]
        loss, terms["classification"], terms["discrepancy"], weight, readings.source_weights, norms
    )


@partial(jax.jit, static_argnums=(0, 4))
def advance(
    plan: Plan, state: TrainState, hyper: Hyper, data: Data, steps: int
) -> tuple[TrainState, StepInfo]:
    """Take `steps` more steps, with one row of info for each.

    Steps past `hyper.steps` or after a fault change nothing, and their info is zero. How a run
    is cut into calls makes no difference to it.
    """

    def take(state: TrainState) -> tuple[TrainState, StepInfo]:
        batch = draw_batch(step_keys(hyper, state.step)[0], data, plan.batch_size)
        return step(plan, state, hyper, batch)

    def running(carry: tuple[int, TrainState, StepInfo]) -> jax.Array:
        row, state, _ = carry
        return (row < steps) & (state.step < hyper.steps) & (state.status == Status.OK)

    def take_and_log(carry: tuple[int, TrainState, StepInfo]) -> tuple[int, TrainState, StepInfo]:
        row, state, log = carry
        state, info = take(state)
        return row + 1, state, jax.tree.map(lambda rows, new: rows.at[row].set(new), log, info)

    shapes = jax.eval_shape(take, state)[1]
    log = jax.tree.map(lambda shape: jnp.zeros((steps, *shape.shape), shape.dtype), shapes)
    return jax.lax.while_loop(running, take_and_log, (0, state, log))[1:]


@partial(jax.jit, static_argnums=0)
def finish(plan: Plan, state: TrainState, data: Data) -> Outcome:
    """Weigh the sources on whole sets, and predict the target and validation windows."""
    features = _all_features(plan, state.params, jnp.concatenate([data.windows, data.validation]))
    probs = head_probs(plan.heads, state.params["heads"], features)
    weights = jnp.full(data.sources, 1 / data.sources, probs.dtype)
    if data.has_target and data.sources > 1 and plan.discrepancy is not None:
        source_rows, target_rows = data.voters[:-1], data.voters[-1]
        memberships = (
            jax.nn.one_hot(data.labels[source_rows], plan.heads.classes, dtype=probs.dtype),
            probs[:, target_rows],
        )
        distances = jax.vmap(lmmd, (0, None, 0, 0))(
            features[source_rows], features[target_rows], *memberships
        )
        weights = vote_weights(distances, *memberships)
    voted = vote(weights, probs)
    labelled, trained = len(data.labels), len(data.windows)
    status = _status(
        state.status,
        diverged=~jnp.isfinite(voted).all(),
        collapsed=features[:labelled].var(axis=0).mean() < _LEAST_SPREAD,
    )
    target = slice(labelled, trained)
    return Outcome(status, weights, features[target], voted[target], voted[trained:])


def _optimizer(plan: Plan, hyper: Hyper, step: jax.Array) -> optax.GradientTransformation:
    rate = hyper.learning_rate * hyper.decay ** (step // hyper.decay_every).astype(jnp.float32)
    return optax.chain(
        optax.add_decayed_weights(hyper.weight_decay),
        optax.scale_by_adam() if plan.optimizer == "adam" else optax.trace(0.9),
        optax.scale(-rate),
    )


def _status(earlier: jax.Array, *, diverged: jax.Array, collapsed: jax.Array) -> jax.Array:
    now = jnp.where(diverged, Status.DIVERGED, jnp.where(collapsed, Status.COLLAPSED, Status.OK))
    return jnp.where(earlier == Status.OK, now, earlier).astype(earlier.dtype)


def _all_features(plan: Plan, params: Params, windows: jax.Array) -> jax.Array:
    """Extract a few windows at a time, so that activations stay small."""
    padded = jnp.pad(windows, ((0, -len(windows) % _WINDOWS_AT_ONCE), (0, 0), (0, 0)))
    features = jax.lax.map(
        partial(plan.extractor.apply, {"params": params["extractor"]}),
        padded.reshape(-1, _WINDOWS_AT_ONCE, *windows.shape[1:]),
    )
    return features.reshape(len(padded), -1)[: len(windows)]
