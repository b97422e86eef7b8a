"""Compare methods over targets and seeds: a sweep of methods, and a table over its runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from jaxpump.data.domains import Domains, make_domains
from jaxpump.errors import InputError
from jaxpump.fitting.task import Task, make_task
from jaxpump.methods import NAMES, Method
from jaxpump.report import comparison as shown
from jaxpump.report.chart import draw
from jaxpump.report.rendering import render
from jaxpump.signals import Recording
from jaxpump.store.out_folder import COMPARISONS, REPORT
from jaxpump.sweeps.folder import SweepFolder, csv_text
from jaxpump.sweeps.hosts import on_first_host, together
from jaxpump.sweeps.results import OUTDATED
from jaxpump.sweeps.run import swept
from jaxpump.sweeps.scoring import METRICS, RULES, HeldOut
from jaxpump.sweeps.space import Recipe, Space, make_recipe, make_space, make_tasks
from jaxpump.sweeps.trainer import Trainer
from jaxpump.train import Config
from jaxpump.train.driver import Callback, Progress, silent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NETWORK_ALONE = {"fuse": False, "rehearse": False}
"""Methods differ in how the network trains, so by default nothing else votes or is fitted."""
_MEAN = "mean"  # The `target` of the rows that average over all targets.
_CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Methods set side by side on the same targets and seeds.

    Attributes:
        runs: A row for each run, as in a sweep's `results.csv`.
        control: The name of the method from which differences are taken.
        metric: `balanced_accuracy`, `accuracy`, `macro_f1` or `lowest_recall`.
        outdated: The runs were read from a folder, and a release that trained differently ran them.
    """

    runs: pd.DataFrame
    control: str
    metric: str = "balanced_accuracy"
    outdated: bool = False

    @property
    def simulated(self) -> bool:
        """Whether any recording was simulated."""
        return "simulated" in self.runs

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each target and method, and last for the `mean` over several targets.

        `mean` lies in the 95 % Student interval over seeds from `low` to `high`. `difference` is
        the method's score less the control's with the same seed, and has its own interval. One
        seed gives no interval. A run that failed scores zero, so that failing cannot pay.
        """
        column = f"oracle_{self.metric}"
        runs = self.runs.reindex(columns=["target", "method", "seed", "status", column])
        runs = runs.assign(score=runs[column].fillna(0), failed=runs["status"] != "ok")
        methods = list(dict.fromkeys([self.control, *runs["method"]]))
        parts = list(runs.groupby("target", sort=False))
        rows = []
        for target, part in [*parts, (_MEAN, runs)] if len(parts) > 1 else parts:
            scores = part.pivot_table("score", "seed", "method", aggfunc="mean")
            for method in methods:
                failed = part.loc[part["method"] == method, "failed"]
                paired = _interval(scores[method] - scores[self.control])
                own = _interval(scores[method])
                rows.append((target, method, len(failed), int(failed.sum()), *own, *paired))
        names = ["target", "method", "runs", "failed", "mean", "low", "high"]
        names += ["difference", "difference_low", "difference_high"]
        table = pd.DataFrame(rows, columns=names).assign(control=self.control, metric=self.metric)
        return table.assign(simulated=True) if self.simulated else table

    def to_csv(self) -> str:
        """`table`, with scores as fractions."""
        return csv_text(self.table)

    def to_markdown(self) -> str:
        """The scores and the differences, as two tables in per cent."""
        return shown.markdown(self._grids)

    def to_latex(self) -> str:
        """The same two tables for a paper. They need the package `booktabs`."""
        return shown.latex(self._grids)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Each method's difference from the control, with its interval."""
        return draw(shown.gain_chart(self.table), ax)

    def report(self) -> str:
        """The self-contained page that a comparison writes as `report.html`."""
        facts = {"simulated": self.simulated, "control": self.control, "grids": self._grids}
        return render("sweep_comparison.html", gains=shown.gain_chart(self.table), **facts)

    def __repr__(self) -> str:
        return shown.plain(self._grids)

    def _repr_html_(self) -> str:
        tables = render("sweep_panels.html", grids=self._grids)
        return f'<div class="tex2jax_ignore mathjax_ignore">{tables}</div>'

    @property
    def _grids(self) -> list[shown.Grid]:
        return shown.grids(self.table, OUTDATED if self.outdated else "")


