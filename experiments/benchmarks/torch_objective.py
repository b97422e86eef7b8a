"""The heads and each built-in method's loss in PyTorch."""

from functools import partial

import torch
from flax.traverse_util import flatten_dict
from torch import nn
from torch.nn import functional

from jaxpump import train

from .torch_losses import (
    DA_CNN_LADDER,
    torch_confusion,
    torch_coral,
    torch_lmmd,
    torch_mean_mmd,
    torch_mmd,
)
from .torch_network import tensor

_DISTANCES = {
    "da-cnn": partial(torch_mmd, multipliers=DA_CNN_LADDER),
    "sk-mmd": partial(torch_mmd, multipliers=(1.0,)),
    "coral": torch_coral,
    "mfsan": torch_mean_mmd,
}


def own_weights(params: dict) -> dict[str, torch.Tensor]:
    """All of jaxpump's `params`, or of their gradients, but the extractor's."""
    flat = flatten_dict({k: v for k, v in params.items() if k != "extractor"}, sep="_")
    return {name: tensor(value) for name, value in flat.items()}


class Objective(nn.Module):
    """The loss from the sources' and then the target's features, and `[sources, n]` labels."""

    def __init__(self, config: train.Config, hyper: train.Hyper, params: dict) -> None:
        super().__init__()
        self.weights = nn.ParameterDict(own_weights(params))
        self.soft_labels, self.one_hot = (
            tensor(hyper.soft_labels),
            torch.eye(len(hyper.soft_labels)),
        )
        self.method, self.dropout = str(config.method), config.dropout
        self.shares, self.sharpness = config.share_pseudo_labels, config.vote_sharpness

    def dense(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return x @ self.weights[f"{name}_kernel"] + self.weights[f"{name}_bias"].unsqueeze(-2)

    def logits(self, features: torch.Tensor) -> torch.Tensor:
        return self.dense("heads", features)

    def forward(
        self, features: torch.Tensor, labels: torch.Tensor, trade_off: torch.Tensor
    ) -> torch.Tensor:
        sources = features[: labels.numel()].unflatten(0, labels.shape)
        targets = features[labels.numel() :].expand(len(sources), -1, -1)
        if self.method == "mfsan":
            sources, targets = (self.dense("branches", x).relu() for x in (sources, targets))
        kept = functional.dropout(sources, self.dropout, self.training) if self.dropout else sources
        logits = self.logits(kept)
        loss = -(self.soft_labels[labels] * logits.log_softmax(-1)).sum() / labels.shape[1]
        if self.method in ("dann", "cdan"):
            return loss + self.critic(torch.cat([sources, targets], 1), trade_off)
        return loss + trade_off * self.adaptation(sources, targets, labels)

    def adaptation(
        self, sources: torch.Tensor, targets: torch.Tensor, labels: torch.Tensor
    ) -> torch.Tensor:
        """The terms that lambda weighs."""
        if self.method == "mcc":
            return sum(map(torch_confusion, self.logits(targets)))
        if self.method in ("mssa", "dan"):
            with torch.no_grad():
                guesses = self.logits(targets).softmax(-1)
                if self.shares and len(sources) > 1:
                    probs = self.logits(sources[:, None]).softmax(-1)
                    accuracy = (probs * self.one_hot[labels][:, None]).sum(-1).mean(-1)
                    guesses = torch.tensordot((self.sharpness * accuracy).softmax(-1), guesses, 1)
            return torch_lmmd(sources, targets, self.one_hot[labels], guesses, every_class=True)
        total = sum(map(_DISTANCES[self.method], sources, targets))
        if self.method == "mfsan" and len(sources) > 1:
            probs = self.logits(targets).softmax(-1)
            total = total + (probs[:, None] - probs).abs().mean((2, 3)).sum() / (len(probs) - 1)
        return total

    def critic(self, features: torch.Tensor, trade_off: torch.Tensor) -> torch.Tensor:
        """Its cross-entropy on `[1, rows, d]`, the first half of them from the source."""
        x = features.detach().lerp(features, -trade_off)
        if self.method == "cdan":
            with torch.no_grad():
                probs = self.logits(features).softmax(-1)
            x = (probs[..., None] * x[..., None, :]).flatten(2)
        for layer in range(2):
            x = self.dense(f"terms_domain_Dense_{layer}", x).relu()
        odds = self.dense("terms_domain_Dense_2", x).flatten()
        from_source = (torch.arange(len(odds)) < len(odds) // 2).float()
        return functional.binary_cross_entropy_with_logits(odds, from_source)
