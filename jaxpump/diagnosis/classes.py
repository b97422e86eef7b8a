"""Which class is the healthy one."""

from collections.abc import Sequence
from typing import Any

from jaxpump.errors import InputError
from jaxpump.names import HEALTHY_NAMES, canonical, listing


def healthy_class(classes: Sequence[Any], name: Any = None) -> int | None:
    """Index of the class `name`, or by default of the only one that is called healthy."""
    if name is not None and str(name) in (spelt := list(map(str, classes))):
        return spelt.index(str(name))
    wanted = HEALTHY_NAMES if name is None else (canonical(name),)
    found = [index for index, label in enumerate(classes) if canonical(label) in wanted]
    if name is not None and not found:
        known = listing(map(str, classes))
        raise InputError(f"No class is called '{name}'. Set healthy to one of {known}.")
    return found[0] if len(found) == 1 else None
