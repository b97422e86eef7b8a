"""HDF5 files, MAT 7.3 among them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from jaxpump.data.files.column import Column, array_columns, matlab_object, memory_columns

_MAX_DEPTH = 16  # Links can form loops.
_PACKING = ("scale_factor", "add_offset", "_fillvalue", "missing_value")


def read(path: Path) -> Iterator[Column]:
    """Numeric datasets, and numeric attributes as scalars inside their owner."""
    with h5py.File(path, "r") as file:
        yield from _walk(path, (), file)


def _walk(path: Path, names: tuple[str, ...], node: Any) -> Iterator[Column]:
    if node is None or len(names) > _MAX_DEPTH:
        return
    attributes = {key.lower(): value for key, value in node.attrs.items()}
    if {"matlab_empty", "matlab_object_decode", "matlab_sparse"} & attributes.keys():
        yield matlab_object(names, _text(attributes.get("matlab_class")))
        return
    if _text(attributes.get("matlab_class")) == "char":
        yield from memory_columns(names, "".join(map(chr, np.ravel(node[()]))))
        return
    for key, value in attributes.items():
        if np.size(value) == 1:
            yield from memory_columns((*names, key), _number(value))
    if isinstance(node, h5py.Group):
        for key in node:
            if not key.startswith("#"):  # MATLAB's own bookkeeping.
                yield from _walk(path, (*names, key), node.get(key))
    elif not isinstance(node, h5py.Dataset) or node.shape is None:
        return
    elif h5py.check_ref_dtype(node.dtype):
        for index, reference in enumerate(np.ravel(node[()])):
            # A struct array's field has no class of its own, and is named as in version 7.
            is_field = path.suffix.lower() == ".mat" and "matlab_class" not in attributes
            at = len(names) - 1 if is_field else len(names)
            yield from _walk(path, (*names[:at], str(index + 1), *names[at:]), node.file[reference])
    elif h5py.check_string_dtype(node.dtype) and node.size == 1:
        yield from memory_columns(names, _number(node[()]))
    else:
        unit = _text(attributes.get("unit", attributes.get("units")))
        packing = {
            k: float(_number(np.ravel(v)[0])) for k, v in attributes.items() if k in _PACKING
        }
        fetch = partial(_fetch, path, node.name, {} if node.dtype.names else packing)
        yield from array_columns(names, node.shape, node.dtype, fetch, unit)


def _fetch(path: Path, name: str, packing: dict[str, float], index: tuple) -> np.ndarray:
    with h5py.File(path, "r") as file:
        values = file[name][index]
    if not packing:
        return values
    missing = np.isin(values, [packing.get(key, np.nan) for key in _PACKING[2:]])
    values = np.where(missing, np.nan, values)
    return values * packing.get("scale_factor", 1) + packing.get("add_offset", 0)


def _text(value: Any) -> str | None:
    item = np.ravel(value)[0] if np.size(value) == 1 else None
    text = item.decode(errors="replace") if isinstance(item, bytes) else item
    return str(text).strip() or None if isinstance(text, str) else None


def _number(value: Any) -> Any:
    """Loggers often store a rate as text."""
    text = _text(value)
    return float(text) if text and text.replace(".", "", 1).isdecimal() else text or value
