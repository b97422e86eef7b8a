"""Many runs as one program, ranked without target labels or compared by them."""

from jaxpump.sweeps.comparison import Comparison, compare
from jaxpump.sweeps.folder import load_sweep
from jaxpump.sweeps.results import SweepResult
from jaxpump.sweeps.run import sweep
from jaxpump.sweeps.scoring import RULES

__all__ = ["RULES", "Comparison", "SweepResult", "compare", "load_sweep", "sweep"]
