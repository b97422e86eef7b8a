"""A differentiable swash-plate pump, its calibration and a virtual test rig."""

from typing import TYPE_CHECKING

from jaxpump.lazy import lazy_names

if TYPE_CHECKING:
    from jaxpump.pump.calibration import Calibration as Calibration
    from jaxpump.pump.calibration import calibrate as calibrate
    from jaxpump.pump.description import PumpDescription as PumpDescription
    from jaxpump.pump.description import load_pump as load_pump
    from jaxpump.pump.description import save_pump as save_pump
    from jaxpump.pump.fault_model.learn import learn_faults as learn_faults
    from jaxpump.pump.fault_model.model import FaultModel as FaultModel
    from jaxpump.pump.healthy import calibrate_recordings as calibrate_recordings
    from jaxpump.pump.parameters import STATES as STATES
    from jaxpump.pump.parameters import Pump as Pump
    from jaxpump.pump.parameters import Scratch as Scratch
    from jaxpump.pump.parameters import stack as stack
    from jaxpump.pump.physics.simulation import Cycle as Cycle
    from jaxpump.pump.physics.simulation import periodic_cycle as periodic_cycle
    from jaxpump.pump.physics.simulation import simulate as simulate
    from jaxpump.pump.rig import RIG_PUMP as RIG_PUMP
    from jaxpump.pump.rig import Rig as Rig
    from jaxpump.pump.rig import rig_faults as rig_faults
    from jaxpump.pump.rig import rig_recordings as rig_recordings
    from jaxpump.pump.rig import rig_waveforms as rig_waveforms
    from jaxpump.pump.rig_files import write_rig as write_rig
    from jaxpump.pump.ripple import ripple_similarity as ripple_similarity
    from jaxpump.pump.ripple import template_matching as template_matching
    from jaxpump.pump.states import KINDS as KINDS
    from jaxpump.pump.states import STATE_WORDS as STATE_WORDS

__getattr__, __dir__, __all__ = lazy_names(__name__)
