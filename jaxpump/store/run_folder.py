"""A run on disk: `checkpoint/`, `report.html` and `metrics.json`.

The three change together. A new run is written in a hidden folder, read back, and committed by
renaming that folder. Its files then move into place, the old report and metrics going first so
that two runs are never mixed. If a kill cuts that short, the next load or save completes it.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxpump.errors import InputError
from jaxpump.names import listing
from jaxpump.new_files import staging, writing_in
from jaxpump.store.bundle import holds_bundle, move_bundle
from jaxpump.store.out_folder import (
    CHECKPOINT,
    METRICS,
    REPORT,
    START_OVER,
    holding,
    holds_sweep,
    refuse_strangers,
    remove_files,
    remove_sweep,
)

if TYPE_CHECKING:
    from jaxpump.diagnosis.model import Model

_STAGED, _COMMITTED = ".jaxpump-staged", ".jaxpump-committed"


@contextmanager
def claim_run(folder: Path, *, force: bool) -> Iterator[None]:
    """Hold `folder` for a run that is yet to be trained. Refuses now what `write_run` would."""
    with holding(folder):
        check_free(folder, force=force)
        yield


def check_free(folder: Path, *, force: bool) -> None:
    """Refuse a folder in which a new run would replace something that it may not."""
    settle(folder)
    refuse_strangers(folder, (CHECKPOINT, REPORT, METRICS))
    if force:
        return
    if holds_sweep(folder):
        raise InputError(f"{folder} already holds a sweep. {START_OVER}")
    if holds_bundle(folder / CHECKPOINT) or any((folder / n).exists() for n in (REPORT, METRICS)):
        raise InputError(
            f"{folder} already holds a run. Choose another folder, or replace it with --force "
            "(force=True in Python)."
        )


def write_run(folder: Path, model: "Model", page: str, *, force: bool) -> None:
    """Write a run. With `force` it replaces an earlier run or sweep, and nothing else."""
    from jaxpump.store.checkpoint import save_checkpoint

    metrics = json.dumps(model.metrics, indent=2, ensure_ascii=False) + "\n"
    with claim_run(folder, force=force), writing_in(folder):
        with staging(folder / _STAGED) as staged:
            staged.mkdir()
            (staged / REPORT).write_text(page, encoding="utf-8")
            (staged / METRICS).write_text(metrics, encoding="utf-8")
            save_checkpoint(model, staged / CHECKPOINT)
            staged.rename(folder / _COMMITTED)
        settle(folder)


def settle(folder: Path) -> None:
    """Move a committed run into place, if there is one. Every step can be repeated."""
    committed = folder / _COMMITTED
    if not committed.is_dir():
        return
    with holding(folder):
        if holds_bundle(committed / CHECKPOINT):
            remove_sweep(folder)
            remove_files(folder, (REPORT, METRICS))
        move_bundle(committed / CHECKPOINT, folder / CHECKPOINT)
        for name in (METRICS, REPORT):
            if (committed / name).exists():
                refuse_strangers(folder, [name])
                (committed / name).replace(folder / name)
        shutil.rmtree(committed, ignore_errors=True)


def load(path: str | Path, *, extractor: Any = None) -> "Model":
    """Open a run folder. A model fitted with a Linen extractor of your own needs it again."""
    from jaxpump.store.checkpoint import load_checkpoint

    return load_checkpoint(find_checkpoint(Path(path)), extractor)


def find_checkpoint(path: Path) -> Path:
    """The checkpoint of a run folder, of a sweep's chosen run, or `path` itself if it is one."""
    own, best = _checkpoint(path), _checkpoint(path / "best")
    if own and best and own.parent == path and holds_sweep(path):
        raise InputError(
            f"{path} holds both a sweep and a fit. Give {best.parent} for the sweep's model, "
            f"or {own} for the fit's."
        )
    if found := own or best or (path if holds_bundle(path) else None):
        return found
    if chosen := [run.name for run in path.glob("best-*") if holds_bundle(run / CHECKPOINT)]:
        raise InputError(f"{path} has a model for each target. Give one of {listing(chosen)}.")
    if holds_sweep(path):
        raise InputError(f"{path} holds a sweep with no model. If it stopped, repeat its command.")
    cause = "holds no finished checkpoint" if path.exists() else "does not exist"
    raise InputError(f"{path} {cause}. Give the folder that fit, sweep or demo wrote with --out.")


def _checkpoint(run: Path) -> Path | None:
    # In a folder that is read-only or in use, a committed run is read where it lies.
    with suppress(InputError, OSError):
        settle(run)
    return next(filter(holds_bundle, (run / _COMMITTED / CHECKPOINT, run / CHECKPOINT)), None)
