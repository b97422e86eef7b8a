import jax
import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from jaxpump.errors import InputError
from jaxpump.losses import smoothed_labels, soft_cross_entropy, soft_labels


def waveforms(sizes=(0.0, 0.01, 0.3, 0.5)):
    return np.random.default_rng(0).normal(size=(len(sizes), 36)) * np.array(sizes)[:, None]


def numpy_soft_labels(x, k=5.0, mu=0.7, row_by_row=False):
    labels = softmax(np.exp(-k * np.sqrt(((x[:, None] - x) ** 2).mean(-1))), axis=1)
    while (pending := labels.max(1) < mu).any():
        for row in np.flatnonzero(pending | (not row_by_row)):
            labels[row] = np.expm1(labels[row]) / np.expm1(labels[row]).sum()
    return labels


@pytest.mark.parametrize("row_by_row", [False, True])
@pytest.mark.parametrize("x", [waveforms(), waveforms([1e-6] * 30)], ids=["pump", "many close"])
def test_soft_labels_match_numpy(x, row_by_row):
    with jax.enable_x64(True):
        labels = soft_labels(x, row_by_row=row_by_row)
    np.testing.assert_allclose(labels, numpy_soft_labels(x, row_by_row=row_by_row), atol=1e-6)


def test_k_and_mu_can_be_swept_and_k_differentiated():
    x, ks, mus = waveforms(), np.array([2.0, 5.0]), np.array([0.6, 0.9])
    expected = [numpy_soft_labels(x, k, mu) for k, mu in zip(ks, mus, strict=True)]
    np.testing.assert_allclose(jax.vmap(soft_labels, (None, 0, 0))(x, ks, mus), expected, atol=1e-4)
    slope = (numpy_soft_labels(x, 5 + 1e-6) - numpy_soft_labels(x, 5 - 1e-6)) / 2e-6
    np.testing.assert_allclose(jax.jacrev(soft_labels, 1)(x, 5.0), slope, atol=1e-4)


def test_identical_waveforms_stay_tied_with_finite_gradients():
    x = waveforms((0.0, 0.0, 0.3, 0.5))
    labels = soft_labels(x)
    assert labels[0, 0] == labels[0, 1] <= 0.5
    assert min(labels[2, 2], labels[3, 3]) >= 0.7
    assert np.isfinite(jax.grad(lambda x: soft_labels(x)[0, 0])(x)).all()


def test_nan_in_a_waveform_is_not_hidden():
    assert np.isnan(soft_labels(waveforms((0.1, np.nan, 0.3, 0.5)))).all()


def test_smoothed_labels():
    np.testing.assert_allclose(smoothed_labels(3, 0.8), 0.1 + 0.7 * np.eye(3), atol=1e-6)


def test_cross_entropy():
    logits, targets = np.array([[1.0, 2.0, 3.0], [1e4, 0.0, -1e4]]), np.array([[0.2, 0.3, 0.5]] * 2)
    expected = -(targets * log_softmax(logits, axis=1)).sum(1)
    np.testing.assert_allclose(soft_cross_entropy(logits, targets), expected, rtol=1e-6)
    assert soft_cross_entropy([0, 0, -np.inf], [0.5, 0.5, 0]) == pytest.approx(np.log(2))
    assert np.isnan(soft_cross_entropy([0, np.nan], [1.0, 0]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: soft_cross_entropy(np.eye(3), np.arange(3)), "one_hot"),
        (lambda: soft_labels(np.ones(9)), "classes, points"),
        (lambda: smoothed_labels(1, 0.9), "2 classes"),
        (lambda: smoothed_labels(3, 90), "probability"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
