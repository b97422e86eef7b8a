"""A pump and its named states as a TOML file."""

import json
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from jaxpump.errors import InputError, naming
from jaxpump.pump.parameters import RANGES, SCRATCH_RANGES, STATES, Pump, Scratch, check_pump
from jaxpump.pump.states import KINDS


@dataclass(frozen=True)
class PumpDescription:
    """A pump, and the scratch that each class label stands for."""

    pump: Pump = field(default_factory=Pump)
    states: Mapping[str, Scratch] = field(default_factory=lambda: dict(STATES))


def load_pump(path: str | Path) -> PumpDescription:
    """Read and check a TOML file. What it leaves out keeps its default."""
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a pump's TOML file.") from error
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from error
    with naming(path):
        _check_table("the top level", document, ("pump", "states"))
        pump = Pump(**_numbers("[pump]", document.get("pump", {}), RANGES))
        check_pump(pump)
        tables = document.get("states", {})
        _check_table("[states]", tables, tables)
        states = {name: _state(name, table, pump) for name, table in tables.items()}
    return PumpDescription(pump, states or dict(STATES))


def save_pump(description: PumpDescription, path: str | Path, *, note: str = "") -> None:
    """Write every parameter with its unit, so that the file is also a template to edit."""

    def line(name: str, value: Any, unit: str = "") -> str:
        if np.ndim(value):
            raise InputError(f"{name} is an array. A pump file holds one value for all pistons.")
        return f"{name} = {float(value):.9g}" + (f"  # {unit}" if unit else "")

    lines = [*(f"# {text}" for text in note.splitlines()), "[pump]"]
    lines += [line(name, getattr(description.pump, name), r.unit) for name, r in RANGES.items()]
    for label, state in description.states.items():
        kind = KINDS[int(state.kind)]
        lines += ["", f"[states.{json.dumps(label, ensure_ascii=False)}]", f'kind = "{kind}"']
        if kind != "N":
            lines += [line(name, getattr(state, name), "m") for name in SCRATCH_RANGES]
            lines.append(line("piston", state.piston))
    Path(path).write_text("\n".join(lines) + "\n", encoding="utf-8")


def _state(name: str, table: Any, pump: Pump) -> Scratch:
    where = f'[states."{name}"]'
    _check_table(where, table, Scratch._fields)
    sizes = dict(table)
    kind = str(sizes.pop("kind", name)).upper()
    if kind not in KINDS:
        raise InputError(f'{where} needs a kind, one of {", ".join(KINDS)}, as in kind = "CS".')
    if kind == "N" and sizes:
        raise InputError(f"{where} is of kind N, which has no scratch. Remove {', '.join(sizes)}.")
    state = STATES[kind]._replace(**_numbers(where, sizes, Scratch._fields))
    try:
        check_pump(pump, state)
    except InputError as error:
        raise InputError(f"in {where}, {error}") from error
    return state


def _check_table(where: str, table: Any, known: Collection[str]) -> None:
    if not isinstance(table, dict):
        raise InputError(f"{where} is {table!r}. Make it a table.")
    for key in table:
        if key not in known:
            hints = ", ".join(get_close_matches(key, known) or known)
            raise InputError(f"'{key}' is unknown in {where}. Expected one of: {hints}.")


def _numbers(where: str, table: Any, known: Collection[str]) -> dict[str, Any]:
    _check_table(where, table, known)
    counts = ("pistons", "piston")
    for key, value in table.items():
        whole = key in counts
        if type(value) not in ((int,) if whole else (int, float)):
            wanted = "a whole number" if whole else "a plain number in SI units"
            raise InputError(f"{key} in {where} is {value!r}. Give {wanted}.")
    return {key: value if key in counts else float(value) for key, value in table.items()}
