"""Each built-in method's terms, against its paper's formula in NumPy and SciPy."""

import flax.linen as nn
import jax
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, pdist
from scipy.special import expit, softmax
from scipy.stats import entropy

from jaxpump import Config, InputError, losses, methods, train

N, M, CLASSES = 6, 5, 3
RNG = np.random.default_rng(0)
WINDOWS, TARGET = RNG.normal(size=(2, N, 4, 1)), RNG.normal(0.5, 2, size=(M, 4, 1))
LABELS = np.tile(np.arange(N) % CLASSES, (2, 1))


class Scaled(nn.Module):
    @nn.compact
    def __call__(self, x):
        return x[..., 0] * self.param("gain", nn.initializers.ones, ())


def evaluate(name, target=TARGET, step=60, **changes):
    """The method's parameters, terms and their gradients, on a batch of all the windows."""
    config = Config(name, extractor=Scaled(), **changes)
    heads = 1 if config.row.merge_sources else 2
    data = train.make_data(list(zip(WINDOWS, LABELS, strict=True))[:heads], target)
    plan, hyper = train.make_plan(config, data), train.make_hyper(config, data)
    batch = train.Batch(WINDOWS[:heads], LABELS[:heads], target)

    def terms(params):
        return (train.loss_terms(plan, params, hyper, batch, step),) * 2

    def everything():
        params = train.init(plan, hyper).params
        gradients, values = jax.jacrev(terms, has_aux=True)(params)
        return params, values, gradients

    quickly = jax.jit(everything, compiler_options={"xla_backend_optimization_level": 0})
    return jax.device_get(quickly())


def dense(layer, x, head=...):
    return x @ layer["kernel"][head] + layer["bias"][head]


def squared_mmd(source, target, u, v):
    points = np.vstack([source, target])
    scaled = cdist(points, points, "sqeuclidean") / pdist(points, "sqeuclidean").mean()
    signed = np.r_[u / u.sum(), -v / v.sum()]
    return signed @ sum(np.exp(-scaled / 2.0**i) for i in range(-2, 3)) @ signed


def test_the_names_are_known_without_loading_the_methods():
    assert tuple(methods.METHODS) == methods.NAMES


def test_mssa_is_equations_8_and_10():
    params, terms, _ = evaluate("mssa", share_pseudo_labels=False)
    expected, target = 0, TARGET[..., 0]
    for head, source in enumerate(WINDOWS[..., 0]):
        u, v = np.eye(CLASSES)[LABELS[head]], softmax(dense(params["heads"], target, head), axis=1)
        expected += np.mean([squared_mmd(source, target, u[:, c], v[:, c]) for c in range(CLASSES)])
    assert terms["discrepancy"] == pytest.approx(expected, rel=1e-5)


