"""Package attributes that load on first use, so that light commands do not wait for JAX."""

import ast
import inspect
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any


def lazy_names(
    package: str, subpackages: Sequence[str] = ()
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """`__getattr__`, `__dir__` and `__all__` for the package's `from module import name as name`.

    The imports stand under `if TYPE_CHECKING`, so type checkers and this function read one list.
    """
    tree = ast.parse(inspect.getsource(sys.modules[package]))
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    homes = {alias.asname: node.module for node in imports for alias in node.names if alias.asname}
    names = [*homes, *subpackages]

    def load(name: str) -> Any:
        if name in subpackages:
            return import_module(f"{package}.{name}")
        if home := homes.get(name):
            return getattr(import_module(home), name)
        raise AttributeError(f"module '{package}' has no attribute '{name}'")

    return load, names.copy, names
