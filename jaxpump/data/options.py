"""How to read a set of files."""

import math
from dataclasses import dataclass

from jaxpump.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """What the files do not say themselves. `ReadOptions(**asdict(options))` survives JSON.

    Attributes:
        pattern: File names in a folder, such as `{label}_{rpm}.mat`.
        rate: Sample rate in Hz. A file that gives its own must agree.
        rpm: Nominal shaft speed, where no manifest or file name gives one.
        signal: Names or globs of the variables or columns to diagnose from, or one text of them
            with commas between.
        tach: Name or glob of the tachometer or speed channel, or `none`.
        pulses_per_rev: Tachometer pulses in a revolution.
        unit: Unit of the signals that state none; `p=bar` overrules what the signals `p` state.
        label: What to diagnose: a manifest's column, or a component of the UCI rig.
        time: The time column, with its unit if it states none or a wrong one: `millis [ms]`.
            `none` sets aside all that a file states about time, in favour of `rate`.
    """

    pattern: str | None = None
    rate: float | None = None
    rpm: float | None = None
    signal: tuple[str, ...] = ()
    tach: str | None = None
    pulses_per_rev: int = 1
    unit: str | None = None
    label: str | None = None
    time: str | None = None

    def __post_init__(self) -> None:
        names = self.signal.split(",") if isinstance(self.signal, str) else self.signal
        object.__setattr__(self, "signal", tuple(name.strip() for name in names if name.strip()))
        for name in ("rate", "rpm", "pulses_per_rev"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"--{name.replace('_', '-')} is {value}. Give a positive number.")
