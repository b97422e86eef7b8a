"""What `sweep` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from jaxpump.diagnosis.model import Model
from jaxpump.errors import InputError
from jaxpump.sweeps.text import SweepTables, describe_sweep

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult(SweepTables):
    """The tables of a sweep, and in `models` the chosen model of each target."""

    models: dict[str, Model]

    @property
    def best(self) -> Model:
        """The chosen model. Its `config` holds the winning settings and seed."""
        if not self.models:
            raise InputError("This sweep kept no model: it was a comparison, or every run failed.")
        if len(self.models) > 1:
            raise InputError("Each target has its own best model. Take it from `models`.")
        return next(iter(self.models.values()))

    def plot(self) -> "Figure":
        """The score against each swept setting."""
        from jaxpump.sweeps.plots import sweep_figure

        return sweep_figure(self)

    def report(self) -> str:
        """The self-contained page that a sweep writes as `report.html`."""
        from jaxpump.sweeps.page import sweep_page

        return sweep_page(self)

    def __repr__(self) -> str:
        return describe_sweep(self)

    def _repr_html_(self) -> str:
        from jaxpump.sweeps.page import sweep_card

        return sweep_card(self)
