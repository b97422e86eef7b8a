"""Each discrepancy with its gradient in both sets of features, beside a PyTorch twin.

The twins do the same maths: distances from one Gram matrix of centred features, the default
bandwidth rule, and the gradient through it.
"""

from collections.abc import Callable, Iterator
from functools import partial

import jax
import numpy as np
import torch

from jaxpump import losses

from .timing import Case

BATCHES = (16, 64, 512)
FEATURES = 64
CLASSES = 4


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


TWINS = {
    "mmd": (losses.mmd, partial(torch_mmd, multipliers=(1.0,))),
    "mk_mmd": (losses.mk_mmd, partial(torch_mmd, multipliers=(1 / 16, 1 / 4, 1.0, 4.0, 16.0))),
    "lmmd": (losses.lmmd, torch_lmmd),
}


def make_case(name: str, batch: int) -> Case:
    rng = np.random.default_rng(batch)
    arrays = [rng.normal(shift, 1, (batch, FEATURES)) for shift in (0.0, 0.3)]
    if name == "lmmd":
        labels = np.eye(CLASSES)[np.arange(batch) % CLASSES]
        arrays += [labels, rng.dirichlet(np.ones(CLASSES), batch)]
    arrays = [array.astype(np.float32) for array in arrays]
    on_device = jax.device_put(arrays)
    tensors = [torch.tensor(array, requires_grad=index < 2) for index, array in enumerate(arrays)]
    loss, twin = TWINS[name]
    jitted = jax.jit(jax.value_and_grad(loss, argnums=(0, 1)))

    def ours() -> tuple:
        value, gradients = jitted(*on_device)
        # All outputs of one call become ready together.
        return value.block_until_ready(), *gradients

    def theirs(function: Callable) -> tuple:
        value = function(*tensors)
        return value.detach(), *torch.autograd.grad(value, tensors[:2])

    eager = partial(theirs, twin)
    tuned = {"eager": eager, "compiled": partial(theirs, torch.compile(twin, dynamic=False))}

    def check() -> None:
        for run in tuned.values():
            for got, expected in zip(ours(), run(), strict=True):
                tolerance = 1e-3 * float(expected.abs().max())
                np.testing.assert_allclose(got, expected.numpy(), rtol=0, atol=tolerance)

    return Case(f"{name}_{batch}", ours, eager, tuned, check)


def cases() -> Iterator[Case]:
    for name in TWINS:
        for batch in BATCHES:
            yield make_case(name, batch)
