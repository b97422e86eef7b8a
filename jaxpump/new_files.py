"""Write a set of files without harming what is already there."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

from jaxpump.errors import InputError
from jaxpump.names import listing

REPORT_BEGINNING = r"<!doctype html>.*<title>[^<]* · jaxpump</title>"
_BYTES_READ = 8192


def begins_with(path: Path, pattern: str) -> bool:
    """Whether `path` is a file whose start, read as text, matches the regex `pattern`."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        beginning = file.read(_BYTES_READ).decode(errors="replace")
    return re.match(pattern, beginning, re.DOTALL) is not None


def refuse_stranger(path: Path, beginning: str) -> None:
    """Refuse, even under `force`, to replace a file that does not begin as jaxpump's own would."""
    with writing_in(path.parent):
        if path.is_file() and path.stat().st_size and not begins_with(path, beginning):
            raise InputError(
                f"{path} exists and is no earlier output of this command, so not even --force "
                "replaces it. Move it, or choose another name."
            )


@contextmanager
def new_files(folder: Path, names: Sequence[str], *, force: bool) -> Iterator[Path]:
    """Give a scratch folder to write `names` in, and move them to `folder` if all goes well."""
    with writing_in(folder):
        if folders := [name for name in names if (folder / name).is_dir()]:
            raise InputError(f"{folder / folders[0]} is a folder. Choose another --out.")
        if not force and (taken := [name for name in names if (folder / name).exists()]):
            raise InputError(
                f"{folder.absolute()} already holds {listing(taken, 3)}. "
                "Choose another --out, or replace with --force (force=True in Python)."
            )
        # Not `mkdtemp`: on Windows its files stay closed to other users after they are moved.
        with staging(folder / f".jaxpump-{token_hex(4)}") as scratch:
            scratch.mkdir(parents=True)
            yield scratch
            for name in names:
                (scratch / name).replace(folder / name)


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """Keep `path` free for a folder to write in. Only what the block renames out of it stays.

    Every safe write goes this way, so a kill leaves the old files or the new, and never a part.
    """
    shutil.rmtree(path, ignore_errors=True)
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """A block in which a full disk or a missing permission becomes an error that names `folder`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder} ({error.strerror or error}). Choose another --out."
        ) from error
