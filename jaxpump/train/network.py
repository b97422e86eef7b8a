"""Run the parts of a network: the extractor in either mode, the heads, and their vote."""

import inspect
from dataclasses import fields
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.core import DenyList, FrozenDict
from flax.errors import FlaxError

from jaxpump.errors import InputError

Params = dict[str, Any]
"""Linen parameters of the `extractor` and `heads`, and of any `branches` and `terms`."""

Statistics = dict[str, Any]
"""A module's other Linen collections, such as `batch_stats`."""


def hashable(value: Any) -> Any:
    """A module with its lists and dicts frozen, as `jit` needs. `nn.Sequential` holds a list."""
    if isinstance(value, nn.Module):
        names = [field.name for field in fields(value) if field.init and field.name != "parent"]
        return value.clone(**{name: hashable(getattr(value, name)) for name in names})
    if type(value) in (list, tuple):
        return tuple(map(hashable, value))
    if isinstance(value, dict):
        return FrozenDict({key: hashable(item) for key, item in value.items()})
    return value


def init_extractor(
    extractor: nn.Module, key: jax.Array, window_shape: tuple[int, ...]
) -> tuple[jax.Array, Any, Statistics]:
    """The features of two blank windows, and the first parameters and statistics."""
    windows = jnp.zeros((2, *window_shape), jnp.float32)
    keys = {"params": key, "dropout": key}
    features, variables = extractor.init_with_output(keys, windows, **_mode(extractor, train=True))
    if jnp.shape(features)[:-1] != (len(windows),):
        raise InputError(
            f"The extractor returns shape {jnp.shape(features)} for {len(windows)} windows. "
            "It must return [batch, features]."
        )
    statistics = dict(variables)
    params = statistics.pop("params", {})
    try:
        jax.eval_shape(lambda: extract(extractor, params, statistics, windows))
    except FlaxError as error:
        raise InputError(
            f"{type(extractor).__name__} updates statistics or draws random numbers when it "
            "predicts, so a diagnosis would depend on its batch. Give its __call__ an argument "
            "`train`, and pass use_running_average=not train or deterministic=not train."
        ) from error
    return features, params, statistics


def extract(
    extractor: nn.Module, params: Any, statistics: Statistics, windows: jax.Array
) -> jax.Array:
    """Features `[n, d]` for prediction: each depends on its own window alone."""
    variables = {"params": params, **statistics}
    return jnp.asarray(extractor.apply(variables, windows, **_mode(extractor, train=False)))


def extract_in_training(
    extractor: nn.Module, params: Any, statistics: Statistics, windows: Any, key: jax.Array
) -> tuple[jax.Array, Statistics]:
    """Features `[n, d]` of a training batch, and the statistics after it."""
    return apply_with_state(
        extractor, params, statistics, key, windows, **_mode(extractor, train=True)
    )


def apply_with_state(
    module: nn.Module, params: Any, state: Statistics, key: jax.Array, *inputs: Any, **options: Any
) -> tuple[jax.Array, Statistics]:
    """A module's result, and all its variables but the parameters after that."""
    result, updated = module.apply(
        {"params": params, **state},
        *inputs,
        rngs={"dropout": key},
        mutable=DenyList(["params", "intermediates"]),
        **options,
    )
    return result, dict(updated)


def apply_heads(params: Params, features: jax.Array) -> tuple[jax.Array, jax.Array]:
    """What each head reads, which is its branch's output if it has one, and its logits.

    `features` are `[heads, n, d]`, or `[n, d]` for all heads alike. Both results lead with `heads`.
    """
    read = jnp.broadcast_to(features, (len(params["heads"]["bias"]), *features.shape[-2:]))
    if "branches" in params:
        read = nn.relu(dense(params["branches"], read))
    return read, dense(params["heads"], read)


def head_probs(params: Params, features: jax.Array) -> jax.Array:
    """Every head's class probabilities for `[n, d]` features, as `[heads, n, classes]`."""
    return jax.nn.softmax(apply_heads(params, features)[1])


def vote(weights: jax.Array, probs: jax.Array) -> jax.Array:
    """Weighted mean of `[heads, n, classes]` probabilities."""
    return (weights[:, None, None] * probs).sum(axis=0)


def dense(layer: Any, features: jax.Array) -> jax.Array:
    """A layer of `Heads` on `[heads, n, d]` features."""
    return features @ layer["kernel"] + layer["bias"][:, None]


def _mode(extractor: nn.Module, *, train: bool) -> dict[str, Any]:
    return {"train": train} if "train" in inspect.signature(extractor.__call__).parameters else {}
