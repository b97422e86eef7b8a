"""A training step in PyTorch, from jaxpump's own plan and weights."""

import math
from collections.abc import Iterable

import numpy as np
import torch

from jaxpump import train

from .torch_network import Extractor, tensor
from .torch_objective import Objective, own_weights

STOCK = {"layout": "conv1d", "fused": False, "filter_once": False}
TUNED = {
    "conv1d": {"layout": "conv1d"},
    "conv1d compiled": {"layout": "conv1d", "compiled": ("extractor", "objective")},
    "channels-last": {},
    "channels-last compiled": {"compiled": ("extractor", "objective")},
    "channels-last, loss compiled": {"compiled": ("objective",)},
    "patches compiled": {"layout": "patches", "compiled": ("extractor", "objective")},
}
"""Keyword arguments of `Trainer` for each candidate of the tuned baseline."""


def make_optimizer(
    config: train.Config, weights: Iterable, *, fused: bool = True, capturable: bool = False
) -> torch.optim.Optimizer:
    options = {"lr": config.learning_rate, "weight_decay": config.weight_decay, "fused": fused}
    if config.optimizer == "adam":
        return torch.optim.Adam(weights, capturable=capturable, **options)
    return torch.optim.SGD(weights, momentum=0.9, **options)


class Trainer:
    """A run in PyTorch: each `step` draws a batch, adds noise, and updates the weights."""

    def __init__(
        self,
        config: train.Config,
        data: train.Data,
        params: dict,
        *,
        layout: str = "channels-last",
        fused: bool = True,
        compiled: Iterable[str] = (),
        filter_once: bool = True,
    ) -> None:
        plan, self.hyper = train.make_plan(config, data), train.make_hyper(config, data)
        self.config, self.steps_taken, network = config, 0, plan.extractor.network
        self.windows = tensor(data.windows).transpose(1, 2)
        self.windows = self.windows.contiguous() if layout == "conv1d" else self.windows
        self.labels, self.draws = tensor(data.labels).long(), tensor(data.draws).long()
        self.extractor = Extractor(network, plan.window_shape[0], params["extractor"], layout)
        self.objective = Objective(config, self.hyper, params)
        self.filtered = None
        if filter_once and (network.envelope or network.spectrum) and not config.noise:
            self.filtered = self.extractor.filter(self.windows)
        for name in compiled:
            getattr(self, name).compile(dynamic=False)
        weights = [*self.extractor.parameters(), *self.objective.parameters()]
        self.optimizer = make_optimizer(config, weights, fused=fused)
        # Relative error of a loss. A GPU rounds the operands of float32 products to 11 bits.
        in_float32 = 2e-3 if self.windows.is_cuda else 1e-4
        self.rounding = in_float32 if network.precision == "float32" else 2e-2

    def draw_rows(self, *runs: int) -> torch.Tensor:
        """`[*runs, domains, batch]`."""
        domains, slots = self.draws.shape
        picks = torch.randint(slots, (*runs, domains, self.config.batch_size))
        return self.draws.expand(*runs, -1, -1).gather(-1, picks)

    def backward(
        self, windows: torch.Tensor | list[torch.Tensor], labels: torch.Tensor, trade_off: float
    ) -> torch.Tensor:
        """Return the loss on a batch, and leave its gradient on the weights."""
        self.optimizer.zero_grad()
        loss = self.objective(self.extractor(windows), labels, torch.tensor(trade_off))
        loss.backward()
        return loss.detach()

    def step(self) -> torch.Tensor:
        config, hyper = self.config, self.hyper
        rows = self.draw_rows()
        if self.filtered:
            windows = [part[rows.flatten()] for part in self.filtered]
        else:
            windows = self.windows[rows.flatten()]
        if config.noise:
            limit = math.sqrt(3) * config.noise
            windows += torch.empty_like(windows).uniform_(-limit, limit)
        progress = self.steps_taken / int(hyper.steps)
        ramp = math.tanh(config.gamma * progress / 2) if config.row.ramp else 1.0
        loss = self.backward(windows, self.labels[rows[:-1]], float(hyper.trade_off) * ramp)
        decays = self.steps_taken // int(hyper.decay_every)
        self.optimizer.param_groups[0]["lr"] = config.learning_rate * config.decay**decays
        self.optimizer.step()
        # Timing takes more steps than a run has; starting the schedule over keeps the rate sane.
        self.steps_taken = (self.steps_taken + 1) % int(hyper.steps)
        return loss

    def check(self, batch: train.Batch, trade_off: float, loss: float, gradients: dict) -> None:
        """Assert that jaxpump's loss and gradients on `batch`, without dropout, are these too."""
        windows = np.concatenate([*batch.sources, batch.target])
        windows = torch.empty_like(self.windows[[0] * len(windows)]).copy_(tensor(windows).mT)
        windows = self.extractor.filter(windows) if self.filtered else windows
        self.objective.eval()
        own_loss = self.backward(windows, tensor(batch.labels).long(), trade_off)
        self.objective.train()
        np.testing.assert_allclose(loss, own_loss.item(), rtol=self.rounding)
        expected = {
            "extractor": {
                k: self.extractor.arrange(k, v) for k, v in gradients["extractor"].items()
            },
            "objective": own_weights(gradients),
        }
        for part, weights in expected.items():
            for name, weight in getattr(self, part).weights.items():
                # By norm, since rounding can tip a near tie in a pool or a ReLU either way.
                error = (weights[name] - weight.grad).norm() / weight.grad.norm()
                assert error < min(50 * self.rounding, 0.25), (
                    f"The gradients of {name} differ by {error:.1e}"
                )
