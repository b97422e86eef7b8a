import numpy as np
import pytest

from jaxpump.diagnosis.classifier import Blend
from jaxpump.diagnosis.features import Feature
from jaxpump.diagnosis.health import Indicator
from jaxpump.fitting.examples import Examples
from jaxpump.fitting.forecast import Table, least_confidence
from jaxpump.fitting.indicators import IndicatorPrior
from jaxpump.fitting.limits import level_range, speed_range
from jaxpump.fitting.machine import Reference, fit_machine
from jaxpump.signals import WindowSpec


@pytest.mark.parametrize(("worst", "limit"), [(0.6, 0.7), (0.8, 0.8), (0.99, 0.9)])
def test_the_least_confidence_is_that_of_the_surest_error_within_bounds(worst, limit):
    probs = np.array([[1, 0], [1, 0], [0.45, 0.55], [1 - worst, worst]])
    examples = Examples(probs, np.zeros(4, int), np.arange(4), np.zeros(4), np.zeros(4))
    table = Table([], True, examples, probs, np.zeros((4, 2)))
    assert least_confidence(table, Blend(1.0, np.zeros(1), True)) == pytest.approx(limit)


def test_a_level_may_lie_as_far_out_as_levels_scatter_and_at_least_fourfold():
    spec = WindowSpec(
        "fused", 1, 1, "window", ("a", "b", "c"), ("",) * 3, "", ("both",) * 2 + ("level",)
    )
    levels = np.log(np.repeat([[[1, 1, 1]], [[2, 10, 2]]], 50, axis=0))
    low, high = np.exp(level_range(levels, spec)[:, 0])
    np.testing.assert_allclose([low, high], [[1 / 4, 1 / 10, 0], [8, 100, np.inf]], rtol=1e-5)


def test_a_model_holds_near_the_speed_it_adapted_to_or_as_far_as_the_sources_reach():
    assert speed_range([900], [500, 1000], adapted=True) == pytest.approx((900 / 1.15, 1035))
    assert speed_range([], [500, 1000], adapted=False) == pytest.approx((250 / 1.15, 2300))
    assert speed_range([], [], adapted=False) is None


@pytest.mark.parametrize(("bump", "added"), [(0, False), (10, True)])
def test_only_what_the_other_speeds_cannot_predict_widens_the_limit(bump, added):
    noise = np.reshape([-1, 1, -1, 1], (4, 1, 1))
    references = [
        Reference(0, rpm, frozenset([index]), 5 * np.log1p(rpm) + bump * (index == 2) + noise)
        for index, rpm in enumerate((600.0, 900.0, 1200.0, 1500.0))
    ]
    level = IndicatorPrior(Indicator("level", [Feature("level", 0, 1)], "rms"), True, 3)
    machine, held_out = fit_machine(references, [{}], [level])
    assert machine.expectation.within.item() == pytest.approx(4 / 3 * 1.25, rel=1e-2)
    assert machine.limits.item() == pytest.approx(3 * np.sqrt(1 + 1 / 4))
    assert (machine.by_speed.item() > 1e-6) == added and not machine.by_regime.any()
    assert len(held_out) == 4 and all(each.by_speed and each.deviation < 1 for each in held_out)
