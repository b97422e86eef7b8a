"""A run's operations as text, which shows an edit to the user's code where a name would not."""

from typing import Any

import jax

from jaxpump.train.batches import Data, draw_batch
from jaxpump.train.plan import Hyper, Plan
from jaxpump.train.run import finish, init, step


def operations(plan: Plan, hyper: Hyper, data: Data) -> str:
    """A step and the vote after it. Nothing is compiled."""

    def run(hyper: Hyper, data: Data) -> Any:
        batch = draw_batch(jax.random.key(0), data, plan.batch_size)
        return finish(plan, step(plan, init(plan, hyper), hyper, batch)[0], data)

    return jax.jit(run).trace(hyper, data).lower(lowering_platforms=("cpu",)).as_text()
