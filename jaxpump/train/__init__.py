"""Training as pure JAX functions. Nothing here receives a target label."""

from jaxpump.train.batches import Batch, Data, draw_batch, make_data
from jaxpump.train.config import Config
from jaxpump.train.methods import METHODS, Method
from jaxpump.train.objective import loss_terms, trade_off
from jaxpump.train.plan import Hyper, Plan, make_hyper, make_plan
from jaxpump.train.run import Outcome, Status, StepInfo, TrainState, advance, finish, init, step
from jaxpump.train.vote import head_probs, vote, vote_weights

__all__ = [
    "METHODS",
    "Batch",
    "Config",
    "Data",
    "Hyper",
    "Method",
    "Outcome",
    "Plan",
    "Status",
    "StepInfo",
    "TrainState",
    "advance",
    "draw_batch",
    "finish",
    "head_probs",
    "init",
    "loss_terms",
    "make_data",
    "make_hyper",
    "make_plan",
    "step",
    "trade_off",
    "vote",
    "vote_weights",
]
