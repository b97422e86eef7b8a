"""Spreadsheets. Each sheet is read as the text table that it shows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from jaxpump.data.files.column import Column, left_out, refused
from jaxpump.data.files.text import parse_table
from jaxpump.data.files.text_layout import HEAD_LINES, stated_rates, usual_kind
from jaxpump.errors import InputError
from jaxpump.names import tidy


def sheets(path: Path) -> Iterator[tuple[str, Iterator[str]]]:
    """Each visible sheet's name and its rows, as lines with tabs between the cells."""
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                rows = cells.to_python(skip_empty_area=False, preserve_errors=True)
                yield sheet.name, ("\t".join(map(_text, row)) + "\n" for row in rows)


def read(path: Path) -> Iterator[Column]:
    """The columns of every sheet that holds a table, with the sheet as their parent."""
    for name, lines in sheets(path):
        head = list(islice(lines, HEAD_LINES))
        firsts = [line.strip().split("\t")[0] for line in head if line.strip()]
        # Each row of a list of properties, or of notes, starts with words of its own.
        is_list = 0.8 * len(firsts) < len(set(firsts)) < 200 and usual_kind(firsts) == "text"
        if is_list or not any(usual_kind([c]) == "number" for c in "\t".join(head).split("\t")):
            yield from [*stated_rates(head), left_out(f"sheet {name}", "no table")]
            continue
        try:
            columns = list(parse_table(chain(head, lines), "\t"))
        except InputError as error:
            columns = [refused(("sheet",), str(error))]
        for column in columns:
            if column.problem and len(column.samples):
                advice = "Or choose another sheet with --signal."
                column = replace(column, problem=f"sheet '{name}': {column.problem} {advice}")
            yield replace(column, parents=(name, *column.parents))


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    text = tidy(getattr(cell, "value", cell))  # An error cell has a value such as #DIV/0!.
    return '"{}"'.format(text.replace('"', '""')) if '"' in text else text
