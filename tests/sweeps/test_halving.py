import numpy as np
import pandas as pd

from jaxpump.sweeps.results import rank_settings
from jaxpump.sweeps.run import finalists


def rank(*settings):
    """Each setting is a budget and the score of each seed, or `None` where it diverged."""
    rows = [
        ("t", setting, seed, "diverged" if score is None else "ok", budget, score, -setting)
        for setting, (budget, *scores) in enumerate(settings)
        for seed, score in enumerate(scores)
    ]
    names = ["target", "setting", "seed", "status", "budget", "score", "oracle_accuracy"]
    return rank_settings(pd.DataFrame(rows, columns=names), [])


def test_settings_rank_by_budget_then_failures_then_mean():
    ranking = rank((1, None, None), (0.25, 1, 1), (1, 0.9, None), (1, 0.1, 0.8), (1, 0.5, 0.5))
    assert list(ranking["setting"]) == [4, 3, 2, 1, 0]
    np.testing.assert_allclose(ranking["score"], [0.5, 0.45, 0.9, 1, np.nan])


def test_the_best_eighth_goes_on_and_at_least_two():
    assert finalists(rank(*((0.25, score) for score in range(20))), 4) == [19, 18, 17]
    assert finalists(rank(*((0.25, score) for score in range(4))), 4) == [3, 2]
    assert finalists(rank((1, 0.2), (1, None), (0.25, 0.9)), 4) == []


def test_no_setting_is_dropped_in_a_tie():
    ranking = rank((0.25, 0.5), (0.25, 0.9), (0.25, 0.4), (0.25, 0.5), (0.25, 0.5))
    assert finalists(ranking, 4) == [1, 0, 3, 4]


def test_no_setting_is_dropped_among_runs_near_chance():
    ranking = rank((0.25, 0.9), (0.25, 0.31), (0.25, 0.26), (0.25, 0.24), (0.25, None))
    ranking["validation"] = ranking["score"]
    assert finalists(ranking, 4) == [0, 1, 2, 3]
    assert finalists(ranking, 20) == [0, 1]


def test_dropped_settings_return_if_the_finalists_diverge():
    ranking = rank((1, None), (1, None), (0.25, 0.3), (0.25, 0.5), (0.25, 0.4))
    assert finalists(ranking, 4) == [3, 4]
