"""One reader per file format, each giving the file's columns."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import chardet

from jaxpump.data.files.column import Column
from jaxpump.data.samples import LazySamples
from jaxpump.errors import InputError

TEXT = (".csv", ".tsv", ".txt", ".dat", ".asc", ".lvm", ".out", ".xy", "")
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_FORMATS = {
    "npy": (rb"\x93NUMPY|PK\x03\x04.{26}[^\0]+\.npy", (".npy", ".npz")),
    # Loggers call their text `.xls`, so a workbook is known by its first bytes alone.
    "workbook": (rb"\xd0\xcf\x11\xe0|PK\x03\x04", ()),
    "mat": (rb"MATLAB \d\.\d MAT-file", (".mat",)),
    "hdf5": (rb"\x89HDF", (".h5", ".hdf5", ".hdf")),
    "audio": (rb"(RIFF|RF64)....WAVE|fLaC", (".wav", ".flac", ".rf64")),
    "uff": (rb"\s* {4}-1 *\r?\n +\d+(b| *\r?\n(?! *-?\d+\s*\n))", (".uff", ".unv", ".uff58")),
    "mdf": (rb"(MDF {5}|UnFinMF )\d", (".mf4", ".mdf")),
    "parquet": (rb"PAR1\x15", (".parquet", ".pq")),
    "tdms": (rb"TDSm", (".tdms",)),
}
"""Each reader's first bytes, and the extensions that stand in where a file has none of them."""
_EXTRAS = {"h5py": "hdf5", "nptdms": "tdms", "pyarrow": "parquet", "asammdf": "mdf", "pyuff": "uff"}
_EXTRAS |= {"python_calamine": "excel", "lvm_read": "lvm"}


def format_of(path: Path) -> str:
    """The name of the module that reads the file."""
    with path.open("rb") as file:
        start = file.read(512)
    stated = [name for name, (mark, _) in _FORMATS.items() if re.match(mark, start, re.DOTALL)]
    named = [name for name, (_, suffixes) in _FORMATS.items() if path.suffix.lower() in suffixes]
    return [*stated, *named, "text"][0]


def encoding_of(data: bytes) -> str:
    """UTF-8 or UTF-16 if `data` is valid as such, and else the Western Windows code page."""
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise InputError(
            "is neither text nor in a known format. Save it as CSV, xlsx, MAT, NPY, NPZ, WAV, "
            "FLAC, TDMS, HDF5, Parquet, UFF or MDF."
        )
    return found


def read_columns(path: Path) -> list[Column]:
    """Every series and scalar in a file, and a note of whatever else it holds."""
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path}: {cause}. Give a recording's file.")
    with reading(path):
        if not path.stat().st_size:
            raise InputError(f"{path}: the file is empty. Copy or export it again.")
        # Each reader's library is imported only when a file needs it.
        reader = import_module(f"{__name__}.{format_of(path)}")
        columns: list[Column] = list(reader.read(path.absolute()))
    for index, column in enumerate(columns):
        # Samples left on disk are read later, when the same faults need the same words.
        if isinstance(column.samples, LazySamples):
            guarded = replace(column.samples, read=reading(path)(column.samples.read))
            columns[index] = replace(column, samples=guarded)
    return columns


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
