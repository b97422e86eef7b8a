"""The built-in network and its training step in PyTorch, from jaxpump's own plan and weights."""

import math
from collections.abc import Iterable

import jax
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from jaxpump import train
from jaxpump.models import block_geometry

from .losses import TWINS

_DISCREPANCIES = {"mssa": "lmmd", "dan": "lmmd", "da-cnn": "mk_mmd", "sk-mmd": "mmd"}

STOCK = {"channels_last": False, "fused": False}
TUNED = {
    "conv1d": {"channels_last": False},
    "conv1d compiled": {"channels_last": False, "compiled": ("extractor", "objective")},
    "channels-last": {},
    "channels-last compiled": {"compiled": ("extractor", "objective")},
    "channels-last, loss compiled": {"compiled": ("objective",)},
}
"""Keyword arguments of `Trainer` for each candidate of the tuned baseline."""


def tensor(array: object) -> torch.Tensor:
    return torch.from_numpy(np.array(array))


class Extractor(nn.Module):
    """`jaxpump.models.Extractor`, by `Conv1d` or by channels-last `Conv2d`."""

    def __init__(self, plan: train.Plan, params: dict, channels_last: bool) -> None:
        super().__init__()
        self.network, self.channels_last = plan.extractor.network, channels_last
        self.geometry = block_geometry(self.network, plan.window_shape[0])
        self.weights = nn.ParameterDict({k: self.arrange(k, v) for k, v in params.items()})

    def arrange(self, name: str, array: object) -> torch.Tensor:
        """One of jaxpump's parameters, or its gradient, in this module's layout."""
        value = tensor(array)
        if value.ndim == 1:
            return value
        value = value.transpose(0, -1)
        if self.channels_last and name.startswith("conv"):
            return value[:, :, None].clone(memory_format=torch.channels_last)
        return value.clone(memory_format=torch.contiguous_format)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Features of windows `[batch, channels, points]`."""
        if self.channels_last:
            x = x[:, :, None].contiguous(memory_format=torch.channels_last)
        for i, ((before, after), pool, _) in enumerate(self.geometry):
            kernel, bias = self.weights[f"conv{i}_kernel"], self.weights[f"conv{i}_bias"]
            if after > before:
                x = functional.pad(x, (0, after - before))
            if self.channels_last:
                x = functional.conv2d(x, kernel, bias, padding=(0, before))
                # Pooling first gives the same result, with less to rectify.
                x = functional.max_pool2d(x, (1, pool)).relu_()
            else:
                x = functional.conv1d(x, kernel, bias, padding=before)
                x = functional.max_pool1d(x.relu_(), pool)
        x = x if self.channels_last else x[:, :, None]
        if x.shape[-1] != self.network.positions:
            x = functional.adaptive_avg_pool2d(x, (1, self.network.positions))
        x = x.permute(0, 2, 3, 1).flatten(1)
        if self.network.features is None:
            return x
        return functional.linear(
            x, self.weights["dense_kernel"], self.weights["dense_bias"]
        ).relu_()


class Objective(nn.Module):
    """The heads and the loss."""

    def __init__(self, config: train.Config, hyper: train.Hyper, params: dict) -> None:
        super().__init__()
        self.weights = nn.ParameterDict({name: tensor(value) for name, value in params.items()})
        self.soft_labels, self.dropout = tensor(hyper.soft_labels), config.dropout
        self.name = _DISCREPANCIES[config.method]
        self.discrepancy = TWINS[self.name][1]

    def logits(self, features: torch.Tensor) -> torch.Tensor:
        return features @ self.weights["kernel"] + self.weights["bias"][:, None]

    def forward(
        self, features: torch.Tensor, labels: torch.Tensor, trade_off: torch.Tensor
    ) -> torch.Tensor:
        """The loss from the sources' and then the target's features, and `[sources, n]` labels."""
        sources = features[: labels.numel()].unflatten(0, labels.shape)
        target = features[labels.numel() :]
        logits = self.logits(functional.dropout(sources, self.dropout, self.training))
        loss = functional.cross_entropy(logits.flatten(0, 1), self.soft_labels[labels.flatten()])
        probs = [[] for _ in sources]
        if self.name == "lmmd":
            with torch.no_grad():
                one_hot = torch.eye(logits.shape[-1])[labels]
                probs = list(zip(one_hot, self.logits(target).softmax(-1), strict=True))
        distance = sum(self.discrepancy(s, target, *p) for s, p in zip(sources, probs, strict=True))
        return len(sources) * loss + trade_off * distance


class Trainer:
    """A run in PyTorch: each `step` draws a batch, adds noise, and updates the weights."""

    def __init__(
        self,
        config: train.Config,
        data: train.Data,
        params: dict,
        *,
        channels_last: bool = True,
        fused: bool = True,
        compiled: Iterable[str] = (),
    ) -> None:
        plan, self.hyper = train.make_plan(config, data), train.make_hyper(config, data)
        self.config, self.steps_taken = config, 0
        self.windows = tensor(data.windows).transpose(1, 2)
        self.windows = self.windows if channels_last else self.windows.contiguous()
        self.labels, self.draws = tensor(data.labels).long(), tensor(data.draws).long()
        self.extractor = Extractor(plan, params["extractor"], channels_last)
        self.objective = Objective(config, self.hyper, params["heads"])
        for name in compiled:
            getattr(self, name).compile(dynamic=False)
        weights = [*self.extractor.parameters(), *self.objective.parameters()]
        options = {"lr": config.learning_rate, "weight_decay": config.weight_decay, "fused": fused}
        if config.optimizer == "adam":
            self.optimizer = torch.optim.Adam(weights, **options)
        else:
            self.optimizer = torch.optim.SGD(weights, momentum=0.9, **options)

    def backward(
        self, windows: torch.Tensor, labels: torch.Tensor, trade_off: float
    ) -> torch.Tensor:
        """Return the loss on a batch, and leave its gradient on the weights."""
        self.optimizer.zero_grad()
        loss = self.objective(self.extractor(windows), labels, torch.tensor(trade_off))
        loss.backward()
        return loss.detach()

    def step(self) -> torch.Tensor:
        config, hyper = self.config, self.hyper
        picks = torch.randint(self.draws.shape[1], (len(self.draws), config.batch_size))
        rows = self.draws.gather(1, picks)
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
        self.objective.eval()
        own_loss = self.backward(windows, tensor(batch.labels).long(), trade_off)
        self.objective.train()
        np.testing.assert_allclose(loss, own_loss, rtol=1e-4)
        expected = {
            "extractor": {
                k: self.extractor.arrange(k, v) for k, v in gradients["extractor"].items()
            },
            "heads": jax.tree.map(tensor, gradients["heads"]),
        }
        for part, module in (("extractor", self.extractor), ("heads", self.objective)):
            for name, weight in module.weights.items():
                # By norm, since rounding can tip a near tie in a pool or a ReLU either way.
                error = (expected[part][name] - weight.grad).norm() / weight.grad.norm()
                assert error < 5e-3, f"The gradients of {name} differ by {error:.1e}"
