"""A `Comparison.table` as a chart, plain text, Markdown and LaTeX. Names stay text in each."""

import re
from functools import partial
from html import escape

import numpy as np
import pandas as pd

from jaxpump.report.chart import Chart, Line
from jaxpump.report.style import ACCENT, INK, MUTED, short

Grid = tuple[str, list[list[str]]]
"""A caption and rows of text: the titles, and then a row for each method."""

_TITLES = {
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "macro_f1": "Macro F1",
    "lowest_recall": "Lowest recall of a class",
}
_MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]|~$]")
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    # After a row's end, these two would be read as its options.
    | {"[": "{[}", "*": "{*}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "†": r"$\dagger$"}
)


def grids(table: pd.DataFrame, note: str) -> list[Grid]:
    """The scores, whose caption ends with `note`, and the gains. Each target has a column."""
    seeds, control, metric = table[["runs", "control", "metric"]].iloc[0]
    spread = f"mean and 95 % interval over {seeds} seeds" if seeds > 1 else "one seed"
    mark = "SIMULATED recordings. " if "simulated" in table else ""
    notes = " † marks a failed run, which scores 0." if table["failed"].any() else ""
    notes += f" {note}".rstrip()
    titles = ["method", *map(_one_line, table["target"].unique())]
    failed_control = table.loc[table["method"] == control, "failed"].to_numpy()
    scores, gains = [titles], [titles]
    for method, own in table.groupby("method", sort=False):
        name, failed = _one_line(str(method)), own["failed"].to_numpy()
        scores.append([name, *map(_cell, own["mean"], own["high"], failed)])
        if method != control:
            paired = own["difference"], own["difference_high"], failed + failed_control
            gains.append([name, *map(partial(_cell, sign="+z"), *paired)])
    return [
        (f"{mark}{_TITLES[metric]} on each target, in %: {spread}.{notes}", scores),
        (f"{mark}Points gained over {_one_line(control)} with the same seed: {spread}.", gains),
    ]


def plain(tables: list[Grid]) -> str:
    """What the `compare` command prints."""
    lines = []
    for caption, rows in tables:
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines += ["", caption]
        for name, *cells in rows:
            lines.append("   ".join([name.ljust(first), *map(str.rjust, cells, widths)]))
    return "\n".join(lines[1:])


def markdown(tables: list[Grid]) -> str:
    """Pipe tables, each below its caption."""

    def safe(text: str) -> str:
        return _MARKDOWN_MARKS.sub(r"\\\g<0>", escape(text, quote=False))

    lines = ["<!-- Written by jaxpump compare -->"]
    for caption, rows in tables:
        titles, *body = (f"| {' | '.join(map(safe, row))} |" for row in rows)
        lines += ["", safe(caption), "", titles, "|---|" + "--:|" * (len(rows[0]) - 1), *body]
    return "\n".join(lines) + "\n"


def latex(tables: list[Grid]) -> str:
    """A `table` environment for each."""
    lines = [r"% Written by jaxpump compare. Needs \usepackage{booktabs}."]
    for caption, rows in tables:
        titles, *body = (" & ".join(t.translate(_LATEX) for t in row) + r" \\" for row in rows)
        body = [re.sub(r"(?<=& )-(?=\d)", "$-$", line) for line in body]
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{caption.translate(_LATEX)}}}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}", r"\toprule", titles]
        lines += [r"\midrule", *body, r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def gain_chart(table: pd.DataFrame) -> Chart:
    """Each method's gain over the control, over all targets and on each."""
    control = table["control"].iloc[0]
    rows = table[table["method"] != control]
    codes, methods = pd.factorize(rows["method"])
    places, gains = -codes, 100 * rows["difference"].to_numpy()
    ends = 100 * rows[["difference_low", "difference_high"]].to_numpy()
    overall = (rows["target"] == rows["target"].iloc[-1]).to_numpy()
    lines = [Line(np.zeros(2), np.array([0.5, 0.5 - len(methods)]), INK, style="dashed")]
    if not overall.all():
        lines.append(Line(gains[~overall], places[~overall], MUTED, "One target", "squares"))
    for interval, place in zip(ends[overall], places[overall], strict=True):
        lines.append(Line(interval, np.full(2, place), ACCENT))
    name = "Mean" if np.isnan(ends).any() else "Mean, 95 % interval"
    lines.append(Line(gains[overall], places[overall], ACCENT, name, "dots"))
    simulated = " (simulated)" if "simulated" in table else ""
    title = f"Points gained over {short(control)}{simulated}"
    ticks = [(-code, short(method)) for code, method in enumerate(methods)]
    return Chart("Each method's gain over the control", lines, title, "", y_ticks=ticks)


def _cell(centre: float, high: float, failed: int, sign: str = "") -> str:
    spread = "" if pd.isna(high) else f" ± {100 * (high - centre):.1f}"
    return f"{100 * centre:{sign}.1f}{spread}{' †' if failed else ''}"


def _one_line(text: str) -> str:
    return " ".join(text.split())
