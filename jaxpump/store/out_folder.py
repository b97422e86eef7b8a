"""The folder that a fit or a sweep writes in: who holds it, and which of its files are ours."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from jaxpump.errors import InputError
from jaxpump.new_files import REPORT_BEGINNING, begins_with, writing_in
from jaxpump.store.bundle import remove_bundle

CHECKPOINT, REPORT, METRICS = "checkpoint", "report.html", "metrics.json"
HEADER, PROGRESS, RESULTS, RANKING = "sweep.json", "progress.jsonl", "results.csv", "ranking.csv"
COMPARISONS = ("comparison.csv", "comparison.md", "comparison.tex")
# In the order of removal: a report marks a finished sweep, and scores need their header.
SWEEP_FILES = (REPORT, *COMPARISONS, RANKING, RESULTS, PROGRESS, HEADER)
START_OVER = "Choose another --out, or start over with --force (force=True in Python)."

_LOCK = ".jaxpump-lock"
_METRICS_KEYS = {"simulated", "classes", "domains"}
# How each file begins, in every released format. A name alone shows nothing.
_BEGINNINGS = {
    REPORT: REPORT_BEGINNING,
    HEADER: r'\{\s*"format_version": \d+,\s*"targets": ',
    PROGRESS: r'\r?\n\[\[\["',
    RESULTS: r"target,setting,[^\n]*seed,status,budget,score,",
    RANKING: r"target,rank,setting,[^\n]*runs,failed,budget,score,",
    "comparison.csv": r"target,method,runs,failed,mean,low,high,difference,",
    "comparison.md": r"<!-- Written by jaxpump compare",
    "comparison.tex": r"% Written by jaxpump compare",
}


def is_ours(path: Path) -> bool:
    """Whether `path` is a file whose content shows that jaxpump wrote it."""
    if not path.is_file():
        return False
    if path.name == METRICS:
        with suppress(ValueError, AttributeError):
            return json.loads(path.read_bytes()).keys() >= _METRICS_KEYS
        return False
    return begins_with(path, _BEGINNINGS[path.name])


def holds_sweep(folder: Path) -> bool:
    """Whether a sweep was ever begun in `folder`."""
    return is_ours(folder / HEADER) or is_ours(folder / PROGRESS)


def refuse_strangers(folder: Path, names: Iterable[str]) -> None:
    """Refuse, even under `force`, to write `names` over anything that jaxpump did not write."""
    for path in (folder / name for name in names):
        # A checkpoint's folder can be shared, since its steps are told apart.
        usable = path.is_dir() if path.name == CHECKPOINT else is_ours(path)
        if os.path.lexists(path) and not usable:
            raise InputError(
                f"{folder} already holds {path.name}, which is damaged or was not written by "
                "jaxpump, so not even --force replaces it. Move it, or choose another --out."
            )


def best_folders(folder: Path, targets: Sequence[str]) -> list[Path]:
    """Where a sweep puts each target's chosen run."""
    if len(targets) == 1:
        return [folder / "best"]
    return [folder / f"best-{quote(target, safe='=,')}" for target in targets]


def remove_files(folder: Path, names: Iterable[str]) -> None:
    """Remove those of `names` that jaxpump wrote."""
    for name in names:
        if is_ours(folder / name):
            (folder / name).unlink()


def remove_run(folder: Path) -> None:
    """Remove a run's own files, and the folder if that empties it."""
    remove_files(folder, (REPORT, METRICS))
    remove_bundle(folder / CHECKPOINT)
    with suppress(OSError):
        folder.rmdir()


def remove_sweep(folder: Path) -> None:
    """Remove a sweep's own files and its chosen runs, if `folder` holds a sweep."""
    if not holds_sweep(folder):
        return
    remove_files(folder, [REPORT])
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        for run in best_folders(folder, json.loads((folder / HEADER).read_bytes())["targets"]):
            remove_run(run)
    remove_files(folder, SWEEP_FILES)


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keep every other jaxpump out of `folder`, which is made if need be. Calls may nest.

    The system frees the lock of a killed process. A folder that was made and stays empty goes.
    """
    from filelock import FileLock, Timeout

    made = [path for path in (folder, *folder.absolute().parents) if not os.path.lexists(path)]
    busy = InputError(
        f"Another jaxpump is writing in {folder}. Wait for it, or choose another --out."
    )

    def remove_made() -> None:
        with suppress(OSError):
            for path in made:
                path.rmdir()

    def remove_lock() -> None:
        with suppress(OSError):
            path.unlink()

    with ExitStack() as stack:
        stack.callback(remove_made)
        with writing_in(folder):
            folder.mkdir(parents=True, exist_ok=True)
            path = folder.resolve() / _LOCK
            lock = FileLock(path, timeout=0, is_singleton=True)
            try:
                stack.enter_context(lock)
            except Timeout:
                raise busy from None
        if lock.lock_counter == 1:
            # The last holder removed the file between our opening and locking it.
            if not path.exists():
                raise busy
            stack.callback(remove_lock)
        yield
