"""Losses as pure functions, for `jit`, `vmap` and derivatives of any order in either mode."""

from jaxpump.losses.discrepancy import lmmd, mk_mmd, mmd, shared_classes
from jaxpump.losses.kernel import kernel_ladder
from jaxpump.losses.labels import smoothed_labels, soft_cross_entropy, soft_labels
from jaxpump.losses.ramp import sigmoid_ramp

__all__ = [
    "kernel_ladder",
    "lmmd",
    "mk_mmd",
    "mmd",
    "shared_classes",
    "sigmoid_ramp",
    "smoothed_labels",
    "soft_cross_entropy",
    "soft_labels",
]
