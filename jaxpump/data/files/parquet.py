"""Parquet tables, read as text tables are, but with each column's type as the file states it."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet, types

from jaxpump.data.files.column import Column, left_out, seconds
from jaxpump.data.files.table import collect
from jaxpump.data.files.text_layout import HEAD_LINES, Kind, TableLayout, usual_kind


def read(path: Path) -> Iterator[Column]:
    """The columns of numbers, truth values and times."""
    with parquet.ParquetFile(path) as file:
        fields = []
        for field in file.schema_arrow:
            if types.is_nested(field.type) or "binary" in str(field.type):
                yield left_out(field.name, "no measurement")
            else:
                fields.append(field)
        names = [field.name for field in fields]
        head: pa.RecordBatch = next(file.iter_batches(HEAD_LINES, columns=names), [])
        kinds = [_kind(array) for array in head]
        layout = TableLayout("", ".", 0, kinds, names, [_unit(field) for field in fields])
        yield from collect(_chunks(file, names), layout)


def _unit(field: pa.Field) -> str:
    stated = {key.lower(): value for key, value in (field.metadata or {}).items()}
    return stated.get(b"unit", stated.get(b"units", b"")).decode()


def _kind(array: pa.Array) -> Kind:
    cells = _cells(array)
    if types.is_temporal(array.type) and not types.is_date(array.type):
        return "clock"
    return "number" if cells.dtype.kind == "f" else usual_kind(cells.fillna("").tolist())


def _cells(array: pa.Array) -> pd.Series:
    """Floats, which count seconds for instants and durations, or else text."""
    if types.is_dictionary(array.type):
        array = array.dictionary_decode()
    kind = array.type
    if types.is_decimal(kind) or types.is_boolean(kind) or types.is_integer(kind):
        return array.cast(pa.float64(), safe=False).to_pandas()
    if types.is_floating(kind) or types.is_timestamp(kind) or types.is_duration(kind):
        return pd.Series(seconds(array.to_numpy(zero_copy_only=False)))
    return array.to_pandas().astype("string")


def _chunks(file: parquet.ParquetFile, names: list[str]) -> Iterator[pd.DataFrame]:
    row = 1
    for batch in file.iter_batches(columns=names):
        chunk = pd.DataFrame(dict(enumerate(map(_cells, batch))))
        chunk.index += row
        row += len(chunk)
        yield chunk
