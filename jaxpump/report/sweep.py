"""A sweep's tables for people: names for its values, its ranking as text, and its charts."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import optax
import pandas as pd

from jaxpump.methods import Method
from jaxpump.report.chart import Chart, Line, Ticks, log_ticks
from jaxpump.report.style import ACCENT, FAULT, INK, MUTED, short

_MOST_POINTS, _MOST_TICKS = 400, 8


def ranking_text(top: pd.DataFrame, runs: pd.DataFrame, swept: list[str]) -> pd.DataFrame:
    """The `top` rows of a ranking of `runs`, with only the columns that say something."""
    columns = {"rank": top["rank"].astype(str)}
    columns |= {name: top[name].map(labels(runs[name])) for name in swept}
    columns["score"] = _numbers(top["score"], "{:.3f}")
    if top["score_spread"].notna().any():
        columns["spread"] = _numbers(top["score_spread"], "{:.3f}")
    if (top["budget"] < 1).any():
        columns["length"] = top["budget"].map(lambda b: f"1/{1 / b:g}" if b < 1 else "full")
    if top["failed"].any():
        columns["failed"] = top["failed"].astype(str) + " of " + top["runs"].astype(str)
    if "oracle_accuracy" in top:
        columns["accuracy (oracle)"] = _numbers(top["oracle_accuracy"], "{:.1%}")
    return pd.DataFrame(columns)


def score_chart(runs: pd.DataFrame, name: str) -> Chart:
    """A dot for each run's score at its value of the column `name`. Failed runs lie below."""
    values = runs[name]
    ticks: Ticks | None = None
    numeric = pd.api.types.is_any_real_numeric_dtype(values)
    if not numeric or values.nunique() <= _MOST_TICKS:
        codes, distinct = pd.factorize(values, sort=numeric)
        ticks = list(enumerate(distinct.map(labels(values))))
        values = pd.Series(codes, values.index)
    elif values.min() > 0 and values.median() < values.max() / 3:  # Drawn log-uniformly.
        values = np.log10(values)
        ticks = log_ticks(values.min(), values.max())
    lowest, highest = np.nan_to_num([runs["score"].min(), runs["score"].max()])
    points = runs.assign(x=values, y=runs["score"].fillna(lowest - (highest - lowest or 1) / 10))
    # The best runs are always drawn, and the rest at even steps down the order.
    order = runs.sort_values(["budget", "score"], ascending=False).index
    stride = math.ceil(len(runs) / _MOST_POINTS)
    drawn = points.loc[runs.index.isin([*order[:20], *order[::stride]])]
    kinds = [
        (drawn[drawn["status"] == "dropped"], MUTED, "Dropped early", "dots"),
        (drawn[drawn["status"] == "ok"], ACCENT, "Run", "dots"),
        (drawn[~drawn["status"].isin(["ok", "dropped"])], FAULT, "Failed, no score", "squares"),
    ]
    if values.nunique() <= _MOST_TICKS:
        means = points[points["status"] == "ok"].groupby("x", as_index=False)[["y"]].mean()
        kinds.append((means, INK, "Mean", "squares"))
    lines = [Line(part["x"], part["y"], *look) for part, *look in kinds if len(part)]
    chart = Chart(f"Score by {name}", lines, name, "Score", x_ticks=ticks)
    # Words have room only one below the other.
    return chart if numeric else chart.transposed()


def cells(values: Sequence[Any]) -> list[Any]:
    """One setting's values as a table holds them. Different objects never share a name."""
    objects = {repr(value): value for value in values if not isinstance(value, Real | str)}
    names: dict[str, str] = {}
    taken: Counter[str] = Counter()
    for key, value in objects.items():
        name = _name(value)
        taken[name] += 1
        # Optimisers have no names at all, so even the first has a number.
        names[key] = f"{name} {taken[name]}" if taken[name] > 1 or name == "optax" else name
    return [names.get(repr(value), value) for value in values]


def _name(value: Any) -> str:
    if value is None:
        return "none"
    if isinstance(value, optax.GradientTransformation):
        return "optax"
    if isinstance(value, Method):
        return value.name
    # A Linen module prints over several lines, and an address would differ at every run.
    text = " ".join(re.sub(r" at 0x[0-9a-fA-F]+|# attributes", "", repr(value)).split())
    return getattr(value, "__name__", None) or text.replace("( ", "(").replace(" )", ")")


def labels(column: pd.Series) -> dict[Any, str]:
    """A short label for each cell. A long one is numbered, since a cut could lose what differs."""
    distinct = column.unique()
    found = {value: f"{value:g}" if isinstance(value, float) else str(value) for value in distinct}
    for number, value in enumerate(filter(is_long, distinct), 1):
        found[value] = f"{column.name} #{number}"
    return found


def is_long(value: Any) -> bool:
    """Whether `labels` numbers this cell."""
    return isinstance(value, str) and short(value) != value


def _numbers(values: pd.Series, spec: str) -> pd.Series:
    return values.map(lambda value: "-" if pd.isna(value) else spec.format(value))
