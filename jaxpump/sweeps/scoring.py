"""From a finished run to its few numbers. The target's labels reach only the oracle's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxpump.diagnosis.arrays import as_windows
from jaxpump.diagnosis.metrics import balanced_accuracy
from jaxpump.diagnosis.network import log_probs
from jaxpump.errors import InputError
from jaxpump.fitting.forecast import learn_blend, make_table
from jaxpump.fitting.prepare import Prepared, prepare
from jaxpump.fitting.split_windows import labelled_target_windows
from jaxpump.sweeps import rules
from jaxpump.train import Config, Outcome, Status
from jaxpump.train.driver import Run, Scored

LABEL_FREE = (
    *("validation", "entropy", "information", "density", "agreement", "view_score"),
    *("transfer", "transfer_probability"),
)
ORACLE = ("accuracy", "balanced_accuracy", "macro_f1", "lowest_recall")
_MOST_HELD_OUT = 8192

Scores = dict[str, Any]
HeldOut = tuple[Any, Any]
"""Windows of a target that is an array, and their labels."""


@dataclass(frozen=True)
class Reduction:
    """From one run's outcome to a few numbers, on the device. Equal ones share a compilation.

    Attributes:
        labels: Class index of each validation window, or of each of a rehearsal's stand-in.
        held_out: The same for the held-out windows after them. An unknown label has its own index.
        guesses: The discriminants' class for each unlabelled target window; none in a rehearsal.
        keeps_probs: Also give the probabilities of those labelled windows, for the host to fuse.
    """

    labels: tuple[int, ...]
    held_out: tuple[int, ...] = ()
    guesses: tuple[int, ...] = ()
    keeps_probs: bool = False

    def __call__(self, outcome: Outcome) -> dict[str, Any]:
        probs, target, count = outcome.validation_probs, outcome.target_probs, len(self.labels)
        found: dict[str, Any] = {
            "labelled": class_counts(probs[:count], self.labels),
            "held_out": class_counts(probs[count:], self.held_out),
            "probability": probs[np.arange(count), np.array(self.labels, int)].mean(),
            "probs": probs if self.keeps_probs else None,
        }
        if self.guesses:
            found["entropy"] = rules.mean_entropy(target)
            found["information"] = rules.information(target)
            found["density"] = rules.neighbourhood_density(target)
            found["agreement"] = rules.agreement(target, np.array(self.guesses))
        return found


class Scorer:
    """Scores the runs of one prepared task. It is all that the trainer knows of scoring.

    The label-free scores are the network's own, since a swept setting changes nothing else. The
    oracle's are the whole model's, as `fit` reports them.

    Attributes:
        prepared: The task.
        datas: The real problem's data, and then each rehearsal's. The first has the held-out
            windows after the validation's, so that the program that finishes a run predicts both.
        reductions: For each of `datas`, what `Driver.score` runs on the device.
        fuses: The oracle needs the rehearsals, and the host to fuse the members.
    """

    def __init__(self, prepared: Prepared, config: Config, held_out: HeldOut | None = None):
        self.prepared, sources = prepared, len(prepared.task.sources)
        self._held_out, truth = _labelled_windows(prepared, held_out)
        scaled = [prepared.scaling.apply(x, sources + target) for x, target in self._held_out]
        validation = np.concatenate([prepared.data.validation, *scaled])
        self.datas = [prepared.data._replace(validation=validation), *prepared.datas[1:]]
        self.fuses = prepared.fuses and bool(truth)
        index = {
            name: at for at, name in enumerate(dict.fromkeys([*prepared.task.classes, *truth]))
        }
        real = Reduction(
            tuple(prepared.validation_labels.tolist()),
            tuple(index[label] for label in truth),
            _guesses(prepared, config),
            self.fuses,
        )
        self.reductions = [real] + [
            Reduction(tuple(fold.examples.labels.tolist()), keeps_probs=self.fuses)
            for fold in prepared.folds[: len(self.datas) - 1]
        ]
        self._view_scores = [
            balanced_accuracy(fold.examples.labels, fold.probs.argmax(axis=1))
            for fold in prepared.folds
        ]
        self._discriminants = [
            (sources + target, prepared.mixture.probabilities(np, windows, sources + target))
            for windows, target in (self._held_out if self.fuses else [])
        ]

    @property
    def lacks(self) -> set[str]:
        """Which of `validation`, `transfer` and `oracle` there are no windows for."""
        real, *rehearsals = self.reductions
        present = {"validation": real.labels, "transfer": rehearsals, "oracle": real.held_out}
        return {name for name, windows in present.items() if not windows}

    def __call__(self, runs: Sequence[Scored]) -> Scores:
        """A row of the results, from the real run and any of its rehearsals, in order."""
        (real, *rehearsals), reduction = runs, self.reductions[0]
        # As in `fit`, a rehearsal that fails leaves no model.
        status = Status(next((run.status for run in runs if run.status != Status.OK), Status.OK))
        scores: Scores = {"status": status.name.lower(), "trained_steps": real.steps}
        if status != Status.OK:
            return scores
        scores["loss"] = real.loss
        accuracies = [
            count_scores(run.scores["labelled"], each.labels)["balanced_accuracy"]
            for run, each in zip(runs, self.reductions, strict=False)
            if each.labels
        ]
        if reduction.labels:
            scores["validation"] = accuracies.pop(0)
        scores |= {name: float(real.scores[name]) for name in LABEL_FREE if name in real.scores}
        means = {
            "view_score": self._view_scores,
            "transfer": accuracies,
            "transfer_probability": [run.scores["probability"] for run in rehearsals],
        }
        scores |= {name: float(np.mean(values)) for name, values in means.items() if values}
        if reduction.held_out:
            counts = self._fused_counts(runs) if self.fuses else real.scores["held_out"]
            oracle = count_scores(counts, reduction.held_out)
            scores |= {f"oracle_{name}": oracle[name] for name in ORACLE}
        return scores

    def as_fit(self, run: Run) -> Run:
        """The real `run` as it would have ended without the held-out windows."""
        probs = run.outcome.validation_probs[: len(self.reductions[0].labels)]
        return run._replace(outcome=run.outcome._replace(validation_probs=probs))

    def _fused_counts(self, runs: Sequence[Scored]) -> tuple[Any, Any]:
        (real, *rehearsals), reduction = (run.scores["probs"] for run in runs), self.reductions[0]
        sizes = [len(reduction.labels), *(len(windows) for windows, _ in self._held_out)]
        validation, *parts = np.split(real, np.cumsum(sizes)[:-1])
        blend = learn_blend(self.prepared, make_table(self.prepared, [validation, *rehearsals]))
        fused = [
            blend(np, log_probs(np, probs), others, domain)
            for (domain, others), probs in zip(self._discriminants, parts, strict=True)
        ]
        return class_counts(np.concatenate(fused), reduction.held_out)


def class_counts(probs: jax.Array | np.ndarray, labels: Sequence[int]) -> tuple[Any, Any]:
    """For each class, how many rows of `[n, classes]` probabilities are right, and name it.

    Whole numbers leave the device, so scores do not depend on its rounding.
    """
    classes = np.arange(probs.shape[1])
    named = probs.argmax(axis=1)[:, None] == classes
    return (named & (np.array(labels, int)[:, None] == classes)).sum(axis=0), named.sum(axis=0)


def count_scores(counts: tuple[Any, Any], labels: Sequence[int]) -> dict[str, float]:
    """The `ORACLE` scores, from the `class_counts` of windows with these `labels`."""
    support = np.bincount(labels, minlength=len(counts[0]))
    present = support > 0
    hits, named = (np.append(a, [0] * (len(support) - len(a)))[present] for a in counts)
    support = support[present]
    return {
        "accuracy": float(hits.sum() / support.sum()),
        "balanced_accuracy": float(np.mean(hits / support)),
        "macro_f1": float(np.mean(2 * hits / (support + named))),
        "lowest_recall": float(np.min(hits / support)),
    }


def _guesses(prepared: Prepared, config: Config) -> tuple[int, ...]:
    if prepared.task.targets and not config.adapts:
        # Such a fit never places the target, but its runs are judged as the others are.
        adapting = config.changed(method="mssa", method_settings={}, rehearse=False)
        prepared = prepare(prepared.task, adapting)
    return tuple(label for target in prepared.targets for label in target.examples.labels.tolist())


def _labelled_windows(
    prepared: Prepared, held_out: HeldOut | None
) -> tuple[list[tuple[np.ndarray, int]], list[Any]]:
    """Unscaled windows by the index of their target, and the label of each window."""
    if held_out is None:
        return labelled_target_windows(prepared, _MOST_HELD_OUT)
    windows = as_windows(held_out[0], "held_out", prepared.data.windows.shape[1:])
    if np.shape(held_out[1]) not in ((len(windows),), (len(windows), 1)):
        raise InputError(f"held_out has {len(windows)} windows. Give one label for each.")
    return [(windows, 0)], np.ravel(held_out[1]).tolist()
