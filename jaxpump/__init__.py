"""Diagnose pump and hydraulic faults at an operating condition that has no labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxpump.lazy import lazy_names

if TYPE_CHECKING:
    from jaxpump.data import ReadOptions as ReadOptions
    from jaxpump.data import read_dataset as read_dataset
    from jaxpump.data.domains import make_domains as make_domains
    from jaxpump.data.inspection import inspect as inspect
    from jaxpump.diagnosis.model import Model as Model
    from jaxpump.errors import InputError as InputError
    from jaxpump.errors import JaxpumpError as JaxpumpError
    from jaxpump.errors import TrainingError as TrainingError
    from jaxpump.estimator import Classifier as Classifier
    from jaxpump.fitting.fit import fit as fit
    from jaxpump.fitting.from_simulation import fit_simulated as fit_simulated
    from jaxpump.fitting.problem import make_problem as make_problem
    from jaxpump.fitting.split_windows import split_windows as split_windows
    from jaxpump.methods import Method as Method
    from jaxpump.signals import Recording as Recording
    from jaxpump.store.run_folder import load as load
    from jaxpump.sweeps import compare as compare
    from jaxpump.sweeps import load_sweep as load_sweep
    from jaxpump.sweeps import sweep as sweep
    from jaxpump.train import Config as Config

_PACKAGES = ("data", "losses", "methods", "models", "pump", "report", "signals", "sweeps", "train")
_load, __dir__, __all__ = lazy_names(__name__, _PACKAGES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("jaxpump")
    return _load(name)
