"""Nested named tuples as JSON data beside a nested tree of arrays, and back."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

# Each array is a folder on disk, so those of a longer list, such as a fleet's, share one.
_LONGEST_LIST = 4

Tree = dict[str, Any]


def to_plain(value: Any, way: tuple[str, ...], tree: Tree) -> Any:
    """`value` as JSON data. Its arrays go into `tree`, below the keys `way`."""
    return _to_plain(value, way, tree, None)


def _to_plain(value: Any, way: tuple[str, ...], tree: Tree, pack: bytearray | None) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if pack is None:
            return {"array": _put(tree, way, array)}
        start = len(pack)
        pack += array.tobytes()
        return {"packed": [start, array.dtype.str, list(array.shape)]}
    if hasattr(value, "_asdict"):
        return _to_plain(value._asdict(), way, tree, pack) | {"type": type(value).__name__}
    if isinstance(value, Mapping):
        return {"fields": {k: _to_plain(v, (*way, k), tree, pack) for k, v in value.items()}}
    if not isinstance(value, tuple | list):
        return value
    own = bytearray() if pack is None and len(value) > _LONGEST_LIST else pack
    items = [_to_plain(item, (*way, str(at)), tree, own) for at, item in enumerate(value)]
    if own and pack is None:
        return {"items": items, "pack": _put(tree, way, np.frombuffer(own, np.uint8))}
    return items


def _put(tree: Tree, way: tuple[str, ...], array: np.ndarray) -> list[str]:
    for key in way[:-1]:
        tree = tree.setdefault(key, {})
    tree[way[-1]] = array
    return list(way)


def from_plain(
    data: Any, tree: Tree, types: Mapping[str, Callable[..., Any]], pack: Any = None
) -> Any:
    """The reverse of `to_plain`, with tuples for lists. Only the named `types` are ever made."""
    if isinstance(data, list):
        return tuple(from_plain(item, tree, types, pack) for item in data)
    if not isinstance(data, dict):
        return data
    if "array" in data:
        return _get(tree, data["array"])
    if "items" in data:
        return from_plain(data["items"], tree, types, _get(tree, data["pack"]))
    if "packed" in data:
        start, dtype, shape = data["packed"]
        return np.ndarray(shape, dtype, pack, start).copy()
    fields = {key: from_plain(item, tree, types, pack) for key, item in data["fields"].items()}
    return types[data["type"]](**fields) if "type" in data else fields


def _get(tree: Any, way: list[str] | str) -> np.ndarray:
    # Format 2 has one flat key for each array.
    for key in [way] if isinstance(way, str) else way:
        tree = tree[key]
    return tree
