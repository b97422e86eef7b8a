"""Samples that stay on disk until a slice is asked for. No file is held open."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from jaxpump.errors import InputError
from jaxpump.signals.recording import Samples

BLOCK = 1 << 18
IN_MEMORY = 1 << 21  # Longer channels stay on disk.
OVERLOAD = 1e30  # Instruments write 9.9e37 or the like where they have no reading.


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
            for first in range(start, stop, stride)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts or [np.empty(0)])

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def blocks(samples: Samples) -> Iterator[np.ndarray]:
    """Consecutive slices that are small enough to work on."""
    return (samples[start : start + BLOCK] for start in range(0, len(samples), BLOCK))


def scaled(samples: Samples, factor: float, origin: str = "") -> Samples:
    """`samples * factor` as floats: an array if small, else on disk. Errors start with `origin`."""

    def read(start: int, stop: int) -> np.ndarray:
        part = samples[start:stop]
        part = np.ascontiguousarray(part, np.result_type(part.dtype, np.float32))
        if (marked := (np.abs(part) >= OVERLOAD) & np.isfinite(part)).any():
            raise InputError(
                f"{origin}sample {start + marked.argmax() + 1} is {part[marked][0]:g}, which "
                "marks an overload. Cut the file there, or record with a wider range."
            )
        return part if factor == 1 else part * factor

    count = len(samples)
    return read(0, count) if count <= IN_MEMORY else LazySamples(count, read)


class TemporaryFile:
    """A file of `pieces` that is removed with this object, or when the program ends."""

    def __init__(self, pieces: Iterable[bytes] = ()) -> None:
        handle, self.name = tempfile.mkstemp(prefix="jaxpump-")
        os.close(handle)
        weakref.finalize(self, Path(self.name).unlink, missing_ok=True)
        self.append(pieces)

    def resolve(self) -> Path:
        """Its path, as `numpy.memmap` asks of any path-like object."""
        return Path(self)

    def __fspath__(self) -> str:
        return self.name

    def append(self, pieces: Iterable[bytes]) -> None:
        """Add bytes to the end."""
        try:
            with Path(self).open("ab") as file:
                file.writelines(pieces)
        except OSError as error:
            raise InputError(
                f"cannot write a temporary copy ({error}). Point TMPDIR at a disk with room."
            ) from error


class Spool:
    """Collects blocks of samples as floats, in a temporary file once they outgrow `IN_MEMORY`."""

    def __init__(self, parts: Iterable[np.ndarray] = ()) -> None:
        self._dtype, self.length = np.dtype(float), 0
        self._pending: list[np.ndarray] = []
        self._file: TemporaryFile | None = None
        for part in parts:
            self.append(part)

    def append(self, block: np.ndarray) -> None:
        """Add `[samples]` to the end. The first block sets the precision."""
        self._dtype = self._dtype if self.length else np.result_type(block.dtype, np.float32)
        self._pending.append(np.asarray(block, self._dtype))
        self.length += len(block)
        if self.length > IN_MEMORY:
            self._file = self._file or TemporaryFile()
            self._file.append(part.tobytes() for part in self._pending)
            self._pending = []

    def samples(self, length: int | None = None) -> Samples:
        """All that were collected, or the first `length`."""
        if length and length > self.length:
            raise EOFError(f"{self.length} of {length} samples")
        if self._file is None:
            return np.concatenate(self._pending or [np.empty(0)])[:length]
        return LazySamples(length or self.length, partial(self._read, self._file))

    def _read(self, file: TemporaryFile, start: int, stop: int) -> np.ndarray:
        return np.fromfile(file, self._dtype, stop - start, offset=start * self._dtype.itemsize)
