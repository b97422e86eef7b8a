"""The discrepancies in PyTorch, with jaxpump's maths.

Distances come from one Gram matrix of centred features, the bandwidth follows the default rule,
and the gradient goes through it.
"""

import torch


def squared_distances(source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    points = torch.cat([source, target])
    points = points - points.mean(0).detach()
    norms = (points * points).sum(1)
    return torch.addmm(norms[:, None] + norms, points, points.T, alpha=-2).clamp_min(0)


def kernels(squared: torch.Tensor, bandwidth: torch.Tensor, multipliers: tuple) -> torch.Tensor:
    return sum(torch.exp(squared * (-1 / (bandwidth * m))) for m in multipliers)


def torch_mmd(source: torch.Tensor, target: torch.Tensor, multipliers: tuple) -> torch.Tensor:
    n = len(source)
    squared = squared_distances(source, target)
    rows, columns = torch.triu_indices(n, n, 1)
    pairs = squared[rows, columns]
    # Two selections, which are several times faster than the sort in torch.quantile.
    low, high = (pairs.kthvalue(k).values for k in ((len(pairs) + 1) // 2, len(pairs) // 2 + 1))
    kernel = kernels(squared, (low.sqrt() + high.sqrt()) ** 2 / 2, multipliers)
    signed = torch.cat([torch.full((n,), 1 / n), torch.full((len(target),), -1 / len(target))])
    return signed @ kernel @ signed / len(multipliers)


def torch_lmmd(
    source: torch.Tensor,
    target: torch.Tensor,
    source_probs: torch.Tensor,
    target_probs: torch.Tensor,
) -> torch.Tensor:
    squared = squared_distances(source, target)
    bandwidth = squared.sum() / (len(squared) * (len(squared) - 1))
    kernel = kernels(squared, bandwidth, (0.25, 0.5, 1.0, 2.0, 4.0))
    in_source, in_target = (
        (probs.argmax(1, keepdim=True) == torch.arange(probs.shape[1])).any(0)
        for probs in (source_probs, target_probs)
    )
    active = in_source & in_target
    u, v = (probs / probs.sum(0).clamp_min(1e-12) for probs in (source_probs, target_probs))
    signed = torch.cat([u, -v]) * active
    return (signed * (kernel @ signed)).sum() / active.sum().clamp_min(1)
