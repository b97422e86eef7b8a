"""From a finished run to its few numbers, and the rules that rank runs by them.

The target's labels stay on the host, and reach only the oracle's columns.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.scipy.special import entr

from jaxpump.diagnosis.arrays import as_windows
from jaxpump.diagnosis.metrics import balanced_accuracy
from jaxpump.diagnosis.network import log_probs
from jaxpump.errors import InputError
from jaxpump.fitting.forecast import learn_blend, make_table
from jaxpump.fitting.prepare import Prepared, prepare
from jaxpump.fitting.split_windows import labelled_target_windows
from jaxpump.train import Config, Outcome, Status
from jaxpump.train.driver import Scored
from jaxpump.train.facts import name_of

LABEL_FREE = (
    *("validation", "validation_probability", "entropy", "information", "agreement"),
    *("view_score", "transfer", "transfer_probability"),
)
METRICS = ("accuracy", "balanced_accuracy", "macro_f1", "lowest_recall")
_MOST_HELD_OUT = 8192

Scores = dict[str, Any]
HeldOut = tuple[Any, Any]
"""Windows of a target that is an array, and their labels."""
Select = Callable[[Outcome, np.ndarray], Any]
"""A JAX function from a run's outcome and the validation labels to a score. Higher is better."""


class Rule(NamedTuple):
    """A way to rank runs: what it rewards, the windows that it `needs`, and a row's `score`."""

    title: str
    needs: str
    score: Callable[[Any], Any]


def _accuracy(name: str, run: Any) -> Any:
    """Of settings that are equally often right, the surer wins. With no windows, all score 1."""
    return 0.99 * run.get(name, 1) + 0.01 * run.get(f"{name}_probability", 1)


RULES = {
    "validation": Rule(
        "accuracy on held-out source windows", "validation", partial(_accuracy, "validation")
    ),
    "transfer": Rule(
        "the network's accuracy on sources that stood in for the target",
        "rehearsals",
        partial(_accuracy, "transfer"),
    ),
    "combined": Rule(
        "source accuracy times agreement with the discriminants on the target",
        "target",
        lambda run: _accuracy("validation", run) * run["agreement"],
    ),
    "entropy": Rule("sure predictions on the target", "target", lambda run: 1 - run["entropy"]),
    "information": Rule(
        "sure and varied predictions on the target", "target", itemgetter("information")
    ),
    "agreement": Rule(
        "agreement with the discriminants on the target", "target", itemgetter("agreement")
    ),
}
_NEEDS = {
    "target": "a target. Use validation or transfer",
    "rehearsals": "rehearsals, in which a source stands in for the target. Give two sources or "
    "more with every class and leave rehearse on, or use another --select",
    "validation": "validation windows, and the sources are too small to hold any out. "
    "Raise validation_share, or use another --select",
}


def choose_rule(select: str | Select | None, lacks: Mapping[str, str]) -> tuple[str, Rule]:
    """The name and the rule that `select` asks for. One that the data cannot serve is refused."""
    if callable(select):
        return name_of(select), Rule("a function of your own", "", itemgetter("score"))
    # The discriminants can judge a network only on the view that was made for them.
    usual = list(RULES) if "auto view" in lacks else ["combined", *RULES]
    served = (name for name in usual if RULES[name].needs not in lacks)
    name = next(served, "validation") if select is None else select
    if name not in RULES:
        raise InputError(f"Unknown selection rule '{name}'. Use one of {', '.join(RULES)}.")
    if RULES[name].needs in lacks:
        raise InputError(f"Selection by {name} needs {_NEEDS[RULES[name].needs]}.")
    return name, RULES[name]


