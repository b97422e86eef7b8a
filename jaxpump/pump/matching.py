"""Compare revolutions of pressure whose level and phase are unknown."""

import numpy as np
from numpy.typing import ArrayLike

from jaxpump.errors import InputError

_OVERSAMPLING = 4


def ripple_similarity(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Cosine similarity of mean-removed revolutions at the circular shift that maximises it.

    Args:
        first: Whole revolutions, `[..., points]`.
        second: Others, `[..., points]`. The leading axes broadcast; `points` may differ.

    Returns:
        `[...]`, and 0 where either is constant.
    """
    waves = [np.asarray(first, float), np.asarray(second, float)]
    orders = (min(wave.shape[-1] for wave in waves) + 1) // 2
    a, b = (np.fft.rfft(wave - wave[..., :1])[..., :orders] for wave in waves)
    a[..., 0] = b[..., 0] = 0
    shifts = 2 * _OVERSAMPLING * orders
    best = np.fft.irfft(a * b.conj(), shifts, norm="forward").max(axis=-1) / 2
    return best / np.maximum(np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1), 1e-300)


def template_matching(revolutions: ArrayLike, templates: ArrayLike) -> np.ndarray:
    """Classify by the most similar simulated waveform: the baseline that learns nothing.

    Args:
        revolutions: Measured revolutions in any unit and phase, `[samples, points]`.
        templates: One revolution per class, `[classes, points]`; `points` may differ.

    Returns:
        Class indices, `[samples]`.
    """
    revolutions, templates = np.asarray(revolutions), np.asarray(templates)
    if revolutions.ndim != 2 or templates.ndim != 2:
        raise InputError(
            f"Got shapes {revolutions.shape} and {templates.shape}. "
            "Give revolutions as [samples, points] and templates as [classes, points]."
        )
    return np.argmax([ripple_similarity(revolutions, template) for template in templates], axis=0)