def test_coral_is_the_distance_of_the_covariances():
    gap = np.cov(WINDOWS[0, :, :, 0].T) - np.cov(TARGET[..., 0].T)
    expected = np.linalg.norm(gap, "fro") ** 2 / (4 * 4**2)
    assert evaluate("coral")[1]["discrepancy"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", ["dann", "cdan"])
def test_a_critic_descends_its_loss_and_the_extractor_climbs_it_by_lambda(name):
    params, terms, gradients = evaluate(name)
    critic = params["terms"]["domain"]

    def loss(gain=1.0, bias=0.0):
        def from_source(windows):
            x = gain * windows[..., 0]
            if name == "cdan":
                probs = softmax(dense(params["heads"], windows[..., 0], 0), axis=1)
                x = np.stack([np.outer(p, f).ravel() for p, f in zip(probs, x, strict=True)])
            for layer in ("Dense_0", "Dense_1"):
                x = np.maximum(dense(critic[layer], x), 0)
            return expit(dense(critic["Dense_2"], x) + bias)

        return (
            -(np.log(from_source(WINDOWS[0])).mean() + np.log(1 - from_source(TARGET)).mean()) / 2
        )

    gradient, ramp = gradients["domain"], 2 / (1 + np.exp(-10 * 60 / 600)) - 1
    assert terms["domain"] == pytest.approx(loss(), rel=1e-5)
    by_gain, by_bias = (loss(1 + 1e-6) - loss()) / 1e-6, (loss(bias=1e-6) - loss()) / 1e-6
    assert gradient["extractor"]["gain"] == pytest.approx(-ramp * by_gain, rel=1e-3)
    assert gradient["terms"]["domain"]["Dense_2"]["bias"] == pytest.approx(by_bias, rel=1e-3)
    assert not gradient["heads"]["kernel"].any()


def numpy_confusion(logits, temperature, weigh=None):
    probs = softmax(logits / temperature, axis=1)
    weights = 1 + np.exp(-entropy(probs if weigh is None else weigh, axis=1))
    correlation = probs.T @ np.diag(len(probs) * weights / weights.sum()) @ probs
    correlation /= correlation.sum(axis=1, keepdims=True)
    return correlation.sum(axis=1) - correlation.diagonal()


def test_mcc_is_the_confusion_off_the_diagonal_with_constant_weights():
    params, terms, gradients = evaluate("mcc", method_settings={"temperature": 0.7})

    def confusion(gain):
        held = softmax(dense(params["heads"], TARGET[..., 0], 0) / 0.7, axis=1)
        return numpy_confusion(dense(params["heads"], gain * TARGET[..., 0], 0), 0.7, held).mean()

    assert terms["confusion"] == pytest.approx(confusion(1), rel=1e-5)
    slope = (confusion(1 + 1e-6) - confusion(1)) / 1e-6
    assert gradients["confusion"]["extractor"]["gain"] == pytest.approx(slope, rel=1e-3)


def test_mcc_leaves_out_masked_classes_and_survives_one_that_is_never_chosen():
    logits = TARGET[:, :3, 0]
    masked = losses.class_confusion(logits, classes=[True, False, True])
    assert masked == pytest.approx(numpy_confusion(logits, 2.5)[::2].mean(), rel=1e-5)
    gradient = jax.jit(jax.grad(losses.class_confusion))(logits - [0, 0, 1e4])
    assert np.isfinite(gradient).all()


def test_mfsan_aligns_each_branch_and_draws_the_heads_together():
    params, terms, _ = evaluate("mfsan")
    distance, probs = 0, []
    for head, windows in enumerate(WINDOWS):
        source, target = (
            np.maximum(dense(params["branches"], x[..., 0], head), 0) for x in (windows, TARGET)
        )
        distance += squared_mmd(source, target, np.ones(N), np.ones(M))
        probs.append(softmax(dense(params["heads"], target, head), axis=1))
    assert terms["discrepancy"] == pytest.approx(distance, rel=1e-5)
    assert terms["disagreement"] == pytest.approx(2 * np.abs(probs[0] - probs[1]).mean(), rel=1e-5)
    np.testing.assert_allclose(train.head_probs(params, TARGET[..., 0]), probs, atol=1e-6)


def test_mfsan_compares_no_heads_without_a_target():
    terms = evaluate("mfsan", target=None)[1]
    assert terms["disagreement"] == 0 and terms["discrepancy"] > 0


def test_disagreement_has_its_true_gradient_under_jit():
    def gradient(loss):
        logits = np.random.default_rng(0).normal(size=(2, 16, 7)).astype(np.float32)
        return jax.jit(jax.grad(lambda logits: loss(jax.nn.softmax(logits))))(logits)

    expected = gradient(lambda probs: 2 * abs(probs[0] - probs[1]).mean())
    found = gradient(lambda probs: losses.disagreement(probs).sum())
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_disagreement_is_the_mean_over_the_other_classifiers():
    probs = np.array([[[1.0, 0]], [[0.5, 0.5]], [[0, 1]]])
    np.testing.assert_allclose(losses.disagreement(probs), [0.75, 0.5, 0.75])
    assert losses.disagreement(probs[:1]) == 0


def test_a_setting_that_the_method_lacks_is_refused():
    with pytest.raises(InputError, match=r"no setting 'heat'\. It has temperature"):
        evaluate("mcc", method_settings={"heat": 1})


def test_deepjdot_is_near_the_cost_of_the_best_pairing():
    target = np.random.default_rng(1).normal(size=(N, 4, 1))
    params, terms, _ = evaluate("deepjdot", target=target, method_settings={"feature_weight": 2})
    probs = softmax(dense(params["heads"], target[..., 0], 0), axis=1)
    cost = 2 * cdist(WINDOWS[0, ..., 0], target[..., 0], "sqeuclidean") / 4
    cost -= np.log(probs[:, LABELS[0]].T)
    assert terms["transport"] == pytest.approx(cost[linear_sum_assignment(cost)].mean(), rel=0.05)


def test_a_transport_plan_has_the_given_masses():
    cost, weights = np.random.default_rng(0).uniform(size=(4, 5)), np.array([1, 0, 2, 1])
    plan = losses.transport_plan(cost, weights, blur=0.2, rounds=100)
    np.testing.assert_allclose(plan.sum(axis=0), 1 / 5, rtol=1e-5)
    np.testing.assert_allclose(plan.sum(axis=1), weights / 4, atol=1e-5)


def test_vrex_is_the_variance_of_the_sources_risks():
    config = Config("vrex", extractor=Scaled())
    data = train.make_data(list(zip(WINDOWS, LABELS, strict=True)))
    plan, hyper = train.make_plan(config, data), train.make_hyper(config, data)
    params = train.init(plan, hyper).params
    terms = train.loss_terms(plan, params, hyper, train.Batch(WINDOWS, LABELS, None))
    probs = softmax(dense(params["heads"], WINDOWS[..., 0], 0), axis=2)
    risks = -np.log(probs[:, np.arange(N), LABELS[0]])
    # The sources take turns in the one head's rows.
    expected = np.var([risks[0, ::2].mean(), risks[1, 1::2].mean()])
    assert terms["risk_variance"] == pytest.approx(expected, rel=1e-4)
