import jax
import numpy as np
import pytest

from jaxpump.models import PAPER_NETWORK, Block, Extractor, Heads, Network

NETWORK = Network((Block(8, 3), Block(4, 2, padded=False)), positions=2, features=5)


def init(module, x):
    return jax.jit(module.init)(jax.random.key(0), x)


@pytest.fixture(scope="module")
def variables():
    return init(Extractor(NETWORK), np.zeros((1, 30, 3), np.float32))


def test_parameter_names_and_shapes(variables):
    assert {name: value.shape for name, value in variables["params"].items()} == {
        "conv0_kernel": (3, 3, 8),
        "conv0_bias": (8,),
        "conv1_kernel": (2, 8, 4),
        "conv1_bias": (4,),
        "dense_kernel": (8, 5),
        "dense_bias": (5,),
    }


def test_matches_numpy_at_another_length_than_it_was_made_for(variables):
    rng = np.random.default_rng(0)
    variables = jax.tree.map(lambda a: np.float32(a + rng.normal(0, 0.1, a.shape)), variables)
    p, x = variables["params"], rng.normal(size=(2, 19, 3)).astype(np.float32)

    def block(x, name):
        kernel = p[f"{name}_kernel"]
        patches = np.lib.stride_tricks.sliding_window_view(x, len(kernel), axis=1)
        y = np.maximum(np.einsum("btik,kio->bto", patches, kernel) + p[f"{name}_bias"], 0)
        return np.maximum(y[:, :-1:2], y[:, 1::2])

    y = block(block(np.pad(x, ((0, 0), (1, 1), (0, 0))), "conv0"), "conv1")
    halves = np.hstack([y[:, :2].mean(axis=1), y[:, 2:].mean(axis=1)])
    expected = np.maximum(halves @ p["dense_kernel"] + p["dense_bias"], 0)
    assert expected.any()
    np.testing.assert_allclose(Extractor(NETWORK).apply(variables, x), expected, atol=1e-4)


def test_no_windows_give_no_features(variables):
    assert Extractor(NETWORK).apply(variables, np.zeros((0, 30, 3), np.float32)).shape == (0, 5)


def test_initial_features_keep_the_scale_of_the_input():
    x = np.random.default_rng(0).normal(size=(4, 128, 2)).astype(np.float32)
    features, _ = jax.jit(Extractor(PAPER_NETWORK).init_with_output)(jax.random.key(0), x)
    assert 0.5 < np.sqrt(np.mean(features**2)) < 4


def test_each_head_has_its_own_layer():
    features = np.random.default_rng(0).normal(size=(2, 4, 5)).astype(np.float32)
    kernel, bias = init(Heads(2, 3), features)["params"]["kernel"], np.arange(6.0).reshape(2, 3)
    logits = Heads(2, 3).apply({"params": {"kernel": kernel, "bias": bias}}, features)
    assert not np.allclose(*kernel)
    for head in range(2):
        np.testing.assert_allclose(
            logits[head], features[head] @ kernel[head] + bias[head], atol=1e-5
        )
