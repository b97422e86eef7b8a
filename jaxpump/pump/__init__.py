"""A differentiable swash-plate pump, its calibration and a virtual test rig."""

from jaxpump.pump.calibration import Calibration, calibrate
from jaxpump.pump.description import PumpDescription, load_pump, save_pump
from jaxpump.pump.matching import ripple_similarity, template_matching
from jaxpump.pump.parameters import KINDS, STATES, Pump, Scratch, stack
from jaxpump.pump.rig import RIG_PUMP, rig_recordings, rig_waveforms
from jaxpump.pump.simulation import Cycle, periodic_cycle, simulate

__all__ = [
    "KINDS",
    "RIG_PUMP",
    "STATES",
    "Calibration",
    "Cycle",
    "Pump",
    "PumpDescription",
    "Scratch",
    "calibrate",
    "load_pump",
    "periodic_cycle",
    "rig_recordings",
    "rig_waveforms",
    "ripple_similarity",
    "save_pump",
    "simulate",
    "stack",
    "template_matching",
]
