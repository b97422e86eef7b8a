"""MATLAB files: versions 4 to 7 are loaded whole, and 7.3 is HDF5."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, matlab, whosmat

from jaxpump.data.formats.column import Column, memory_columns
from jaxpump.errors import InputError

MAX_VALUES = 1 << 28
MAX_BYTES = 2 << 30


def read(path: Path) -> Iterator[Column]:
    """The numeric variables, including those in structs and cells."""
    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] == 2:
            from jaxpump.data.formats import hdf5

            yield from hdf5.read(path)
            return
        if (
            path.stat().st_size > MAX_BYTES
            or sum(math.prod(shape) for _, shape, _ in whosmat(file)) > MAX_VALUES
        ):
            raise InputError(
                f"a MAT file older than 7.3 is loaded whole, up to {MAX_BYTES >> 30} GiB or "
                f"{MAX_VALUES:,} values. Save it with -v7.3."
            )
        variables = loadmat(file, simplify_cells=True)
    yield from _walk(path, (), variables)


def _walk(path: Path, names: tuple[str, ...], value: Any) -> Iterator[Column]:
    if isinstance(value, dict):
        for key, item in value.items():
            if not key.startswith("__"):
                yield from _walk(path, (*names, key), item)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        for index, item in enumerate(value if isinstance(value, list) else value.ravel()):
            yield from _walk(path, (*names, str(index + 1)), item)
    elif isinstance(value, int | float | str | np.ndarray) and not isinstance(
        value, matlab.MatlabOpaque
    ):
        yield from memory_columns(path, names, value)
