"""Options that several commands share, as annotations."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jaxpump.methods import NAMES

DataPath = Annotated[
    Path,
    Argument(metavar="DATA", help="A manifest, a folder with --pattern, or the UCI folder."),
]
RunPath = Annotated[Path, Argument(metavar="RUN", help="A folder written by fit, sweep or demo.")]
Force = Annotated[bool, Option("--force", help="Replace what is already at --out.")]

Pattern = Annotated[str | None, Option(help="File names, such as '{label}_{rpm}.mat'.")]
Rate = Annotated[float | None, Option(help="Sample rate in Hz, unless the files give it.")]
Rpm = Annotated[float | None, Option(help="Nominal shaft speed, unless the data gives it.")]
Signal = Annotated[
    str | None, Option(help="Variables or columns, by name or glob, separated by commas.")
]
Tach = Annotated[str | None, Option(help="The tachometer or speed channel, or none.")]
Time = Annotated[
    str | None,
    Option(help="The time column and its unit, such as 'millis:ms'; none trusts only --rate."),
]
PulsesPerRev = Annotated[int | None, Option(help="Tachometer pulses in a revolution.")]
Unit = Annotated[
    str | None, Option(help="Unit of signals that state none, such as bar; p=bar overrules a file.")
]
Label = Annotated[
    str | None, Option(help="What to diagnose: a manifest column, or a UCI component.")
]

Targets = Annotated[
    list[str] | None,
    Option(
        help="A condition to diagnose, such as rpm=600 or rpm=950..1050; repeats. "
        "By default the unlabelled recordings."
    ),
]
Where = Annotated[
    str | None, Option(help="Use only recordings that match, such as pressure=10 or label=healthy.")
]
Source = Annotated[
    list[str] | None, Option(help="A labelled condition; repeats. By default every other one.")
]
Domain = Annotated[str | None, Option(help="Conditions that tell the sources apart, such as rpm.")]

Method = Annotated[str, Option(help=f"How to adapt to the target: {', '.join(NAMES)}.")]
RecipeName = Annotated[
    str, Option(help="default, or paper for the settings of the method's paper.")
]
View = Annotated[
    str | None,
    Option(
        help="What is computed from each window. auto (default) fuses several views; "
        "or name one, such as order, spectrum, ripple, average, angle or time."
    ),
]
Window = Annotated[
    float | None, Option(help="Seconds in a window of the fused, time or spectrum view.")
]
Scale = Annotated[
    str | None, Option(help="window drops each window's level and gain; source keeps them.")
]
SoftLabels = Annotated[
    str | None,
    Option(
        help="recordings, from the likeness of the sources' classes; smooth, its control; "
        "simulate; a folder of CFD exports; or a matrix file."
    ),
]
PumpFile = Annotated[Path | None, Option(help="TOML file of the pump to simulate.")]
LearnFromTarget = Annotated[
    str | None,
    Option(
        metavar="healthy|each",
        help="Also learn from one labelled target recording: a healthy one, or one of each class.",
    ),
]
Precision = Annotated[
    str | None, Option(metavar="float32|bfloat16", help="Of the network's products in training.")
]
Steps = Annotated[int | None, Option(help="Training steps.")]
Seed = Annotated[int, Option(help="Fixes every random choice.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Any other field of jaxpump.Config; repeats."),
]


def names(text: str | None) -> tuple[str, ...]:
    """Split a comma-separated option."""
    return tuple(name.strip() for name in (text or "").split(",") if name.strip())
