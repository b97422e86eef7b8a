"""What a fit leaves behind for people to read. Prediction needs none of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class Record(NamedTuple):
    """The account of a fit. Domains are numbered in source order, with the targets last.

    Attributes:
        metrics: Plain data, as written to `metrics.json`.
        history: A row per step of `loss`, `classification`, `discrepancy`, `trade_off`,
            `source_weights` and the method's other terms. With `term_gradients`, also of
            `gradient_TERM` and `angle_FIRST_SECOND`.
        examples: A typical unscaled window, `[domains, classes, points, channels]`; NaN where a
            domain lacks the class. The target's classes are the model's own diagnoses.
        features: The extractor's output for a sample of the training windows, `[n, d]`.
        feature_domains: The domain of each row of `features`.
        feature_labels: The class index of each row; for the target, the model's diagnosis.
        typical_windows: For a few of the diagnosed recordings, the window that a report shows.
    """

    metrics: dict[str, Any]
    history: dict[str, np.ndarray]
    examples: np.ndarray
    features: np.ndarray
    feature_domains: np.ndarray
    feature_labels: np.ndarray
    typical_windows: Mapping[str, np.ndarray] = {}


def typical_window(windows: np.ndarray, *, fixed_points: bool) -> np.ndarray:
    """The median of `windows`, or one from the middle where their phases differ."""
    return np.median(windows, axis=0) if fixed_points else windows[len(windows) // 2]
