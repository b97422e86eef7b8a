"""Sweep settings, and choose among them without target labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from jaxpump.data import ReadOptions
from jaxpump.data.domains import Domains
from jaxpump.diagnosis.model import Model
from jaxpump.errors import InputError, TrainingError
from jaxpump.fitting.fit import with_settings
from jaxpump.fitting.task import Sources, Task, make_task
from jaxpump.names import listing
from jaxpump.store.bundle import holds_bundle
from jaxpump.store.out_folder import CHECKPOINT, REPORT, RESULTS, best_folders
from jaxpump.sweeps.attempt import Attempt
from jaxpump.sweeps.folder import SweepFolder
from jaxpump.sweeps.hosts import together
from jaxpump.sweeps.result import SweepResult
from jaxpump.sweeps.rounds import best_jobs
from jaxpump.sweeps.saved import load_models
from jaxpump.sweeps.scoring import HeldOut
from jaxpump.sweeps.space import Recipe, make_space
from jaxpump.sweeps.text import SweepTables
from jaxpump.train import Config
from jaxpump.train.driver import Callback, Progress, silent

NO_TARGET = "no target"


def sweep(
    sources: Sources | Mapping[str, Domains],
    target: Any = None,
    config: Config | Recipe | None = None,
    *,
    grid: Mapping[str, Any] | None = None,
    search: Mapping[str, Any] | None = None,
    trials: int | None = None,
    seeds: int | Sequence[int] | None = None,
    select: str | None = None,
    halving: bool = False,
    held_out: tuple[Any, Any] | None = None,
    out: str | Path | None = None,
    force: bool = False,
    devices: Sequence[Any] | None = None,
    width: int | None = None,
    reading: ReadOptions | None = None,
    progress: Progress = silent,
    callback: Callback | None = None,
    **settings: Any,
) -> SweepResult:
    """Fit with many settings and seeds, and rank the settings without the target's labels.

    Args:
        sources: As for `fit`. For several targets, a dict from a name to `make_domains`' result.
        target: As for `fit`.
        config: The settings that are not swept; or `Config.paper`, for each method's own recipe.
        grid: Lists of values, by the name of a field of `Config` or of a keyword of its
            `discrepancy`. Every combination is run.
        search: What to draw at random, by the same names: `"0:0.5"`, `"log:1e-4:1e-2"`, a list
            to choose from, or a SciPy distribution. Each trial is crossed with the grid.
        trials: How many draws `search` makes.
        seeds: How many seeds each setting gets, counting from the config's, or a list of them.
        select: The rule that ranks the settings, a key of `jaxpump.sweeps.RULES`. By default
            `transfer`, or `validation` where no source stands in for the target.
        halving: Give every setting a short run, and only the best ones longer runs.
        held_out: Labelled target windows for the oracle's columns, if the target is an array.
        out: A folder for the results and the chosen run. A sweep found there is resumed.
        force: Start over in `out`.
        devices: This host's devices to train on; by default all.
        width: Runs that each device trains at once; by default what suits it.
        reading: As for `fit`.
        progress: As for `fit`.
        callback: As for `fit`, for every run. A run that it ends is scored as it stands.
        **settings: Fields of `config` to change for all runs.

    Raises:
        InputError: The data or a setting cannot be used, or `out` holds something else.
        TrainingError: Every run of a target diverged or collapsed.
    """
    with together():
        tasks = make_tasks(sources, target)
        if select == "transfer":
            settings = {"rehearse": True} | settings
        space = make_space(make_recipe(config, settings), grid, search, trials, seeds, len(tasks))
        attempt = Attempt(
            tasks,
            space,
            select=select,
            halving=halving,
            held_out=held_out_by_target(tasks, held_out),
            out=out,
            force=force,
            devices=devices,
            width=width,
            progress=progress,
            callback=callback,
        )
    with attempt:
        tables = attempt.tables()
        result = SweepResult(**vars(tables), models=_models(attempt, tables, reading))
        if not tables.outdated:
            attempt.in_folder(lambda folder: _save(result, folder, list(tasks)))
    sound = {job.target for job in best_jobs(tables.runs, tables.ranking)}
    if lost := [name for name in tasks if name not in sound]:
        where = "" if out is None else f" {Path(out, RESULTS)} has each run's status."
        raise TrainingError(
            f"Every run for {listing(lost)} diverged or collapsed. "
            f"Sweep a lower learning_rate or trade_off.{where}"
        )
    return result


def make_tasks(sources: Any, target: Any) -> dict[str, Task]:
    """A task for each target, by the target's name. The arguments are those of `sweep`."""
    listed = list(sources.values()) if isinstance(sources, Mapping) else []
    if listed and target is None and all(isinstance(domains, Domains) for domains in listed):
        return {str(name): make_task(*domains) for name, domains in sources.items()}
    if isinstance(target, Mapping):
        return {str(name): make_task(sources, each) for name, each in target.items()}
    task = make_task(sources, target)
    return {next(iter(task.targets), NO_TARGET): task}


def held_out_by_target(tasks: Mapping[str, Task], held_out: Any) -> dict[str, HeldOut]:
    """`sweep`'s `held_out`, checked, under the name of its target."""
    if held_out is None:
        return {}
    if len(tasks) > 1 or any(task.recordings for task in tasks.values()):
        raise InputError("held_out is for one target of arrays. Label the recordings instead.")
    if not (isinstance(held_out, tuple | list) and len(held_out) == 2):
        raise InputError("Give held_out as a pair (windows, labels).")
    return dict.fromkeys(tasks, (held_out[0], held_out[1]))


def make_recipe(config: Config | Recipe | None, settings: dict[str, Any]) -> Recipe:
    """What gives each method its config: `config`, changed by `settings`."""

    def recipe(**swept: str) -> Config:
        if config is None or isinstance(config, Config):
            return with_settings(config or Config(), settings | swept)
        method = {name: value for name, value in (settings | swept).items() if name == "method"}
        return with_settings(config(**method), settings)

    return recipe


def _models(attempt: Attempt, tables: SweepTables, reading: ReadOptions | None) -> dict[str, Model]:
    if not tables.outdated:
        jobs = best_jobs(tables.runs, tables.ranking)
        return {
            job.target: attempt.trainer.model(job, steps, reading) for job, steps in jobs.items()
        }
    # Today's training would give other models, and only the first host has the stored ones.
    if attempt.folder is None or jax.process_index() > 0:
        return {}
    settings = attempt.space.settings
    return load_models(attempt.folder, tables, lambda index: settings[index].config.extractor)


def _save(result: SweepResult, folder: SweepFolder, targets: list[str]) -> None:
    """Write the chosen runs and then the report, but for those that a finished sweep has."""
    finished = folder.finished
    for target, path in zip(targets, best_folders(folder.path, targets), strict=True):
        if target in result.models and not (finished and holds_bundle(path / CHECKPOINT)):
            result.models[target].save(path, force=True)
    if not finished:
        folder.write(REPORT, result.report())
