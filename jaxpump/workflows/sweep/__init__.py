"""Many runs as one program, ranked without target labels."""

from jaxpump.workflows.sweep.result import SweepResult
from jaxpump.workflows.sweep.run import sweep

__all__ = ["SweepResult", "sweep"]
