"""Samples that stay on disk until a slice is asked for. No file is held open."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jaxpump.errors import InputError
from jaxpump.signals.recording import Samples

BLOCK = 1 << 18
IN_MEMORY = 1 << 21
"""Longer channels stay on disk."""


@dataclass(frozen=True, eq=False)
class LazySamples:
    """`length` samples, of which `read(start, stop)` fetches at most `BLOCK` at a time."""

    length: int
    read: Callable[[int, int], np.ndarray]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, span: slice, /) -> np.ndarray:
        start, stop, step = span.indices(self.length)
        if step < 1:
            raise IndexError("Samples on disk are read forwards only.")
        stride = max(BLOCK // step, 1) * step
        parts = [
            self.read(first, min(first + BLOCK, first + stride, stop))[::step].copy()
            if step > 1
            else self.read(first, min(first + BLOCK, stop))
            for first in range(start, stop, stride)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts or [np.empty(0)])

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def blocks(samples: Samples) -> Iterator[np.ndarray]:
    """Consecutive slices that are small enough to work on."""
    return (samples[start : start + BLOCK] for start in range(0, len(samples), BLOCK))


def scaled(samples: Samples, factor: float) -> Samples:
    """`samples * factor` as floats: an array if that is small, else still on disk."""

    def read(start: int, stop: int) -> np.ndarray:
        part = samples[start:stop]
        part = np.ascontiguousarray(part, np.result_type(part.dtype, np.float32))
        return part if factor == 1 else part * factor

    count = len(samples)
    return read(0, count) if count <= IN_MEMORY else LazySamples(count, read)


class Spool:
    """Collects blocks of samples, in a temporary file once they outgrow `IN_MEMORY`."""

    def __init__(self, dtype: np.dtype | type = np.float64) -> None:
        self._dtype = np.dtype(dtype)
        self._pending: list[np.ndarray] = []
        self._path: Path | None = None
        self._length = 0

    def append(self, block: np.ndarray) -> None:
        """Add `[samples]` to the end."""
        self._pending.append(np.asarray(block, self._dtype))
        self._length += len(block)
        if self._length <= IN_MEMORY:
            return
        try:
            self._path = self._path or temporary_file(self)
            with self._path.open("ab") as file:
                while self._pending:
                    self._pending.pop(0).tofile(file)
        except OSError as error:
            raise InputError(
                f"cannot write a temporary copy ({error}). Point TMPDIR at a disk with room."
            ) from error

    def first(self, length: int) -> Samples:
        """The first `length` samples collected."""
        path, dtype = self._path, self._dtype
        if path is None:
            return np.concatenate(self._pending or [np.empty(0)])[:length]
        return LazySamples(length, self._read) if length else np.empty(0, dtype)

    def _read(self, start: int, stop: int) -> np.ndarray:
        offset = start * self._dtype.itemsize
        return np.fromfile(str(self._path), self._dtype, stop - start, offset=offset)


def temporary_file(owner: object) -> Path:
    """An empty file that is removed when `owner` is collected or the program ends."""
    handle, name = tempfile.mkstemp(prefix="jaxpump-")
    os.close(handle)
    weakref.finalize(owner, Path(name).unlink, missing_ok=True)
    return Path(name)
