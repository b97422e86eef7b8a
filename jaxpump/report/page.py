"""The HTML pages."""

from html import escape

from jaxpump.inference.diagnoser import Diagnoser
from jaxpump.report.text import describe_fit


def fit_page(model: Diagnoser) -> str:
    """`report.html` of a fit."""
    return f"<!doctype html><meta charset=utf-8><title>jaxpump</title>{fit_card(model)}"


def fit_card(model: Diagnoser) -> str:
    """A summary for notebooks."""
    return f"<pre>{escape(describe_fit(model.metrics))}</pre>"
