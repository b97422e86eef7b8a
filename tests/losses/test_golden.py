"""Values and gradients of public PyTorch libraries, under the options that docs/losses.md lists."""

from functools import partial

import jax
import numpy as np
import pytest

from jaxpump.losses import kernel_ladder, lmmd, mk_mmd


def dsan(case):
    return partial(
        lmmd,
        source_probs=np.eye(int(case["num_classes"]))[case["source_labels"]],
        target_probs=case["target_probs"],
        multipliers=kernel_ladder(int(case["kernel_num"]), float(case["kernel_mul"])),
    )


def jindongwang(case):
    multipliers = kernel_ladder(int(case["kernel_num"]), float(case["kernel_mul"]))
    return partial(mk_mmd, bandwidth="mean", multipliers=multipliers, reduction="sum")


def tllib(case, estimator="unbiased"):
    options = {"bandwidth": "mean_with_diagonal", "reduction": "sum", "estimator": estimator}

    def loss(source, target, **more):
        value = mk_mmd(source, target, multipliers=2 * case["alphas"], **options, **more)
        return value + 2 / (len(source) - 1)

    return loss


# DSAN rounds its weights to float32, whatever the features are.
FAMILIES = {
    "lmmd_dsan": (dsan, 7, 1e-6),
    "mmd_jindongwang": (jindongwang, 6, 1e-12),
    "mkmmd_tllib": (tllib, 6, 1e-12),
    "mkmmd_tllib_linear": (partial(tllib, estimator="linear"), 6, 1e-12),
}
CASES = [(name, index) for name, (_, count, _) in FAMILIES.items() for index in range(count)]


@pytest.mark.parametrize(
    ("family", "index", "dtype"),
    [(*case, "float64") for case in CASES]
    + [("lmmd_dsan", 2, "float32"), ("mkmmd_tllib", 2, "float32")],
)
def test_value_and_gradients_match(shared, family, index, dtype):
    prefix = f"{family}/{index:02}/"
    with np.load(shared("golden/losses.npz")) as file:
        case = {key.removeprefix(prefix): file[key] for key in file if key.startswith(prefix)}
    make_loss, _, tolerance = FAMILIES[family]
    loss = jax.jit(
        jax.value_and_grad(partial(make_loss(case), hold_bandwidth=True), (0, 1)),
        # Every case is a program of its own, and optimising them all would take most of the time.
        compiler_options={"xla_backend_optimization_level": 0} if dtype == "float64" else None,
    )
    with jax.enable_x64(dtype == "float64"):
        value, gradients = loss(case["source"].astype(dtype), case["target"].astype(dtype))
    assert value.dtype == dtype
    for got, field in zip((value, *gradients), ("loss", "grad_source", "grad_target"), strict=True):
        np.testing.assert_allclose(
            got, case[field], rtol=0, atol=tolerance if dtype == "float64" else 1e-5
        )
