"""CSV whose text a spreadsheet shows as text, and never runs as a formula."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

_SIGNED_NUMBER = re.compile(r"[+-][0-9]+(\.[0-9]+)?")
# Some spreadsheets start a cell at a semicolon or a tab, and some accept full-width signs.
_FORMULA = re.compile(r"^(?=')|(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])")


def as_text(text: str) -> str:
    """`text` with an apostrophe wherever a formula could start. A plain number is left alone.

    A leading apostrophe is doubled, so a reader can always remove the first one.
    """
    return text if _SIGNED_NUMBER.fullmatch(text) else _FORMULA.sub("'", text)


def write_rows(stream: TextIO, rows: Iterable[Iterable[Any]]) -> None:
    """Write CSV: text by `as_text`, truth as `true` or `false`, and `None` as an empty cell."""
    csv.writer(stream, lineterminator="\n").writerows(map(_cell, row) for row in rows)


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write a CSV file whose header is the keys that `rows` share."""
    with path.open("w", encoding="utf-8", newline="") as file:
        write_rows(file, [rows[0].keys(), *(row.values() for row in rows)])


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    # Before Python 3.13, a lone carriage return would go unquoted and end the row.
    return as_text(value.replace("\r", "\n")) if isinstance(value, str) else value
