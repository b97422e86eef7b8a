"""Text files, a plain table or a LabVIEW measurement, parsed in chunks to spare memory."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from jaxpump.data.dates import LogTimes
from jaxpump.data.files import encoding_of
from jaxpump.data.files.column import Column
from jaxpump.data.files.table import collect
from jaxpump.data.files.text_layout import HEAD_LINES, TOO_WIDE, Kind, TableLayout, find_layout
from jaxpump.data.samples import BLOCK
from jaxpump.data.timing import SHORT_GAP
from jaxpump.errors import InputError

MAX_LINE = 1 << 16


def read(path: Path) -> Iterator[Column]:
    """The columns that hold numbers or times, and a rate that the titles state."""
    with path.open("rb") as raw:
        encoding = encoding_of(raw.read(MAX_LINE))
    with path.open(encoding=encoding, errors="replace") as file:
        head = list(islice(iter(lambda: file.readline(MAX_LINE), ""), HEAD_LINES))
        if any(len(line) >= MAX_LINE for line in head):
            raise InputError(TOO_WIDE)
        has_rows = any(line.startswith("X_Value") for line in head)
        is_lvm = has_rows and head[0].startswith("LabVIEW Meas")
        yield from (_parse_lvm if is_lvm else parse_table)(chain(head, file))


def parse_table(lines: Iterator[str], delimiter: str | None = None) -> Iterator[Column]:
    """The table's columns, then what the lines above it state or leave open."""
    head = list(islice(lines, HEAD_LINES))
    layout = find_layout([line.rstrip("\n") for line in head], delimiter)
    yield from collect(_chunks(chain(head[layout.skip :], lines), layout), layout)
    yield from layout.notes


class _LineStream(io.TextIOBase):
    """Lines as the file that pandas wants."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines

    def read(self, size: int | None = -1) -> str:
        return "".join(islice(self._lines, 4096))


def _chunks(lines: Iterator[str], layout: TableLayout) -> Iterator[pd.DataFrame]:
    """The rows, indexed by line number."""
    try:
        for chunk in pd.read_csv(
            _LineStream(lines),
            # In a lone column, `""` is a missing sample and no empty row.
            quoting=csv.QUOTE_NONE if len(layout.kinds) == 1 else csv.QUOTE_MINIMAL,
            sep=layout.delimiter,
            decimal=layout.decimal,
            header=None,
            names=range(len(layout.kinds)),
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
            chunksize=min(BLOCK, 8 * BLOCK // len(layout.kinds)),
        ):
            chunk.index += layout.skip + 1
            yield chunk
    except pd.errors.ParserError as error:
        if match := re.search(r"fields in line (\d+)", str(error)):
            raise InputError(
                f"line {int(match[1]) + layout.skip} has more cells than those above. Correct it."
            ) from error
        raise


def _parse_lvm(lines: Iterator[str]) -> Iterator[Column]:
    """The channels of all segments, joined, with their stated units and steps."""
    header = _heading("", lines)
    mark = header[-1][len("X_Value")]
    first = _segment(header, mark)
    titles = header[-1].rstrip(" \n").split(mark)
    if any(name.strip() not in ("", "Time") for name in first.get("X_Dimension", ())):
        raise InputError("its X axis is not time. Save the measured samples.")

    def rows() -> Iterator[str]:
        count = 0
        for line in lines:
            if line.startswith(("Channels", "X_Value", "***Start_Special")):
                heading = _heading(line, lines, "***End_Special" if line[0] == "*" else "X_Value")
                if line.startswith("Channels"):
                    _check_continues(first, _segment([*header, *heading], mark), count)
                yield from "\n" * len(heading)  # Messages count the file's lines.
            else:
                count += 1 if line.strip(f"{mark} \n") else 0
                yield line

    def by_column(key: str, blank: Any) -> list[Any]:
        return [blank, *first.get(key, ()), *[blank] * len(titles)][: len(titles)]

    stated = zip(titles, by_column("Y_Unit_Label", ""), strict=True)
    units = ["s" if title == "X_Value" else unit.strip() for title, unit in stated]
    kinds: list[Kind] = ["text" if title in ("Comment", "") else "empty" for title in titles]
    layout = TableLayout(mark, first["Decimal_Separator"], len(header), kinds, titles, units)
    steps, starts = by_column("Delta_X", 0), by_column("X0", None)
    for column in collect(_chunks(rows(), layout), layout):
        index = (column.position or 1) - 1
        if first.get("X_Columns") == "No" and steps[index] > 0:
            rate = float(f"{1 / steps[index]:.6g}")
            column = replace(column, rate=rate, start=starts[index])
        yield replace(column, gap_line=None)


def _heading(line: str, lines: Iterator[str], last: str = "X_Value") -> list[str]:
    found = [line]
    while not found[-1].startswith(last):
        found.append(next(lines))
    return found if line else found[1:]


def _segment(header: list[str], mark: str) -> dict[str, Any]:
    """The fields of the last segment in `header`, and those of the file."""
    import lvm_read

    kept = [line.rstrip(" \n") + "\n" for line in header if line.strip(f"{mark} \n")]
    # The library wants an empty line before each segment, and no other.
    found = lvm_read.read_str(re.sub(r"(?m)^(?=Channels\W)", "\n", "".join(kept)), mark)
    return found | found[found["Segments"] - 1]


def _check_continues(first: dict[str, Any], later: dict[str, Any], rows: int) -> None:
    for key in ("Channel names", "Y_Unit_Label", "Delta_X"):
        if str(first.get(key)) != str(later.get(key)):
            raise InputError(f"its {key} changes after {rows} rows. Save each part by itself.")
    if first.get("X_Columns") == "No" and {"X0", "Time", "Delta_X"} <= later.keys():
        step = first["Delta_X"][0]
        stamps = [f"{each.get('Date', [''])[0]} {each['Time'][0]}" for each in (first, later)]
        began, resumed = LogTimes().seconds(stamps)
        # Writers advance the segment's offset, its time of day, or both.
        moves = [move for move in (later["X0"][0] - first["X0"][0], resumed - began) if move]
        misses = [abs(move - rows * step) for move in moves] or [0]
        if min(misses) > step + 2e-3 * rows * step or max(misses) > SHORT_GAP:
            raise InputError(f"a segment starts after a gap, at row {rows}. Cut the file there.")
