"""A bundle: a tree of arrays and some JSON data, saved together as an Orbax checkpoint.

A bundle's folder holds one numbered step. A new save appears by one rename, after it has been
read back, and only then is the last one removed. Other files in the folder are left alone.
Reading needs neither Orbax nor JAX, whose imports would take most of a prediction's time.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from jaxpump.errors import InputError
from jaxpump.new_files import staging
from jaxpump.store import orbax_step

FORMAT_VERSION = 3
_INCOMING, _OUTGOING = ".jaxpump-incoming", ".jaxpump-outgoing"


def digest(arrays: Any, facts: Any = None) -> str:
    """A checksum of arrays in nested dicts, lists and tuples, and of JSON data."""
    total = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
    for place, leaf in _leaves(arrays):
        array = np.ascontiguousarray(leaf)
        total.update(f"{place} {array.dtype} {array.shape}".encode())
        total.update(array.tobytes())
    return total.hexdigest()


def save_bundle(folder: Path, arrays: dict[str, Any], facts: dict[str, Any]) -> None:
    """Save `arrays` and the JSON data `facts`, in place of the bundle that `folder` held.

    `arrays` nests dicts with text keys, lists and `None`. Tuples come back as lists.
    """
    header = {"format_version": FORMAT_VERSION, "sha256": digest(arrays, facts), "facts": facts}
    with staging(folder / _INCOMING) as incoming:
        orbax_step.write(incoming, arrays, header)
        try:
            _read(incoming)
        except InputError as error:
            raise OSError("what was saved does not read back, so nothing was replaced") from error
        _install(incoming, folder)


def load_bundle(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arrays and facts last saved in `folder`. The facts gain its `format_version`."""
    steps = _steps(folder)
    if not steps:
        raise _damaged(folder, "it holds no finished save")
    try:
        return _read(steps[-1])
    except InputError:
        if _steps(folder)[-1:] == steps[-1:]:
            raise
        # Another process replaced the step while it was being read.
        return load_bundle(folder)


def holds_bundle(folder: Path) -> bool:
    """Whether a save into `folder` has ever finished."""
    return bool(_steps(folder))


def move_bundle(source: Path, folder: Path) -> None:
    """Make the bundle in `source` that of `folder`. Repeating it completes a move that was cut."""
    for step in _steps(source):
        _install(step, folder)
    _remove_steps(folder, keep=1)


def remove_bundle(folder: Path) -> None:
    """Remove what `save_bundle` wrote, and the folder if nothing else is in it."""
    shutil.rmtree(folder / _INCOMING, ignore_errors=True)
    _remove_steps(folder, keep=0)
    with suppress(OSError):
        folder.rmdir()


def _leaves(tree: Any, place: str = "") -> Iterator[tuple[str, Any]]:
    """Each array and its place, in the order and spelling of `jax.tree_util.keystr`."""
    if isinstance(tree, Mapping):
        for key in sorted(tree):
            yield from _leaves(tree[key], f"{place}[{key!r}]")
    elif isinstance(tree, list | tuple):
        for index, branch in enumerate(tree):
            yield from _leaves(branch, f"{place}[{index}]")
    elif tree is not None:
        yield place, tree


def _read(step: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    try:
        header = orbax_step.read_header(step)
        version, facts = header["format_version"], header["facts"]
        if version > FORMAT_VERSION:
            raise InputError(
                f"{step.parent} has format {version}, and this jaxpump reads up to "
                f"{FORMAT_VERSION}. Upgrade jaxpump."
            )
        arrays = orbax_step.read_arrays(step, header)
        whole = digest(arrays, facts) == header["sha256"]
    except (InputError, PermissionError):
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise _damaged(step.parent, "a file is missing or cut short") from error
    if not whole:
        raise _damaged(step.parent, "its checksum does not match")
    return arrays, facts | {"format_version": version}


def _steps(folder: Path) -> list[Path]:
    """The steps that jaxpump wrote, oldest first."""
    numbered = [path for path in folder.glob("*") if path.name.isdecimal()]
    return sorted(filter(orbax_step.is_ours, numbered), key=lambda path: int(path.name))


def _install(step: Path, folder: Path) -> None:
    earlier = _steps(folder)
    if earlier:
        _flush(step)
    places = (folder / str(n) for n in count(int(earlier[-1].name) + 1 if earlier else 1))
    folder.mkdir(exist_ok=True)
    shutil.move(step, next(place for place in places if not place.exists()))
    _remove_steps(folder, keep=1)


def _flush(step: Path) -> None:
    """Reach the disk, or a power cut could take the new step after the old one has gone."""
    for path in filter(Path.is_file, step.rglob("*")):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _remove_steps(folder: Path, *, keep: int) -> None:
    outgoing, steps = folder / _OUTGOING, _steps(folder)
    shutil.rmtree(outgoing, ignore_errors=True)
    for step in steps[: len(steps) - keep]:
        ours = [path for path in step.iterdir() if path.name in orbax_step.ENTRIES]
        if len(ours) == len(list(step.iterdir())):
            # One rename, since half a step could no longer be recognised.
            step.rename(outgoing)
        else:
            outgoing.mkdir()
            for path in ours:
                path.rename(outgoing / path.name)
        shutil.rmtree(outgoing)


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"{folder} is damaged ({cause}). Copy the whole folder again, or fit anew.")
