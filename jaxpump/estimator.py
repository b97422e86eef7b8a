"""`fit` as a scikit-learn classifier, with skada's convention for domains."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from jaxpump.errors import InputError
from jaxpump.fitting.fit import fit
from jaxpump.names import listing
from jaxpump.train import Config

# As in skada: the label that hides a class, and the domains of rows that name none.
_MASK = -1
_SOURCE, _TARGET, _ANY_TARGET = 1, -2, -1
_DOMAIN_REQUEST = {"sample_domain": True, "allow_source": True}


class Classifier(ClassifierMixin, BaseEstimator):
    """Learns from the rows of source domains, for the rows of target domains.

    `X` holds windows, `[n, points]` or `[n, points, channels]`. `sample_domain` gives each row's
    domain as a whole number: zero or more for a source, and negative for a target.

    Args:
        config: The settings; by default `Config()`.
        **settings: Fields of `config` to change, such as `steps=300`. Each is a parameter.

    Attributes:
        model_: The fitted `Model`, whose domains are named by their numbers.
        classes_: The sources' labels, in the order of `predict_proba`. A health model has
            `abnormal` too.
    """

    __metadata_request__fit = {"sample_domain": True}  # noqa: RUF012
    __metadata_request__predict = _DOMAIN_REQUEST
    __metadata_request__predict_proba = _DOMAIN_REQUEST
    __metadata_request__score = _DOMAIN_REQUEST

    def __init__(self, config: Config | None = None, **settings: Any) -> None:
        self.config, self._settings = config, settings

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """`config`, and the settings that were given."""
        return {"config": self.config, **self._settings}

    def set_params(self, **params: Any) -> Self:
        """Change `config` or any setting. `fit` checks them."""
        self.config = params.pop("config", self.config)
        self._settings = self._settings | params
        return self

    def fit(self, X: ArrayLike, y: ArrayLike, sample_domain: ArrayLike | None = None) -> Self:
        """Train. The labels of a target's rows are never used.

        Without `sample_domain`, the rows whose label is masked (-1, `None` or NaN) are the
        target -2, and the others the source 1.
        """
        with _as_input_error():
            windows = validate_data(self, X, dtype=np.float32, allow_nd=True)
        labels, masked = _labels(y, len(windows))
        unnamed = np.where(masked, _TARGET, _SOURCE)
        domains = _domains(unnamed if sample_domain is None else sample_domain, len(windows))
        if (unlabelled := masked & (domains >= 0)).any():
            raise InputError(
                f"Row {unlabelled.argmax()} is of a source, but its label is masked (-1, None or "
                "NaN). Label it, or give it a negative sample_domain."
            )
        with _as_input_error():
            check_classification_targets(np.array(labels[domains >= 0].tolist()))
        rows = {int(number): domains == number for number in np.unique(domains)}
        sources = {str(n): (windows[own], labels[own]) for n, own in rows.items() if n >= 0}
        targets = {str(n): windows[own] for n, own in rows.items() if n < 0}
        self.model_ = fit(sources, targets or None, self.config, **self._settings)
        self._domain_numbers = list(rows)
        self._centres = [
            (int(name), values[own == label].mean(axis=0).ravel())
            for name, (values, own) in sources.items()
            for label in dict.fromkeys(own)
        ]
        self._window_shape = np.atleast_3d(windows).shape[1:]
        classes = self.model_.classes
        is_mixed = len({isinstance(label, str) for label in classes}) > 1
        self.classes_ = np.array(classes, object) if is_mixed else np.unique(classes)
        return self

    def predict_proba(
        self, X: ArrayLike, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> np.ndarray:
        """Probabilities `[n, classes]`.

        Without `sample_domain` the rows are of the target, or of the source if the fit had only
        that. `allow_source=False` refuses the rows of a source, as skada's estimators do.
        """
        return self._probabilities(self._windows(X), sample_domain, allow_source)

    def predict(
        self, X: ArrayLike, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> np.ndarray:
        """The likeliest class of each row. The arguments are those of `predict_proba`."""
        likeliest = self.predict_proba(X, sample_domain, allow_source).argmax(axis=1)
        return self.classes_[likeliest]

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_domain: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        allow_source: bool = True,
    ) -> float:
        """The accuracy on the rows whose label is not masked.

        Without `sample_domain`, masked labels mark the target's rows as they do in `fit`, and
        each other row is of the source with the nearest class centre. If none is masked, all rows
        are taken as `predict` takes them.
        """
        windows = self._windows(X)
        labels, masked = _labels(y, len(windows))
        if masked.all():
            raise InputError("Every label is masked, so there is nothing to score. Give real ones.")
        scored, domains = windows[~masked], None
        if sample_domain is not None:
            domains = _domains(sample_domain, len(windows))[~masked]
        elif masked.any():
            domains = self._nearest_sources(scored)
        found = self.classes_[self._probabilities(scored, domains, allow_source).argmax(axis=1)]
        weights = None if sample_weight is None else np.asarray(sample_weight)[~masked]
        return float(np.average(found == labels[~masked], weights=weights))

    def _windows(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "model_")
        points, channels = self._window_shape
        advice = f" Give [windows, {points}, {channels}], as in the fit."
        with _as_input_error(advice):
            windows = validate_data(self, X, reset=False, dtype=np.float32, allow_nd=True)
        if windows[0].size != points * channels:
            raise InputError(f"X has shape {windows.shape}.{advice}")
        return windows

    def _probabilities(
        self, windows: np.ndarray, sample_domain: ArrayLike | None, allow_source: bool
    ) -> np.ndarray:
        domains = _domains(_ANY_TARGET if sample_domain is None else sample_domain, len(windows))
        if not allow_source and (domains >= 0).any():
            raise InputError("X has rows of a source. Leave them out, or set allow_source.")
        probs = np.empty((len(windows), len(self.classes_)))
        for number in np.unique(domains):
            name = self._domain_name(None if sample_domain is None else number)
            own = domains == number
            probs[own] = self.model_.predict_proba(windows[own], source=name)
        return probs[:, [self.model_.classes.index(label) for label in self.classes_.tolist()]]

    def _nearest_sources(self, windows: np.ndarray) -> np.ndarray:
        sources = np.array([number for number, _ in self._centres])
        rows = windows.reshape(len(windows), -1)
        distances = [np.linalg.norm(rows - centre, axis=1) for _, centre in self._centres]
        return sources[np.argmin(distances, axis=0)]

    def _domain_name(self, number: int | None) -> str | None:
        """The model's name for a domain. `None` is its name for one that it has not seen."""
        known = self._domain_numbers
        targets = [each for each in known if each < 0]
        if number in known:
            return str(number)
        if not targets:
            return str(known[0]) if number is None and len(known) == 1 else None
        if len(targets) == 1 and number in (None, _TARGET, _ANY_TARGET):
            return str(targets[0])
        names = listing(map(str, known))
        raise InputError(f"sample_domain is {number}. Give one of {names}, as in the fit.")


@contextmanager
def _as_input_error(advice: str = "") -> Iterator[None]:
    """Scikit-learn's refusals keep their words, by which its own tools know them."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{error}{advice}") from error


def _labels(y: ArrayLike, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and which are masked. An array of text holds the mask as text."""
    with _as_input_error():
        labels = column_or_1d(np.asarray(y, object), warn=True)
    if len(labels) != count:
        raise InputError(f"y has {len(labels)} labels. Give a label for each of {count} rows.")
    series = pd.Series(labels)
    return labels, (series.isna() | series.isin([_MASK, str(_MASK)])).to_numpy()


def _domains(sample_domain: ArrayLike, count: int) -> np.ndarray:
    given = np.asarray(sample_domain)
    if given.shape not in ((), (count,)) or given.dtype.kind not in "iuf" or (given % 1).any():
        raise InputError(
            f"Give sample_domain as one whole number, or one for each of the {count} rows: "
            "zero or more for a source, and negative for a target."
        )
    return np.broadcast_to(given.astype(int), count)
