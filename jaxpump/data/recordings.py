"""One file to one recording."""

from fnmatch import fnmatch
from pathlib import Path

from jaxpump.data.options import ReadOptions
from jaxpump.errors import InputError
from jaxpump.signals.recording import Channel, Recording


def read_recording(path: str | Path, options: ReadOptions) -> Recording:
    """Read one MAT file."""
    from scipy.io import loadmat

    found = {k: v.ravel() for k, v in loadmat(path).items() if not k.startswith("__")}
    series = {k: v for k, v in found.items() if v.size > 1}
    if options.rate is None:
        raise InputError(f"{path} gives no sample rate. Give --rate.")
    names = {glob: k for glob in options.signal for k in series if fnmatch(k, glob)}
    if not options.signal and len(series) == 1:
        names = {"signal": next(iter(series))}
    if not names:
        raise InputError(f"{path} holds {', '.join(series)}. Choose with --signal.")
    rpm = options.rpm or next((float(v[0]) for k, v in found.items() if k.endswith("RPM")), None)
    channels = tuple(Channel(name, series[k], options.rate) for name, k in names.items())
    return Recording(str(path), channels, rpm=rpm)
