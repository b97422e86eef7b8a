"""Errors that say which file they are about."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxpump.errors import InputError

_EXTRAS = {"h5py": "hdf5", "nptdms": "tdms", "pyarrow": "parquet", "asammdf": "mdf", "pyuff": "uff"}
_EXTRAS |= {"python_calamine": "excel", "lvm_read": "lvm"}


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Begin the message of any `InputError` with the file's name."""
    try:
        yield
    except InputError as error:
        if str(error).startswith((f"{Path(path)}:", f"{Path(path).absolute()}:")):
            raise
        raise InputError(f"{path}: {error}") from error


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a format's library raises on a bad file into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except ModuleNotFoundError as error:
        if (library := str(error.name).partition(".")[0]) not in _EXTRAS:
            raise
        raise InputError(
            f'{path}: this format needs {library}. Run: pip install "jaxpump[{_EXTRAS[library]}]"'
        ) from error
    except Exception as error:  # These libraries raise anything from KeyError to zlib.error.
        if isinstance(error, OSError) and error.errno and error.filename:
            raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
        raise InputError(
            f"{path}: damaged, cut short or not a {path.suffix} file "
            f"({str(error).strip() or type(error).__name__}). Copy or export it again."
        ) from error
