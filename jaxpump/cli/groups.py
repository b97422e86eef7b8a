"""Groups of options, declared once and spliced into the commands that share them."""

import inspect
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxpump.cli import options as o
from jaxpump.cli.runtime import parse_value, split_setting
from jaxpump.errors import InputError

if TYPE_CHECKING:
    from jaxpump.data import ReadOptions
    from jaxpump.data.domains import Domains
    from jaxpump.train import Config


@dataclass(frozen=True)
class ReadingOptions:
    """How to read a file. A model remembers these, so none has a default here."""

    pattern: o.Pattern = None
    rate: o.Rate = None
    rpm: o.Rpm = None
    signal: o.Signal = None
    tach: o.Tach = None
    pulses_per_rev: o.PulsesPerRev = None
    unit: o.Unit = None
    time: o.Time = None


@dataclass(frozen=True)
class FileOptions(ReadingOptions):
    """How to read labelled data."""

    label: o.Label = None

    def reading(self) -> "ReadOptions":
        """These options as the readers take them."""
        from jaxpump.data import ReadOptions

        given = {field.name: getattr(self, field.name) for field in fields(FileOptions)}
        return ReadOptions(**{name: value for name, value in given.items() if value is not None})


@dataclass(frozen=True)
class DataOptions(FileOptions):
    """How to read the data, and which of it makes the sources."""

    source: o.Source = None
    where: o.Where = None
    domain: o.Domain = None

    def read(self, path: Path, *targets: str | Sequence[str] | None) -> list["Domains"]:
        """Read the data once, and give its domains for each of `targets`, which may be lists."""
        from jaxpump.data import read_dataset
        from jaxpump.data.domains import make_domains

        recordings = read_dataset(path, self.reading())
        sources, domain = self.source or (), o.names(self.domain)
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always", UserWarning)
            found = [
                make_domains(recordings, target=t, sources=sources, where=self.where, domain=domain)
                for t in targets
            ]
        for note in notes:
            print(f"Warning: {note.message}", file=sys.stderr)
        return found


@dataclass(frozen=True)
class TrainingOptions:
    """The options that make a `Config`."""

    method: o.Method = "mssa"
    recipe: o.RecipeName = "default"
    view: o.View = None
    window: o.Window = None
    scale: o.Scale = None
    soft_labels: o.SoftLabels = None
    pump: o.PumpFile = None
    learn_from_target: o.LearnFromTarget = None
    precision: o.Precision = None
    steps: o.Steps = None
    seed: o.Seed = 0
    settings: o.Settings = None

    def config(self, **changes: Any) -> "Config":
        """The method's recipe, changed by `--set` and the options, with `changes` among those."""
        from jaxpump.fitting.fit import with_settings
        from jaxpump.train import Config

        options = asdict(self) | changes
        method, recipe, pairs = (options.pop(name) for name in ("method", "recipe", "settings"))
        if recipe not in ("default", "paper"):
            raise InputError(f"Unknown recipe '{recipe}'. Use default or paper.")
        settings = {name: value for name, value in options.items() if value is not None}
        settings |= {name: parse_value(text) for name, text in map(split_setting, pairs or ())}
        return with_settings((Config.paper if recipe == "paper" else Config)(method), settings)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each group among the parameters of `command` as that group's fields."""
    parameters = inspect.signature(command).parameters
    members = {
        name: inspect.signature(parameter.annotation).parameters
        for name, parameter in parameters.items()
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation)
    }

    @wraps(command)
    def flat(**options: Any) -> None:
        for name, group in members.items():
            options[name] = parameters[name].annotation(**{f: options.pop(f) for f in group})
        command(**options)

    shown = [
        field.replace(kind=field.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for field in members.get(name, {name: parameter}).values()
    ]
    flat.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    flat.__annotations__ = {field.name: field.annotation for field in shown}
    return flat
