"""Arrays and facts saved together with Orbax. This is the only module that imports it."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxpump.errors import InputError

FORMAT_VERSION = 1


def digest(arrays: Any, facts: Any = None) -> str:
    """A checksum of a tree of arrays and of JSON data."""
    total = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
    for path, leaf in jax.tree.leaves_with_path(arrays):
        array = np.ascontiguousarray(leaf)
        total.update(f"{jax.tree_util.keystr(path)} {array.dtype} {array.shape}".encode())
        total.update(array.data)
    return total.hexdigest()


def save_bundle(folder: Path, arrays: dict[str, Any], facts: dict[str, Any]) -> None:
    """Save nested dicts of arrays, and JSON data, in place of what `folder` held.

    Each save is a new numbered step, which appears by one rename; only then is the last removed.
    """
    import orbax.checkpoint as ocp

    arrays = jax.tree.map(np.asarray, arrays)
    header = {"format_version": FORMAT_VERSION, "sha256": digest(arrays, facts), "facts": facts}
    with _manager(folder, max_to_keep=1, cleanup_tmp_directories=True) as manager:
        content = ocp.args.Composite(
            arrays=ocp.args.PyTreeSave(arrays), header=ocp.args.JsonSave(header)
        )
        manager.save(max(_steps(folder), default=0) + 1, args=content, force=True)


def load_bundle(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arrays and facts last saved in `folder`."""
    import orbax.checkpoint as ocp

    try:
        with _manager(folder, create=False) as manager:

            def restore(**item: Any) -> Any:
                return manager.restore(max(_steps(folder)), args=ocp.args.Composite(**item))

            header = restore(header=ocp.args.JsonRestore()).header
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{folder} has format {header['format_version']}, and this jaxpump reads up "
                    f"to {FORMAT_VERSION}. Upgrade jaxpump."
                )
            arrays = restore(arrays=ocp.args.PyTreeRestore()).arrays
        whole = digest(arrays, header["facts"]) == header["sha256"]
    except InputError:
        raise
    except Exception as error:  # Orbax and TensorStore raise many types for a broken file.
        raise _damaged(folder, type(error).__name__) from error
    if not whole:
        raise _damaged(folder, "its checksum does not match")
    return arrays, header["facts"]


def holds_bundle(folder: Path) -> bool:
    """Whether a save into `folder` has ever finished."""
    return bool(_steps(folder))


def _steps(folder: Path) -> list[int]:
    return [int(path.name) for path in folder.glob("*") if path.name.isdecimal()]


@contextmanager
def _manager(folder: Path, **options: Any) -> Iterator[Any]:
    import orbax.checkpoint as ocp

    # Each process saves alone: by default Orbax would wait for all hosts of a sweep.
    me = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(
        primary_host=me, active_processes={me} if jax.process_count() > 1 else None
    )
    if options.pop("create", True):
        folder.mkdir(parents=True, exist_ok=True)
    settings = ocp.CheckpointManagerOptions(
        create=False, enable_async_checkpointing=False, multiprocessing_options=alone, **options
    )
    # Orbax logs a traceback for each fault that it then raises.
    logger = logging.getLogger("absl")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with ocp.CheckpointManager(folder.resolve(), options=settings) as manager:
            yield manager
    finally:
        logger.setLevel(level)


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"{folder} is damaged ({cause}). Copy the whole folder again, or fit anew.")
