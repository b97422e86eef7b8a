"""What the commands that train or predict share: settings and the progress bar."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from jaxpump.errors import InputError

_PYTHON_ONLY = ("network", "extractor", "discrepancy", "discrepancy_settings")


def parse_value(text: str) -> Any:
    """A number, a truth value or `none` as such, and anything else as text."""
    try:
        return json.loads(text.strip().lower().replace("none", "null"))
    except ValueError:
        try:
            return float(text)
        except ValueError:
            return text.strip()


def split_setting(pair: str) -> tuple[str, str]:
    """The name and the text of `NAME=VALUE`."""
    name, equals, text = pair.partition("=")
    name = name.strip().replace("-", "_")
    if not equals or name in _PYTHON_ONLY:
        raise InputError(f"Cannot set '{pair}'. Give a plain value, as in dropout=0.2.")
    return name, text.strip()


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each stage, on stderr and only in a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        stages: dict[str, Any] = {}

        def show(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage)
            bars.update(stages[stage], completed=done, total=total)

        yield show