def compare(
    data: Any,
    target: Any = None,
    config: Config | Recipe | None = None,
    *,
    methods: Sequence[str | Method] = NAMES,
    control: str | Method = "control",
    seeds: int | Sequence[int] = 5,
    metric: str = "balanced_accuracy",
    held_out: tuple[Any, Any] | None = None,
    out: str | Path | None = None,
    force: bool = False,
    devices: Sequence[Any] | None = None,
    width: int | None = None,
    progress: Progress = silent,
    callback: Callback | None = None,
    **settings: Any,
) -> Comparison:
    """Train each method for each target and seed, and score it on the target's held-out labels.

    Args:
        data: Labelled recordings, each of whose conditions is the target in turn. Or sources as
            for `fit`, which likewise take turns unless `target` is given. Or a dict from a name
            to `make_domains`' result.
        target: One labelled target as for `sweep`, or a condition of the recordings: `rpm=600`.
        config: The settings that all methods share; or `Config.paper`, for each one's own recipe.
        methods: Names of built-in methods, and `Method`s of your own. By default all built-in.
        control: The method that the others are set against, which joins them if need be. The
            default is `mssa` with a discrepancy of weight zero, and differs in nothing else.
        seeds: How many seeds each method gets, counting from the config's, or a list of them.
        metric: `balanced_accuracy`, `accuracy`, `macro_f1` or `lowest_recall`.
        held_out: Labelled windows to score on, if `target` is an array.
        out: A folder for the runs and tables. A comparison found there is resumed.
        force: Start over in `out`.
        devices: As for `sweep`.
        width: As for `sweep`.
        progress: As for `fit`.
        callback: As for `sweep`.
        **settings: Fields of `config` to change. `fuse` and `rehearse` are off unless set here.

    Raises:
        InputError: The data or a setting cannot be used, or `out` holds something else.
    """
    with together():
        if metric not in METRICS:
            raise InputError(f"Unknown metric '{metric}'. Use one of {', '.join(METRICS)}.")
        if "method" in settings:
            raise InputError("compare takes methods=[...], not method.")
        recipe = make_recipe(config, NETWORK_ALONE | settings)
        tasks, labelled = _tasks(data, target, held_out, recipe().test_share)
        space = _space(recipe, methods, control, seeds, len(tasks))
        trainer = Trainer(tasks, space, labelled, "validation", devices, width, progress, callback)
        if "oracle" in trainer.lacks:
            raise InputError(
                f"The target {trainer.lacks['oracle']} has no labelled windows to score on. Label "
                "its recordings and keep test_share above 0, or give held_out if it is an array."
            )
    folder = None if out is None else SweepFolder(Path(out), force=force, compares=True)
    with swept(trainer, "validation", RULES["validation"], folder) as result:
        comparison = Comparison(result.runs, str(control), metric, result.outdated)
        if not result.outdated:
            on_first_host(folder, _save, comparison)
    return comparison


def _tasks(
    data: Any, target: Any, held_out: Any, test_share: float
) -> tuple[dict[str, Task], dict[str, HeldOut]]:
    """Each target's task, and the labelled windows of those that are arrays."""
    parts = list(data.values() if isinstance(data, Mapping) else data)
    if isinstance(data, Domains):
        return _tasks(*data, held_out, test_share)
    if parts and all(isinstance(part, Recording) for part in parts):
        return _tasks(*make_domains(parts, target=target), held_out, test_share)
    if target is None and not any(isinstance(part, Domains) for part in parts):
        if held_out is not None:
            raise InputError("held_out needs a target. Without one, each source takes its turn.")
        tasks, labelled = _in_turn(make_task(data, None), test_share)
    else:
        tasks, labelled = make_tasks(data, target, held_out)
    if _MEAN in tasks and len(tasks) > 1:
        raise InputError(f"'{_MEAN}' names the average over all targets. Rename that target.")
    return tasks, labelled


def _in_turn(whole: Task, test_share: float) -> tuple[dict[str, Task], dict[str, HeldOut]]:
    if len(whole.sources) < 2:
        raise InputError(
            "The labelled data is all from one condition, and a comparison needs two or more. "
            "Name the conditions in --pattern or the manifest."
        )
    tasks: dict[str, Task] = {}
    labelled: dict[str, HeldOut] = {}
    for name, target in whole.sources.items():
        if not whole.recordings:
            # Drawn at random, since arrays are often sorted by class, and blind to the labels.
            windows, labels = map(np.asarray, target)
            order = np.random.default_rng(0).permutation(len(windows))
            test, train = map(np.sort, np.split(order, [round(test_share * len(order))]))
            target = windows[train]
            if len(test):
                labelled[name] = windows[test], labels.ravel()[test]
        others = {other: source for other, source in whole.sources.items() if other != name}
        tasks[name] = make_task(others, target)
    return tasks, labelled


def _space(recipe: Recipe, methods: Any, control: Any, seeds: Any, targets: int) -> Space:
    listed = [methods] if isinstance(methods, str | Method) else list(methods)
    if control not in listed and (isinstance(control, Method) or control not in map(str, listed)):
        listed.insert(0, control)
    space = make_space(recipe, {"method": listed}, seeds=seeds, targets=targets)
    if len(space.settings) < 2:
        raise InputError(f"There is only the control, {control}. Give a method to compare with it.")
    for values, config in space.settings:
        if config.method != values["method"] or config.discrepancy is not None:
            raise InputError(
                "The settings method and discrepancy would replace those of every method. "
                "List the methods instead, with a loss of your own as a Method."
            )
    return space


def _save(folder: SweepFolder, comparison: Comparison) -> None:
    texts = comparison.to_csv(), comparison.to_markdown(), comparison.to_latex()
    for name, text in zip(COMPARISONS, texts, strict=True):
        folder.write(name, text)
    folder.write(REPORT, comparison.report())


def _interval(values: pd.Series) -> tuple[float, float, float]:
    """The mean, and the ends of its Student interval."""
    mean, count = values.mean(), len(values)
    half = stdtrit(count - 1, (1 + _CONFIDENCE) / 2) * values.std() / np.sqrt(count)
    return mean, mean - half, mean + half
