import numpy as np
import pytest
from scipy.stats import entropy

from jaxpump.diagnosis.metrics import classification_scores
from jaxpump.sweeps.scoring import (
    LABEL_FREE,
    RULES,
    Reduction,
    choose_rule,
    oracle_scores,
)
from jaxpump.train import Outcome

VARIED, ONE_CLASS, EVEN = np.eye(4), np.eye(4)[[0] * 4], np.full((4, 4), 0.25)
RANDOM = np.random.default_rng(0).dirichlet(np.ones(3), 50)


def reduced(probs, guesses=(0, 1, 2, 2)):
    return Reduction((0,), False, guesses)(Outcome(0, None, None, probs, probs))


@pytest.mark.parametrize(
    ("probs", "expected"), [(VARIED, [0, 1, 0.75]), (ONE_CLASS, [0, 0, 0.25]), (EVEN, [1, 0, 0.25])]
)
def test_the_targets_scores_at_their_extremes(probs, expected):
    found = [reduced(probs)[name] for name in ("entropy", "information", "agreement")]
    assert found == pytest.approx(expected, abs=1e-6)


def test_information_equals_scipys():
    expected = entropy(RANDOM.mean(axis=0), base=3) - entropy(RANDOM.T, base=3).mean()
    assert reduced(RANDOM, (0,) * 50)["information"] == pytest.approx(expected, rel=1e-5)


def test_the_oracles_scores_equal_those_of_a_fit():
    # Class 1 is absent, and class 3 is unknown to the model.
    labels = np.random.default_rng(0).choice([0, 2, 3], 50)
    expected = classification_scores(labels, RANDOM, range(3))
    found = oracle_scores(labels, RANDOM.argmax(axis=1))
    assert found.pop("oracle_lowest_recall") == 0 and len(found) == 3
    assert found == {name: expected[name.removeprefix("oracle_")] for name in found}


@pytest.mark.parametrize("name", RULES)
def test_a_rule_needs_no_oracle_and_prefers_the_better_run(name):
    better, worse = (
        dict.fromkeys(LABEL_FREE, score) | {"entropy": 1 - score} for score in (0.9, 0.1)
    )
    assert RULES[name].score(better) > RULES[name].score(worse)


@pytest.mark.parametrize(
    ("lacks", "default"),
    [
        ([], "combined"),
        (["target"], "validation"),
        (["auto view"], "validation"),
        (["auto view", "validation"], "transfer"),
        (["auto view", "validation", "rehearsals"], "combined"),
    ],
)
def test_the_default_rule_is_the_first_that_suits_the_data(lacks, default):
    assert choose_rule(None, dict.fromkeys(lacks, "t"))[0] == default
