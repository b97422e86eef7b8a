import numpy as np
import pytest
from scipy import special

from jaxpump.diagnosis.classifier import Blend, SpeedCheck
from jaxpump.diagnosis.features import Feature
from jaxpump.diagnosis.lda import Discriminant, Ensemble, Mixture, Whitener
from jaxpump.diagnosis.network import Scaling

UNIT = Whitener(np.zeros(1), np.ones(1), np.zeros((1, 0)), np.zeros(0), scatter=0.5)


def ensemble(*hypotheses, weight=1.0):
    """Of one value, with the classes' centres under each hypothesis."""
    centres = np.array(hypotheses, float)[..., None]
    return Ensemble([Discriminant(Feature("x", 0, 1), UNIT, centres)], np.array([weight]))


def windows(*values):
    return np.reshape(values, (-1, 1, 1)).astype(float)


def test_a_feature_takes_its_stretch_and_averages_a_long_one():
    x = np.arange(1024.0).reshape(1, -1, 1)
    assert Feature("", 2, 5)(np, x).ravel().tolist() == [2, 3, 4]
    assert Feature("", 2, 5, "mean")(np, x).item() == 3
    np.testing.assert_array_equal(Feature("", 0, 1024)(np, x).ravel(), np.arange(256) * 4 + 1.5)


def test_a_spectrum_feature_gives_the_mean_and_then_the_bins():
    x = 7 + np.sin(2 * np.pi * 10 / 256 * np.arange(1024)).reshape(1, -1, 1)
    mean, *bins = Feature("", 0, 1024, "spectrum")(np, x).ravel()
    assert mean == pytest.approx(7) and len(bins) == 128 and np.argmax(bins) + 1 == 10


@pytest.mark.parametrize("angle", [0, 1, 4])
def test_the_pistons_feature_is_the_same_whichever_piston_leaks(angle):
    plane = np.array([np.ones((6, 1)), np.full((6, 1), 0.5), np.zeros((6, 1))])
    sizes, phases = np.array([2, 3, 4]), angle * np.arange(1, 4)
    healthy = 1 + 0.5 * 6
    ripple = healthy + np.r_[sizes * np.cos(phases), sizes * np.sin(phases)]
    found = Feature("", 0, 8, "pistons", plane)(np, np.r_[ripple, 6, 9].reshape(1, 8, 1))
    np.testing.assert_allclose(np.exp(found.ravel()), sizes)


def test_a_whitener_scales_and_then_damps_its_directions():
    whitener = Whitener(np.array([1, 1]), np.array([2, 4]), np.eye(2)[:, :1], np.array([0.75]), 0)
    assert whitener(np.array([[9, 9]])).tolist() == [[1, 2]]


def test_a_discriminant_abstains_far_from_every_class():
    [discriminant] = ensemble([-1, 1]).discriminants
    np.testing.assert_allclose(discriminant.squared_distances(np, windows(3), [0]), [[[16, 4]]])
    near, far = np.diff(discriminant.logits(np, windows(1, 1000), 0)).ravel()
    assert near == pytest.approx(np.log(1 + 4 / 1.5)) and 0 < far < 0.01


def test_a_mixture_averages_its_hypotheses_by_their_shares():
    pooled, centred = ensemble([-1, 1], weight=50), ensemble([1, 3], [9, 1], weight=50)
    shares = np.array([0.5]), np.array([[0.3, 0.2]])
    mixture = Mixture(pooled, centred, *shares, offset_known=np.array([False]))
    np.testing.assert_allclose(mixture.probabilities(np, windows(1), 0), [[0.3, 0.7]])
    assert mixture.leading(0) is pooled
    assert mixture._replace(offset_known=np.array([True])).leading(0) is centred


@pytest.mark.parametrize(("fuses", "rest"), [(True, [0.0, 1.0]), (False, [0.5, 0.5])])
def test_a_blend_gives_the_network_its_share_in_that_domain(fuses, rest):
    blend = Blend(2.0, np.array([1.0, 0.25]), fuses)
    found = blend(np, np.array([[1.0, 0.0]]), np.array([[0.0, 1.0]]), 1)
    np.testing.assert_allclose(found[0], 0.25 * special.softmax([2, 0]) + 0.75 * np.array(rest))


def test_the_speed_check_scores_how_much_nearer_another_speed_is():
    check = SpeedCheck(~np.eye(2, dtype=bool), [0], np.full((2, 1), 2.0))
    scores = check(np, ensemble([0], [10]), windows(2, 9), 0)
    np.testing.assert_allclose(scores.ravel(), [2 / 8 / 2, 9 / 1 / 2])


def test_scaling_reads_its_points_and_removes_the_domains_offset():
    centres = np.reshape([0, 0, 10, 10], (2, 2, 1))
    scaling = Scaling(centres, np.full((2, 1), 2), np.array(8), points=np.array([0, 2]))
    assert scaling.apply(np.reshape([12, 0, 99], (1, 3, 1)), 1).ravel().tolist() == [1, 8]
