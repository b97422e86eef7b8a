"""Figures, pages and tables. Each figure draws on the `ax` given, or else on a new pyplot one."""

from jaxpump.report.features import plot_feature_map
from jaxpump.report.matrices import plot_confusion, plot_soft_labels
from jaxpump.report.signals import plot_signals
from jaxpump.report.training import plot_losses, plot_source_weights

__all__ = [
    "plot_confusion",
    "plot_feature_map",
    "plot_losses",
    "plot_signals",
    "plot_soft_labels",
    "plot_source_weights",
]
