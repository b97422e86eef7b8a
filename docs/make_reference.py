"""Write reference.md from the docstrings of the public names: `python docs/make_reference.py`."""

import ast
import inspect
import re
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import FunctionType
from typing import Any

import jaxpump
from jaxpump.models import Network

PAGE = Path(__file__).with_name("reference.md")
PACKAGES = ("losses", "methods", "train", "models", "sweeps", "report", "pump", "signals", "data")
MODULES = ("jaxpump", *(f"jaxpump.{name}" for name in (*PACKAGES, "datasets")))
# Users are handed these, and need not import them.
RESULTS = (
    "diagnosis.diagnosis.Diagnosis",
    "diagnosis.diagnosis.Leak",
    "diagnosis.record.Record",
    "diagnosis.trend.Trend",
    "data.inspection.Inspection",
    "fitting.split_windows.SplitWindows",
    "fitting.problem.Problem",
    "train.driver.Chunk",
)
UNCONSTRUCTED = {"Comparison", "FaultModel", "Model", "Status", "SweepResult"} | {
    path.rpartition(".")[2] for path in RESULTS
}
OPENING = """# API reference

Every public name, with its docstring. [The guide](api.md) shows how they fit together.
`python docs/make_reference.py` writes this page, so edit the docstrings instead.
In a signature, `...` stands for a default that is too long to show."""
_PROPERTIES, _METHODS = (property, cached_property), (FunctionType, classmethod)
_SECTION = re.compile(r"^(Args|Attributes|Returns|Yields|Raises):\n((?: {4}.*\n?)+)", re.M)


def reference() -> str:
    """The whole page."""
    sections = {f"`{name}`": _module(name) for name in MODULES}
    sections["Results"] = "Functions return these.", dict(map(_result, RESULTS))
    index, entries, seen = [], [], set()
    for title, (about, members) in sections.items():
        # A name that two packages export is listed under the first.
        own = {name: value for name, value in members.items() if id(value) not in seen}
        seen |= set(map(id, own.values()))
        links = (f"[`{name.rpartition('.')[2]}`](#{_anchor(name)})" for name in own)
        index.append(f"| [{title}](#{_anchor(title)}) | {', '.join(links)} |")
        entries += [f"## {title}", about]
        for name, value in own.items():
            entries += [f"### `{name}`", *_entry(name.rpartition(".")[2], value)]
    table = "\n".join(["| Where | Names |", "|---|---|", *index])
    return "\n\n".join(filter(None, [OPENING, table, *entries])) + "\n"


def _module(name: str) -> tuple[str, dict[str, Any]]:
    module = import_module(name)
    members = {f"{name}.{each}": getattr(module, each) for each in sorted(module.__all__)}
    return _text(module), {k: value for k, value in members.items() if not inspect.ismodule(value)}


def _result(path: str) -> tuple[str, type]:
    module, _, name = path.rpartition(".")
    return name, getattr(import_module(f"jaxpump.{module}"), name)


def _anchor(title: str) -> str:
    return re.sub(r"\W", "", title.lower())


def _entry(name: str, value: Any) -> Iterator[str]:
    if name.isupper() or name in _constants():
        yield _constants().get(name, "")
        if isinstance(value, Mapping):
            yield f"Keys: {', '.join(f'`{key}`' for key in value)}."
        elif name not in _constants():
            is_short = type(value) in (str, tuple, Network)
            yield f"`{value!r}`" if is_short else f"A `{type(value).__name__}`."
        return
    is_class = isinstance(value, type)
    if is_class and issubclass(value, Exception):
        yield _text(value)
        return
    if name not in UNCONSTRUCTED:
        yield f"`{_call(name, value)}`"
    # A class shows what it inherits from those of ours.
    bases = [b for b in value.__mro__ if b.__module__.startswith("jaxpump")] if is_class else []
    yield from map(_text, bases or [value])
    for base in bases:
        yield from _members(name, base)


def _members(name: str, cls: type) -> Iterator[str]:
    """The public methods and properties that have a docstring."""
    for key, member in vars(cls).items():
        if key.startswith("_") or not isinstance(member, _PROPERTIES + _METHODS):
            continue
        if text := _text(getattr(cls, key)):
            shown = key if isinstance(member, _PROPERTIES) else _call(key, getattr(cls, key))
            yield f"**`{name}.{shown}`**: {text}"


def _call(name: str, function: Any) -> str:
    """The signature without annotations, which each version of Python prints in its own way."""
    parameters = [
        each.replace(annotation=each.empty, default=_default(each.default))
        for each in inspect.signature(function).parameters.values()
        if each.name not in ("self", "parent")
    ]
    return f"{name}{inspect.Signature(parameters)}".replace("Ellipsis", "...")


def _default(value: Any) -> Any:
    plain = (
        value is inspect.Parameter.empty or value is None or (type(value) is tuple and not value)
    )
    return value if plain or type(value) in (bool, int, float, str) else ...


def _text(value: Any) -> str:
    """A Google-style docstring as Markdown."""
    return _SECTION.sub(_section, inspect.cleandoc(value.__doc__ or "")).strip()


def _section(match: re.Match[str]) -> str:
    title, body = match[1].replace("Args", "Arguments"), re.sub(r"\n {8,}", " ", match[2])
    if title in ("Returns", "Yields"):
        return f"*{title}:* {' '.join(body.split())}\n"
    return f"*{title}:*\n\n" + re.sub(r"^ {4}([^:\n]+):", r"- `\1`:", body, flags=re.M)


@cache
def _constants() -> dict[str, str]:
    """The string under each module-level assignment, which Python does not keep."""
    found = {}
    for file in sorted(Path(jaxpump.__file__).parent.rglob("*.py")):
        for first, second in pairwise(ast.parse(file.read_text("utf-8")).body):
            match first, second:
                case (
                    ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)),
                    ast.Expr(ast.Constant(str(text))),
                ):
                    found[name] = inspect.cleandoc(text)
    return found


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
