"""Soft class labels, and the cross-entropy against them."""

from functools import partial

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxpump.errors import InputError


def soft_cross_entropy(logits: ArrayLike, soft_targets: ArrayLike) -> jax.Array:
    """Cross-entropy of each sample against a distribution over the classes.

    Args:
        logits: Unnormalised scores, `[..., classes]`; `-inf` rules a class out.
        soft_targets: Probabilities of the same shape.

    Returns:
        One value per sample, `[...]`.
    """
    logits, soft_targets = jnp.asarray(logits), jnp.asarray(soft_targets)
    if logits.shape != soft_targets.shape or not logits.ndim:
        raise InputError(
            f"logits have shape {logits.shape} and soft_targets {soft_targets.shape}. "
            "Give both as [..., classes]; turn integer labels into rows with jax.nn.one_hot."
        )
    log_probs = jax.nn.log_softmax(logits)
    ruled_out = jnp.isneginf(log_probs) & (soft_targets == 0)
    return -jnp.sum(soft_targets * jnp.where(ruled_out, 0, log_probs), axis=-1)


@partial(jax.jit, static_argnames="row_by_row")
def soft_labels(
    waveforms: ArrayLike, k: ArrayLike = 5.0, mu: ArrayLike = 0.7, *, row_by_row: bool = False
) -> jax.Array:
    """Turn one waveform per class into labels that share probability between similar classes.

    Rows start as `softmax(exp(-k * RMSE))` and are sharpened by `expm1(y) / sum(expm1(y))`.

    Args:
        waveforms: One revolution per class at the same phase, `[classes, points]`. The result
            depends on their unit; the defaults suit pressure in MPa.
        k: How fast similarity falls with the RMSE.
        mu: Confidence that every class must reach in itself.
        row_by_row: Stop each row when it reaches `mu`, not all of them when the last one does.

    Returns:
        `[classes, classes]`, a row per true class. No sharpening parts identical waveforms: their
        rows stay tied, at one half or less, so check the diagonal against `mu`.
    """
    waveforms = jnp.asarray(waveforms)
    if waveforms.ndim != 2 or not waveforms.size:
        raise InputError(f"waveforms have shape {waveforms.shape}. Give [classes, points].")
    waveforms = waveforms.astype(jnp.result_type(waveforms, float))
    mean_square = jnp.mean((waveforms[:, None] - waveforms) ** 2, axis=-1)
    # The root's slope is infinite at zero, which the diagonal always is.
    same = mean_square == 0
    rmse = jnp.where(same, 0, jnp.sqrt(jnp.where(same, 1, mean_square)))

    def sharpen(labels: jax.Array, _: None) -> tuple[jax.Array, None]:
        top = labels.max(axis=1, keepdims=True)
        # Waiting for a tie to break would only blow up the gradient.
        untied = jnp.sum(labels == top, axis=1, keepdims=True) == 1
        pending = (top < mu) & untied
        grown = jnp.expm1(labels)
        sharper = grown / grown.sum(axis=1, keepdims=True)
        return jnp.where(pending if row_by_row else pending.any(), sharper, labels), None

    # A lead grows by 1 / (2 * classes) a step or more, so this many part classes that differ by
    # 1e-7. The length is fixed because `while_loop` has no reverse derivative.
    steps = 100 + 32 * len(waveforms)
    return jax.lax.scan(sharpen, jax.nn.softmax(jnp.exp(-rmse * k)), length=steps)[0]


def smoothed_labels(classes: int, confidence: ArrayLike) -> jax.Array:
    """Uniform label smoothing, the control for `soft_labels`.

    Returns:
        `[classes, classes]` with `confidence` on the diagonal and the rest shared evenly.
    """
    if classes < 2:
        raise InputError(f"Label smoothing needs at least 2 classes, got {classes}.")
    if isinstance(confidence, int | float) and not 0 <= confidence <= 1:
        raise InputError(f"confidence is {confidence}. Give a probability from 0 to 1.")
    rest = jnp.subtract(1, confidence) / (classes - 1)
    return jnp.where(jnp.eye(classes, dtype=bool), confidence, rest)
