import numpy as np
import pytest
from sklearn import metrics

from jaxpump.diagnosis.metrics import calibration_error, classification_scores


def test_scores_agree_with_scikit_learn():
    rng, classes = np.random.default_rng(0), np.array(["b", "a", "c"])
    truth, probs = rng.choice(classes, 200, p=[0.7, 0.2, 0.1]), rng.dirichlet([1, 1, 1], 200)
    predicted = classes[probs.argmax(axis=1)]
    scores = classification_scores(truth, probs, classes.tolist())
    macro = metrics.precision_recall_fscore_support(truth, predicted, average="macro")[:3]
    assert [scores[f"macro_{n}"] for n in ("precision", "recall", "f1")] == pytest.approx(macro)
    assert scores["balanced_accuracy"] == pytest.approx(macro[1])
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert (
        scores["confusion"] == metrics.confusion_matrix(truth, predicted, labels=classes).tolist()
    )


def test_an_unknown_label_is_an_error_and_an_absent_class_is_not_counted():
    scores = classification_scores(["a", "a", "new"], np.eye(3)[[0, 0, 0]], ["a", "b", "c"])
    assert scores["balanced_accuracy"] == 0.5 and scores["labels"][-1] == "new"


def test_calibration_error_weighs_each_bin_by_its_count():
    confidence, correct = np.array([0.95, 0.95, 0.95, 0.55]), np.array([1, 1, 0, 1], bool)
    assert calibration_error(confidence, correct) == pytest.approx((0.85 + 0.45) / 4)
