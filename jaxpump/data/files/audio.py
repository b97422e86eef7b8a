"""WAV, RF64 and FLAC files. Integer samples are scaled to [-1, 1)."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from jaxpump.data.files.column import Column
from jaxpump.data.samples import BLOCK, LazySamples, Spool
from jaxpump.errors import InputError
from jaxpump.signals.recording import Samples

_UNKNOWN_SIZE = 0x7FFF0000  # Streaming recorders leave this or more in the header.
_UNKNOWN_LENGTH = 2**63 - 1  # What libsndfile makes of a FLAC header's length of 0.


class _Stream(soundfile.SoundFile):
    """A file read from start to end: seeking fails where the length is unknown."""

    def seekable(self) -> bool:
        return False


def read(path: Path) -> Iterator[Column]:
    """The channels, named from 1."""
    try:
        info = soundfile.info(path)
    except soundfile.LibsndfileError as error:
        if "unimplemented format" not in error.error_string:
            raise
        raise InputError("its bit depth is not supported. Save it with 16 or 24 bits.") from error
    # libsndfile reads what is left of a cut file, and says so only in its log.
    cut = re.search(r"^data : (\d+) \(should be (\d+)\)", info.extra_info, re.MULTILINE)
    stated = re.search(r"Data size : (\d+)", info.extra_info)  # In RF64's own header.
    width = re.search(r"Block Align +: (\d+)", info.extra_info)
    lacks = stated and width and info.frames < int(stated[1]) // int(width[1])
    if (cut and int(cut[2]) < int(cut[1]) < _UNKNOWN_SIZE) or lacks:
        raise InputError("cut short: it holds fewer samples than it states. Copy it again.")
    dtype = "float64" if info.subtype in ("DOUBLE", "PCM_32") else "float32"

    def fetch(channel: int, start: int, stop: int) -> np.ndarray:
        frames, _ = soundfile.read(path, start=start, stop=stop, dtype=dtype, always_2d=True)
        if len(frames) < stop - start:
            raise EOFError(f"{start + len(frames)} of {info.frames} samples")
        return frames[:, channel]

    def stream(channel: int) -> Iterator[np.ndarray]:
        with _Stream(path) as file:
            while len(frames := file.read(BLOCK, dtype, always_2d=True)):
                yield frames[:, channel].copy()

    for channel in range(info.channels):
        samples: Samples = LazySamples(info.frames, partial(fetch, channel))
        if info.frames == _UNKNOWN_LENGTH:
            samples = Spool(stream(channel)).samples()
        yield Column(str(channel + 1), str(channel + 1), samples, rate=float(info.samplerate))