@dataclass(frozen=True)
class Reduction:
    """What leaves the device of one run's outcome. Equal ones share a compilation.

    Attributes:
        labels: Class index of each validation window, or of each of a rehearsal's stand-in.
        keeps_probs: Give probabilities as well as predicted classes, for the host to fuse.
        guesses: The discriminants' class for each unlabelled target window; none in a rehearsal.
        select: The user's rule, if any.
    """

    labels: tuple[int, ...]
    keeps_probs: bool
    guesses: tuple[int, ...] = ()
    select: Select | None = None

    def __call__(self, outcome: Outcome) -> dict[str, Any]:
        labels = np.array(self.labels, int)
        probs, target = outcome.validation_probs, outcome.target_probs
        found: dict[str, Any] = {
            "predicted": probs.argmax(axis=1).astype(np.int8),
            "probability": probs[np.arange(len(labels)), labels].mean(),
            "probs": probs if self.keeps_probs else None,
        }
        if self.guesses:
            found["entropy"] = mean_entropy(target)
            found["information"] = mean_entropy(target.mean(axis=0)[None]) - found["entropy"]
            found["agreement"] = (target.argmax(axis=1) == np.array(self.guesses)).mean()
        if self.select:
            found["score"] = self.select(self.without_held_out(outcome), labels)
            if shape := np.shape(found["score"]):
                raise InputError(f"select must give one number, and gives the shape {shape}.")
        return found

    def without_held_out(self, outcome: Outcome) -> Outcome:
        """`outcome` as `fit` would have it, whose validation windows are only the sources'."""
        return outcome._replace(validation_probs=outcome.validation_probs[: len(self.labels)])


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
        lacks: Which of `validation`, `rehearsals`, `target`, `oracle` and `auto view` it has not.
    """

    def __init__(
        self, prepared: Prepared, config: Config, held_out: HeldOut | None, select: Select | None
    ):
        parts, truth = _labelled_windows(prepared, held_out)
        held = [(windows, len(prepared.task.sources) + target) for windows, target in parts]
        scaled = [prepared.scaling.apply(windows, domain) for windows, domain in held]
        validation = np.concatenate([prepared.data.validation, *scaled])
        self.prepared, self.fuses = prepared, prepared.fuses and bool(truth)
        self.datas = [prepared.data._replace(validation=validation), *prepared.datas[1:]]
        labels = tuple(prepared.validation_labels.tolist())
        rehearsed = prepared.folds[: len(self.datas) - 1]
        self.reductions = [Reduction(labels, self.fuses, _guesses(prepared, config), select)]
        self.reductions += [Reduction(tuple(f.examples.labels), self.fuses) for f in rehearsed]
        auto_view = prepared.task.recordings and config.view in ("auto", "fused")
        has: dict[str, Any] = {"validation": labels, "rehearsals": rehearsed, "oracle": truth}
        has |= {"target": prepared.task.targets, "auto view": auto_view}
        self.lacks = [name for name, present in has.items() if not present]

        # A label that the sources lack gets an index of its own, and so is always an error.
        names = list(dict.fromkeys([*prepared.task.classes, *truth]))
        self._truth = np.array([names.index(label) for label in truth], int)
        self._labels = [np.array(reduction.labels, int) for reduction in self.reductions]
        views = [balanced_accuracy(f.examples.labels, f.probs.argmax(1)) for f in prepared.folds]
        self._view_score = {"view_score": float(np.mean(views))} if views else {}
        self._discriminants = [
            (prepared.mixture.probabilities(np, windows, domain), domain)
            for windows, domain in (held if self.fuses else [])
        ]

    def __call__(self, real: Scored, *rehearsals: Scored) -> Scores:
        """A row of the results, from the real run and any of its rehearsals, in order."""
        # As in `fit`, a rehearsal that fails leaves no model.
        for run in (real, *rehearsals):
            if run.status != Status.OK:
                return {"status": Status(run.status).name.lower(), "trained_steps": real.steps}
        scores: Scores = {"status": "ok", "trained_steps": real.steps, "loss": real.loss}
        labels, *stand_ins = self._labels
        validation, held_out = np.split(real.scores["predicted"], [len(labels)])
        if len(labels):
            scores["validation"] = balanced_accuracy(labels, validation)
            scores["validation_probability"] = float(real.scores["probability"])
        scores |= {n: float(real.scores[n]) for n in (*LABEL_FREE, "score") if n in real.scores}
        scores |= self._view_score
        if rehearsals:
            each = [
                (balanced_accuracy(truth, run.scores["predicted"]), run.scores["probability"])
                for truth, run in zip(stand_ins, rehearsals, strict=True)
            ]
            scores["transfer"], scores["transfer_probability"] = np.mean(each, axis=0).tolist()
        if len(self._truth):
            predicted = self._fused(real, rehearsals) if self.fuses else held_out
            scores |= oracle_scores(self._truth, predicted)
        return scores

    def _fused(self, real: Scored, rehearsals: Sequence[Scored]) -> np.ndarray:
        """The whole model's class for each held-out window."""
        sizes = [len(self._labels[0]), *(len(probs) for probs, _ in self._discriminants)]
        validation, *parts = np.split(real.scores["probs"], np.cumsum(sizes)[:-1])
        table = make_table(self.prepared, [validation, *(r.scores["probs"] for r in rehearsals)])
        blend = learn_blend(self.prepared, table)
        fused = [
            blend(np, log_probs(np, probs), others, domain)
            for probs, (others, domain) in zip(parts, self._discriminants, strict=True)
        ]
        return np.concatenate(fused).argmax(axis=1)


def mean_entropy(probs: Any) -> jax.Array:
    """Doubt in `[n, classes]` probabilities: 0 if every row is sure, 1 if every row is even."""
    return entr(probs).sum(axis=1).mean() / np.log(probs.shape[1])


def oracle_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """The `METRICS` of class indices. Means run over the classes in `truth`."""
    present = np.unique(truth)
    support = np.bincount(truth)[present]
    hits = np.bincount(truth, truth == predicted)[present]
    claimed = np.bincount(predicted, minlength=present[-1] + 1)[present]
    return {
        "oracle_accuracy": float(hits.sum() / len(truth)),
        "oracle_balanced_accuracy": float(np.mean(hits / support)),
        "oracle_macro_f1": float(np.mean(2 * hits / (support + claimed))),
        "oracle_lowest_recall": float(np.min(hits / support)),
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
