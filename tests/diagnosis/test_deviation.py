import numpy as np
import pytest

from jaxpump.diagnosis.features import Feature
from jaxpump.diagnosis.health import Expectation, Health, HealthyMachine, Indicator
from jaxpump.diagnosis.indicator_value import furthest_indicator
from jaxpump.signals import WindowSpec

LEVEL = Indicator("level", [Feature("level", 0, 1)], "rms")


def machine(means, regimes=({},), by_regime=0.0):
    """Two sensors with a standard deviation of 1 and a limit of 4. `means` has each regime's."""
    count, zeros = len(means), np.zeros((1, 2))
    means = np.array(means, float)[:, None]
    expectation = Expectation(np.arange(count), np.zeros(count), means, zeros, zeros + 1)
    limits = np.full((count, 1, 2), 4.0)
    return HealthyMachine(regimes, expectation, zeros, zeros + by_regime, limits)


def health(*machines, names=()):
    return Health(0, [LEVEL], names, machines, [{}], np.array([False]), np.zeros(1))


def deviation(monitor, *values):
    return monitor.measure(np, np.array([[values]], float), None)[0].item()


def test_the_deviation_is_that_of_the_worst_sensor_over_its_limit():
    monitor = health(machine([[10, 50]])).monitor(0, {})
    assert [deviation(monitor, *v) for v in ((10, 50), (12, 50), (12, 38))] == [0, 0.5, 3]


def test_the_expectation_follows_its_slope_beyond_the_recorded_speeds():
    rpm = np.array([999.0, 1999.0])
    means = 3 * np.log1p(rpm).reshape(2, 1, 1)
    expectation = Expectation(np.zeros(2, int), rpm, means, np.full((1, 1), 3.0), np.ones((1, 1)))
    values, variances = expectation.at(np, np.array([1499.0, 3999.0]), 0)
    np.testing.assert_allclose(values.ravel(), 3 * np.log([1500, 4000]), rtol=1e-5)
    assert variances[0] < variances[1]


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [({"load": "low"}, 22 / 4), ({"load": "high"}, 2 / 4), ({}, 2 / 4), ({"load": "new"}, 1 / 4)],
)
def test_a_stated_regime_counts_and_otherwise_the_nearest(conditions, expected):
    loads = machine([[0, 0], [20, 0]], [{"load": "low"}, {"load": "high"}], by_regime=3)
    assert deviation(health(loads).monitor(0, conditions), 22, 0) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "expected", "known"), [("a", 2, True), ("b", 0, True), ("c", 1, False)]
)
def test_each_machine_is_its_own_reference(name, expected, known):
    fleet = health(machine([[0, 0]]), machine([[8, 0]]), machine([[4, 0]]), names=["a", "b"])
    monitor = fleet.monitor(0, {"machine": name})
    assert (deviation(monitor, 8, 0), monitor.own_machine) == (expected, known)


def test_the_furthest_indicator_is_given_in_its_sensors_unit():
    spec = WindowSpec("time", 1, 1, "source", ("flow", "oil"), ("L/min", "°C"))
    monitor = health(machine([[10, 50]])).monitor(0, {})
    found = furthest_indicator(monitor, spec, np.array([[11.0, 95.0]]), None)
    assert (str(found), found.sensor, found.excess) == ("level of oil: 95 °C against 50", 1, 45)
