"""What every page is made with: escaping templates, and Matplotlib figures as inline SVG."""

import io
import re
import warnings
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from jaxpump.report.chart import figures, lay_out
from jaxpump.report.matrices import row_shares
from jaxpump.report.predictions import indicator_of
from jaxpump.report.style import INK, MUTED

# Narrow enough to be read on a phone; a desktop shows two side by side.
_WIDTH = 4.6
_LOOK = {
    "svg.fonttype": "none",
    "svg.hashsalt": "jaxpump",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 10,
    "axes.edgecolor": MUTED,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_TAG = re.compile(r"<[^>]+>\s*?(?=<)|<[^>]+>")
_NEEDLESS = re.compile(r'(?<=<g) id="[^"]*"| xmlns\S*"|\s+(?=[ML] )|(?<=[ML]) |\s+$')
_COORDINATES = re.compile(r' [dxy]="[^"]*"')
_FINE_DIGITS = re.compile(r"(?<=\.\d)\d+")


def render(template: str, **values: Any) -> str:
    """Fill a file of `templates/`. All text is escaped; a page extends `base.html`."""
    return _environment().get_template(template).render(values)


def inline_svg(
    draw: Callable[..., object],
    description: str,
    *,
    height: float = 3.2,
    left: float = 0.5,
    bottom: float = 0.5,
) -> Markup:
    """A figure whose text the browser sets, in whatever script it is.

    Args:
        draw: Draws on the axes that it is given as `ax`.
        description: What a screen reader says.
        height: In inches; the width is 4.6.
        left: Inches kept for tick labels. Fixed margins take half the time of fitted ones.
        bottom: Likewise.
    """
    from matplotlib import style
    from matplotlib.figure import Figure

    file = io.StringIO()
    with style.context(["default", _LOOK]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure(figsize=(_WIDTH, height))
        size = ((_WIDTH - left - 0.2) / _WIDTH, (height - bottom - 0.1) / height)
        draw(ax=figure.add_axes((left / _WIDTH, bottom / height, *size)))
        figure.savefig(file, format="svg", metadata=_NO_METADATA, transparent=True)
    body = _TAG.sub(_compact, file.getvalue().partition("<svg")[2])
    box, _, content = body.partition(">")
    [view] = re.findall(r'viewBox="(.*?)"', box)
    opening = Markup('<svg viewBox="{}" role="img" aria-label="{}">').format(view, description)
    return opening + Markup(content)


def _compact(tag: re.Match[str]) -> str:
    """A tenth of a point is fine enough, and makes a curve less than half as long."""
    rounded = _COORDINATES.sub(lambda numbers: _FINE_DIGITS.sub("", numbers[0]), tag[0])
    return _NEEDLESS.sub("", rounded)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("jaxpump.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "date": _date,
        "figures": figures,
        "indicator": indicator_of,
        "lay_out": lay_out,
        "percent": _percent,
        "row_shares": row_shares,
    }
    return environment


def _percent(share: float, decimals: int = 0) -> str:
    """Only the whole shows as 100 %."""
    shown = min(100 * share, 100 - 0.1**decimals) if share < 1 else 100
    return f"{shown:.{decimals}f}\N{NO-BREAK SPACE}%"


def _date(time: datetime | str) -> str:
    """To the minute, with the zone if it has one."""
    time = datetime.fromisoformat(time) if isinstance(time, str) else time
    return (
        f"{time.day} {time:%b %Y}".replace(" ", "\N{NO-BREAK SPACE}")
        + f", {time:%H:%M %Z}".rstrip()
    )
