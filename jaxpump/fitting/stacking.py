"""Weigh votes by their likelihood on held-out windows."""

import numpy as np
from scipy import optimize, special

from jaxpump.fitting.examples import class_balanced_weights

# Spreads the weight over members that are all right, and keeps their confidence finite.
_RIDGE = 5e-4


def stack(votes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The non-negative weights on logits `[members, n, classes]` with the least cross-entropy.

    Every class counts alike. For a single member, the weight is its inverse temperature.
    """
    share, rows = class_balanced_weights(labels), np.arange(len(labels))
    flat = (votes - votes.mean(axis=2, keepdims=True, dtype=float)).reshape(len(votes), -1)

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_probs = special.log_softmax((weights @ flat).reshape(votes.shape[1:]), axis=1)
        error = np.exp(log_probs)
        error[rows, labels] -= 1
        value = _RIDGE * weights @ weights - share @ log_probs[rows, labels]
        return value, flat @ (error * share[:, None]).ravel() + 2 * _RIDGE * weights

    # Above zero, a member that is alone still orders the classes.
    start, bounds = np.ones(len(votes)), [(1e-3, None)] * len(votes)
    return optimize.minimize(cost, start, jac=True, bounds=bounds).x


def weigh_singly(votes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Weights in step with each member's own inverse temperature. None crowds out another."""
    own = np.concatenate([stack(each[None], labels) for each in votes])
    own /= own.sum()
    return own * stack(np.tensordot(own, votes, 1)[None], labels)


def mixing_share(first: np.ndarray, second: np.ndarray, cases: np.ndarray) -> float:
    """The share of `first` in a mixture of two models: its posterior mean, up to a half.

    The prior is flat. It ends there since a network is sure even where it is wrong.

    Args:
        first: The probability that the first gives the true class of each row.
        second: The same for the second.
        cases: How many independent cases each row counts as.
    """
    shares = np.linspace(0, 1 / 2)[:, None]
    log_likelihood = np.log(shares * first + (1 - shares) * second + 1e-12) @ cases
    return float(special.softmax(log_likelihood) @ shares[:, 0])
