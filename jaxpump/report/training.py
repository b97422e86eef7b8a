"""Figures of how a fit went."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from jaxpump.errors import InputError
from jaxpump.report.chart import Chart, Line, draw
from jaxpump.report.style import ACCENT, PLAIN, axes_or_new, colour, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 200
_TITLES = {
    "loss": "Total",
    "classification": "Classification",
    "discrepancy": "Discrepancy",
    "trade_off": "Weight of the adaptation",
}


def plot_losses(
    history: Mapping[str, ArrayLike],
    terms: Sequence[str] = ("classification", "discrepancy", "trade_off"),
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """Columns of `model.record.history` by step. Those that stay at zero are left out.

    A long fit is drawn as 200 means of neighbouring steps.
    """
    ax = draw(Chart("Losses", loss_lines(history, terms), "Training step", ""), ax)
    ax.locator_params(axis="x", integer=True, nbins=6)
    return ax


def loss_lines(history: Mapping[str, ArrayLike], terms: Sequence[str]) -> list[Line]:
    """What `plot_losses` draws."""
    if missing := [term for term in terms if term not in history]:
        raise InputError(f"The history has no {missing[0]}. Use one of {', '.join(history)}.")
    lines = []
    for index, term in enumerate(terms):
        values = np.asarray(history[term], float)
        if not values.any():
            continue
        edges = np.linspace(0, len(values), min(len(values), _MOST_POINTS) + 1).astype(int)
        steps = (edges[:-1] + 1 + edges[1:]) / 2
        means = np.add.reduceat(values, edges[:-1]) / np.diff(edges)
        style = "dashed" if term == "trade_off" else "solid"
        lines.append(Line(steps, means, colour(index), _title(term), style))
    return lines


def _title(term: str) -> str:
    if term.startswith("gradient_"):
        return f"{_title(term.removeprefix('gradient_'))} gradient"
    return _TITLES.get(term, term)


def plot_source_weights(weights: Mapping[str, float], *, ax: "Axes | None" = None) -> "Axes":
    """A bar for each source's share of the vote, from `model.source_weights`."""
    ax, rows = axes_or_new(ax), range(len(weights))
    bars = ax.barh(rows, list(weights.values()), height=0.6, color=ACCENT)
    ax.bar_label(bars, fmt="{:.2f}", padding=3)
    ax.set_yticks(rows, list(map(short, weights)), **PLAIN)
    ax.set(xlim=(0, 1.1), ylim=(len(weights) - 0.5, -0.5), xlabel="Share of the vote")
    ax.spines[["top", "right"]].set_visible(False)
    return ax
