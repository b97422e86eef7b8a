import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from jaxpump import Config, InputError, estimator
from jaxpump.estimator import Classifier
from jaxpump.models import Network

# Natural order differs from NumPy's here, so the columns must be rearranged.
NAMES = np.array(["gap 2", "gap 10", "worn"])
CLASSES = np.tile(np.arange(3), 60)
DOMAINS = np.repeat([0, 3, -2], 60)
Y, TARGET = NAMES[CLASSES], DOMAINS < 0
X = np.random.default_rng(0).normal(0, 0.3, (180, 6)) + np.eye(3, 6)[CLASSES] * 3
X += DOMAINS[:, None] * np.eye(6)[0] * 2
SETTINGS = {"steps": 100, "network": Network((), features=32), "learning_rate": 0.01}


def pipeline():
    return make_pipeline(StandardScaler(), Classifier(Config(rehearse=False), **SETTINGS))


@pytest.fixture(scope="module")
def fitted():
    return pipeline().fit(X, Y, classifier__sample_domain=DOMAINS)


def test_a_pipeline_adapts_to_the_negative_domain(fitted):
    assert list(fitted.classes_) == sorted(NAMES)
    assert fitted.score(X[TARGET], Y[TARGET]) == 1
    assert (fitted.predict(X, sample_domain=DOMAINS) == Y).all()
    assert (fitted.predict(X[TARGET], sample_domain=0) != Y[TARGET]).any()
    copy = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(copy.predict_proba(X, sample_domain=-1), fitted.predict_proba(X))


def test_with_routing_a_clone_learns_the_same_from_masked_labels(fitted):
    masked = np.where(TARGET, "-1", Y)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = clone(fitted).fit(X, masked, sample_domain=DOMAINS)
        probs = routed.predict_proba(X, sample_domain=DOMAINS)
        assert routed.score(X, masked, sample_domain=DOMAINS) == 1
    np.testing.assert_array_equal(probs, fitted.predict_proba(X, sample_domain=DOMAINS))


@pytest.mark.parametrize("mask", [-1, None, np.nan])
def test_masked_rows_are_the_target_when_no_domain_is_given(fitted, monkeypatch, mask):
    calls = []
    monkeypatch.setattr(estimator, "fit", lambda *given: calls.append(given) or fitted[-1].model_)
    Classifier().fit(X.reshape(-1, 3, 2), np.where(TARGET, mask, CLASSES))
    [(sources, targets, _)] = calls
    assert sources["1"][1].tolist() == CLASSES[~TARGET].tolist()
    np.testing.assert_allclose(targets["-2"], X[TARGET].reshape(-1, 3, 2), rtol=1e-6)


def test_every_setting_is_a_parameter():
    original = Classifier(steps=5)
    changed = clone(original).set_params(trade_off=0.5)
    assert changed.get_params() == {"config": None, "steps": 5, "trade_off": 0.5}
    assert repr(original) == "Classifier(steps=5)" and is_classifier(original)
    with pytest.raises(NotFittedError):
        original.predict(X)
    with pytest.raises(InputError, match="Unknown setting 'step'"):
        changed.set_params(step=1).fit(X, Y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.fit(X, Y[1:]), "a label for each of 180 rows"),
        (lambda c: c.fit(X, Y, DOMAINS[1:]), "one for each of the 180 rows"),
        (lambda c: c.fit(X, Y, DOMAINS / 2), "whole number"),
        (lambda c: c.fit(X, CLASSES - 1, DOMAINS), "Row 0 is of a source"),
        (lambda c: c.fit(X, X[:, 0]), "continuous"),
        (lambda c: c.predict(np.dstack([X, X])), r"Give \[windows, 6, 1\]"),
        (lambda c: c.predict(X, 7), "sample_domain is 7. Give one of -2, 0, 3"),
        (lambda c: c.predict(X, DOMAINS, allow_source=False), "rows of a source"),
        (lambda c: c.predict(X[:, 1:]), r"Give \[windows, 6, 1\]"),
        (lambda c: c.score(X, np.full(180, -1)), "nothing to score"),
    ],
)
def test_refusals_name_the_cause(fitted, call, message):
    with pytest.raises(InputError, match=message):
        call(fitted[-1])


def small():
    return Classifier(Config(rehearse=False), **SETTINGS)


def test_rows_with_labels_beside_masked_ones_are_scored_as_the_source():
    x, y = X[60:], np.where(TARGET, -1, CLASSES)[60:]
    classifier = small().fit(x, y)
    assert classifier.score(x, y) == classifier.score(X[TARGET], CLASSES[TARGET]) == 1
    for number in (-1, -2):
        np.testing.assert_array_equal(classifier.predict(X[TARGET], number), CLASSES[TARGET])
    assert list(cross_val_score(small(), x, y, cv=2)) == [1, 1]


def test_without_routing_each_labelled_row_is_scored_as_its_own_source(fitted):
    assert fitted.score(X, np.where(TARGET, "-1", Y)) > 0.95
    assert fitted.score(X[~TARGET], Y[~TARGET], sample_domain=-2) < 0.8


def test_a_fit_without_a_target_scores_its_source():
    assert small().fit(X[:60], Y[:60]).score(X[:60], Y[:60]) == 1


def test_columns_in_another_order_are_refused():
    frame = pd.DataFrame(X[:60], columns=list("abcdef"))
    classifier = small().fit(frame, Y[:60])
    with pytest.raises(InputError, match="same order"):
        classifier.predict(frame[list("bacdef")])


def test_a_healthy_class_that_is_a_number():
    healthy = np.random.default_rng(0).normal(size=(80, 32))
    classifier = Classifier(healthy=0).fit(healthy, np.zeros(80, int))
    assert classifier.predict([healthy[0], 9 * healthy[1] + 9]).tolist() == [0, "abnormal"]
    assert classifier.score(healthy, np.zeros(80, int)) > 0.9


@pytest.mark.slow
@parametrize_with_checks(
    [small()],
    expected_failed_checks=lambda _: {"check_classifiers_classes": "the label -1 is a mask"},
)
def test_the_checks_of_scikit_learn(estimator, check):
    check(estimator)
