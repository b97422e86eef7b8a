"""NumPy's NPY and NPZ files. Nothing is ever unpickled."""

import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from numpy.lib import format as npy

from jaxpump.data.files.column import Column, left_out, mapped_columns, memory_columns
from jaxpump.data.samples import IN_MEMORY, TemporaryFile
from jaxpump.errors import InputError

MAX_NPZ_BYTES = 32 << 30


def read(path: Path) -> Iterator[Column]:
    """The array of an NPY file, or those of an NPZ file by name."""
    with path.open("rb") as file:
        if not file.peek(2).startswith(b"PK"):
            if _is_pickled(file):
                raise InputError("holds pickled objects, which are never loaded. Save numbers.")
            yield from mapped_columns((), partial(npy.open_memmap, path, "r"))
            return
    with zipfile.ZipFile(path) as archive:
        members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
        if sum(each.file_size for each in members) > MAX_NPZ_BYTES:
            raise InputError(f"unpacks to over {MAX_NPZ_BYTES >> 30} GiB. Save it as NPY or HDF5.")
        for member in members:
            name = member.filename.removesuffix(".npy")
            with archive.open(member) as stream:
                if _is_pickled(stream):
                    yield left_out(name, "pickled")
                elif member.file_size > 8 * IN_MEMORY:
                    copy = TemporaryFile(iter(partial(stream.read, 1 << 20), b""))
                    yield from mapped_columns((name,), partial(npy.open_memmap, copy, "r"))
                else:
                    yield from memory_columns((name,), npy.read_array(stream))


def _is_pickled(file: IO[bytes]) -> bool:
    old = npy.read_magic(file) == (1, 0)
    dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)[2]
    file.seek(0)
    return dtype.hasobject
