"""Errors that users can act on. The command line prints them without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class JaxpumpError(Exception):
    """A failure whose message names the cause and the fix."""


class InputError(JaxpumpError, ValueError):
    """A file, option or array cannot be used as given."""


class TrainingError(JaxpumpError, RuntimeError):
    """Training diverged or its features collapsed."""


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Begin the message of any `InputError` with the file's name."""
    try:
        yield
    except InputError as error:
        if str(error).startswith((f"{Path(path)}:", f"{Path(path).absolute()}:")):
            raise
        raise InputError(f"{path}: {error}") from error
