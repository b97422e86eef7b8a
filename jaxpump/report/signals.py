"""The figure of what the model is shown: a typical window of each class at each condition."""

from collections.abc import Container, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxpump.report.chart import Line, outline, round_ticks
from jaxpump.report.style import FAINT, INK, PLAIN, add_legend, axes_or_new, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from jaxpump.diagnosis.model import Model
    from jaxpump.report.panels import Plot

_SOURCE_COLOURS = ("#6fa8dc", "#f0b36b", "#b79ad8", "#e39aa4", "#b8a088", "#a9b4c0")
_TRACE_HEIGHT = 0.72


def plot_signals(
    model: "Model",
    channel: int = 0,
    *,
    classes: Sequence[Any] | None = None,
    domains: Container[str] | None = None,
    most_points: int = 1024,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """A row for each class, all on one scale. The target's rows follow the model's diagnoses.

    Of a fused view, it draws the spectrum that has most of the vote.

    Args:
        model: A fitted model.
        channel: Index of the sensor.
        classes: The rows; by default all.
        domains: Names of the sources and the target to draw; by default all.
        most_points: Longer traces keep only their peaks and troughs.
        legend: Name the conditions beside the axes.
        ax: Where to draw.
    """
    ax, panel = axes_or_new(ax), leading_panel(model)
    by_class = typical_lines(model, panel, channel)
    low, high = value_range(by_class)
    scale, ticks = _TRACE_HEIGHT / (high - low), round_ticks(low, high, 4)
    rows = model.classes if classes is None else classes
    drawn = {}
    marks: dict[float, str] = {}
    for row, label in enumerate(rows):
        for x, y, shade, name, _ in by_class[label]:
            if domains is None or name in domains:
                kept = outline(y, most_points)
                [drawn[name]] = ax.plot(x[kept], scale * (y[kept] - low) - row, c=shade, lw=0.9)
        marks |= {scale * (at - low) - row: text for at, text in (ticks[0], ticks[-1])}
        place = ax.get_yaxis_transform()
        ax.text(
            0.01, 0.86 - row, short(label), transform=place, va="center", weight="bold", **PLAIN
        )
        if row:
            ax.axhline(0.98 - row, color=FAINT, linewidth=0.6)
    ax.set_yticks(list(marks), list(marks.values()), fontsize="small")
    ax.set_ylabel(panel.curves[0].title(channel), **PLAIN)
    ax.set(xlabel=panel.axis_title, ylim=(0.96 - len(rows), 1), xmargin=0)
    ax.spines[["top", "right"]].set_visible(False)
    if legend:
        add_legend(ax, {name: drawn[name] for name, _ in domain_colours(model) if name in drawn})
    return ax


def leading_panel(model: "Model") -> "Plot":
    """The window itself, or of a fused view the spectrum whose members have most of the vote."""
    from jaxpump.report.panels import panels, window_panel

    if model.spec is None or len(model.spec.parts) == 1:
        return window_panel(model.spec, *model.window_shape)
    shares = {member["name"]: member["share"] for member in model.metrics.get("members", [])}
    parts = model.spec.parts
    return max(
        (panel for panel in panels(model) if panel.kind != "bars"),
        key=lambda panel: sum(shares.get(p.name, 0) for p in parts if p.points in panel.parts),
    )


def typical_lines(model: "Model", panel: "Plot", channel: int) -> dict[Any, list[Line]]:
    """For each class, a line for each domain that has it."""
    read, examples = panel.curves[0].read, model.record.examples
    return {
        label: [
            Line(panel.axis, read(window)[:, channel], shade, name)
            for (name, shade), window in zip(
                domain_colours(model), examples[:, index], strict=False
            )
            if not np.isnan(window).all()
        ]
        for index, label in enumerate(model.classes)
    }


def value_range(by_class: dict[Any, list[Line]]) -> tuple[float, float]:
    """The lowest and the highest value of all `typical_lines`, which are never equal."""
    values = [line.y for lines in by_class.values() for line in lines]
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return (low, high) if high > low else (low - 1, high + 1)


def domain_colours(model: "Model") -> list[tuple[str, str]]:
    """The name and colour of each source, and then of each target. The last target is dark."""
    domains = model.metrics["domains"]
    return [
        (domain["name"], INK)
        if domain is domains[-1] and domain["role"] == "target"
        else (domain["name"], _SOURCE_COLOURS[index % len(_SOURCE_COLOURS)])
        for index, domain in enumerate(domains)
    ]
