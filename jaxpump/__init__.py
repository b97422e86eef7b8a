"""Diagnose pump and hydraulic faults at an operating condition that has no labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxpump.data import ReadOptions as ReadOptions
    from jaxpump.data import read_dataset as read_dataset
    from jaxpump.data.domains import make_domains as make_domains
    from jaxpump.errors import InputError as InputError
    from jaxpump.errors import JaxpumpError as JaxpumpError
    from jaxpump.errors import TrainingError as TrainingError
    from jaxpump.signals import Recording as Recording
    from jaxpump.train import Config as Config
    from jaxpump.workflows.fit import fit as fit
    from jaxpump.workflows.model import Model as Model
    from jaxpump.workflows.model import load as load
    from jaxpump.workflows.sweep import sweep as sweep

# Names load on first use, so that `jaxpump --help` does not wait for JAX.
_HOMES = {
    "Config": "train",
    "InputError": "errors",
    "JaxpumpError": "errors",
    "Model": "workflows.model",
    "ReadOptions": "data",
    "Recording": "signals",
    "TrainingError": "errors",
    "fit": "workflows.fit",
    "load": "workflows.model",
    "make_domains": "data.domains",
    "read_dataset": "data",
    "sweep": "workflows.sweep",
}
_PACKAGES = ("data", "evaluate", "losses", "models", "pump", "report", "signals", "train")
__all__ = [*_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"jaxpump.{name}")
    if name in _HOMES:
        return getattr(import_module(f"jaxpump.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'jaxpump' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
