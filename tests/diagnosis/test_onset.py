import numpy as np
import pytest

from jaxpump.diagnosis.onset import alarm_span
from jaxpump.diagnosis.trend import trends


@pytest.mark.parametrize(
    ("windows", "span"),
    [
        ("..........", None),
        ("....x.....", None),
        (".x....xxxx", slice(6, 10)),
        ("...xxx.xxx", slice(3, 10)),
        ("..xxxx....", slice(2, 6)),
        ("." * 500 + "xxx" + "." * 500, None),
        ("." * 500 + "x" * 25 + "." * 500, slice(500, 525)),
        ("." * 1000 + "xxx", slice(1000, 1003)),
    ],
    ids=range(8),
)
def test_strays_and_knocks_neither_start_nor_end_an_alarm(windows, span):
    assert alarm_span(np.array(list(windows)) == "x") == span


def test_chance_runs_in_a_long_series_are_rarely_alarms():
    series = np.random.default_rng(0).random((100, 400)) < 0.15
    assert sum(alarm_span(beyond) is not None for beyond in series) <= 5


def history(machine, deviations, **more):
    return [
        {"machine": machine, "time": f"2026-03-{day:02}T08:00", "deviation": d, "alarm": d > 1}
        | more
        for day, d in enumerate(deviations, 1)
    ]


def test_each_machine_gets_its_direction_and_the_start_of_its_alarm():
    worn = history("P2", 0.3 * 2 ** (np.arange(10) / 3), onset=30.0)
    steady = history("P1", [0.5, 1.4, 0.45, 0.55, 0.5, 0.48])
    rising, level = trends([*steady, *reversed(worn)])
    assert (rising.machine, rising.direction, rising.began_before) == ("P2", "rising", False)
    assert rising.doubling_days == pytest.approx(3)
    assert rising.since.isoformat() == "2026-03-07T08:00:30"
    assert (level.direction, level.alarm, level.since) == ("steady", False, None)


def test_a_long_healthy_past_does_not_slow_the_doubling():
    [trend] = trends(history("P", [0.5] * 20 + [1.5, 3, 6, 12]))
    assert trend.doubling_days == pytest.approx(1)


def test_a_repair_ends_an_alarm_and_one_from_the_start_has_no_known_onset():
    [repaired] = trends(history("P", [3, 3, 0.5, 0.5, 0.5, 2]))
    assert repaired.since.day == 6
    [always] = trends(history("P", [3, 3]))
    assert (always.began_before, always.direction) == (True, "")


def test_times_with_and_without_a_zone_are_ordered():
    times = ["2026-03-01T12:00", "2026-03-01T13:00+02:00"]
    [trend] = trends({"time": time} for time in times)
    assert [row["time"] for row in trend.rows] == times[::-1]


@pytest.mark.parametrize("count", [5, 8, 12, 28])
def test_noise_is_a_trend_in_at_most_a_twentieth_of_series(count):
    series = 0.3 * np.exp(0.3 * np.random.default_rng(count).normal(size=(1000, count)))
    assert np.mean([trends(history("P", each))[0].direction != "steady" for each in series]) < 0.06


def test_an_alarm_that_comes_and_goes_is_intermittent():
    [flickering], [repaired] = (
        trends(history("P", each)) for each in ([3, 0.5] * 6, [3] * 6 + [0.5] * 6)
    )
    assert flickering.direction == "intermittent" and not repaired.intermittent
