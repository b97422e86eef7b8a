"""Domain adaptation methods as values. The built-in ones use nothing that yours cannot."""

from typing import TYPE_CHECKING

from jaxpump.lazy import lazy_names
from jaxpump.methods.method import Method, Outputs, Term, Vote

if TYPE_CHECKING:
    from jaxpump.methods.adversarial import DomainCritic as DomainCritic
    from jaxpump.methods.built_in import METHODS as METHODS
    from jaxpump.methods.discrepancy import discrepancy_vote as discrepancy_vote

NAMES = (
    *("mssa", "dan", "da-cnn", "sk-mmd", "coral", "dann", "cdan", "mcc", "mfsan", "deepjdot"),
    *("vrex", "control", "source-only"),
)
"""The keys of `METHODS`, known without importing JAX."""

_HOMES = {"METHODS": "built_in", "DomainCritic": "adversarial", "discrepancy_vote": "discrepancy"}
__all__ = ["NAMES", "Method", "Outputs", "Term", "Vote", *_HOMES]
__getattr__ = lazy_names(__name__, _HOMES)
