"""Group a sweep's runs by what they can share, and train each group in chunks."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, product
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpump.data import ReadOptions
from jaxpump.diagnosis.model import Model
from jaxpump.fitting.assemble import assemble
from jaxpump.fitting.prepare import Prepared, prepare
from jaxpump.fitting.task import Task
from jaxpump.sweeps.hosts import gather
from jaxpump.sweeps.scoring import HeldOut, Scorer, Scores
from jaxpump.sweeps.space import Space
from jaxpump.sweeps.width import choose_width
from jaxpump.train import Config, Data, Hyper, Plan, Status, pad_data
from jaxpump.train.driver import Callback, Driver, Progress, watch_with

_TASKS_IN_MEMORY = 8
_LEAST_STEPS = 20


class Job(NamedTuple):
    """One run, with its rehearsals.

    Attributes:
        target: The name of the task.
        setting: Index of the setting.
        seed: The run's seed.
        divisor: The run takes this many times fewer steps than its setting says.
    """

    target: str
    setting: int
    seed: int
    divisor: int = 1


@dataclass(eq=False)
class _Group:
    """Runs that share their data, named by target and preparation, and one compiled program."""

    task: tuple[str, str]
    plan: Plan
    sample: Job
    runs: int = 0


class Trainer:
    """Trains any of a sweep's jobs. Making one checks every setting against the data.

    Attributes:
        lacks: For each of `Scorer.lacks` that holds anywhere, a target of which it does.
    """

    def __init__(
        self,
        tasks: Mapping[str, Task],
        space: Space,
        *,
        held_out: Mapping[str, HeldOut],
        devices: Sequence[Any],
        width: int | None,
        progress: Progress,
        callback: Callback | None = None,
    ):
        self.tasks, self.space, self._held_out, self._callback = tasks, space, held_out, callback
        self._devices, self._width, self._progress = devices, width, progress
        self.lacks: dict[str, str] = {}
        self._scorer = lru_cache(_TASKS_IN_MEMORY)(self._make_scorer)
        self._alike: dict[str, list[int]] = defaultdict(list)
        for index, (_, config) in enumerate(space.settings):
            self._alike[config.preparation].append(index)
        self._groups: dict[tuple[str, int], _Group] = {}
        for target, preparation in product(tasks, self._alike):
            self._add_groups(target, preparation)

    def train(self, jobs: Iterable[Job], *, rehearse: bool) -> Iterator[list[tuple[Job, Scores]]]:
        """Yield the scores of each chunk of `jobs`, from all hosts.

        Rehearsals are trained only if asked for, or if the oracle cannot do without them.
        """
        grouped: dict[_Group, list[Job]] = defaultdict(list)
        for job in jobs:
            grouped[self._groups[job.target, job.setting]].append(job)
        for group in sorted(grouped, key=lambda group: group.task):
            scorer = self._scorer(*group.task)
            count = len(scorer.datas) if rehearse or scorer.fuses else 1
            drivers = self._drivers(group, *self._layout(group), count)
            # A chunk lasts as long as its longest run.
            waiting = sorted(grouped[group], key=self._length)
            ends = list(accumulate(gather(drivers[0].capacity), initial=0))
            mine = slice(*ends[jax.process_index() :][:2])
            for start in range(0, len(waiting), ends[-1]):
                chunk = waiting[start : start + ends[-1]]
                scores = self._score(chunk[mine], scorer, drivers) if chunk[mine] else []
                yield list(zip(chunk, (s for host in gather(scores) for s in host), strict=True))

    def model(self, job: Job, steps: int, reading: ReadOptions | None) -> Model:
        """Train `job` again, alone, for the `steps` that it took, and keep its model."""
        group = self._groups[job.target, job.setting]
        scorer = self._scorer(*group.task)
        hyper = self._hyper(scorer.prepared, job)._replace(stop_at=np.int32(steps))
        devices, width = self._layout(group)
        # At width 1 the sweep's program is already compiled, and its other devices just idle.
        drivers = self._drivers(group, devices if width == 1 else devices[:1], 1, len(scorer.datas))
        real, *rehearsals = (driver.train([hyper])[0] for driver in drivers)
        runs = [scorer.as_fit(real), *rehearsals]
        return assemble(scorer.prepared, self._config(job), runs, reading)

    def custom_programs(self) -> Iterator[tuple[Plan, Hyper, Data]]:
        """A run of each group that runs code of the user's own."""
        for group in dict.fromkeys(self._groups.values()):
            config = self._config(group.sample)
            if config.has_own_code:
                prepared = self._scorer(*group.task).prepared
                yield group.plan, prepared.hyper(config), prepared.data

    def _score(self, jobs: list[Job], scorer: Scorer, drivers: Sequence[Driver]) -> list[Scores]:
        hypers = [self._hyper(scorer.prepared, job) for job in jobs]
        watch = self._callback and watch_with(self._callback, list(map(self._config, jobs)))
        real = drivers[0].score(hypers, scorer.reductions[0], watch)
        # A rehearsal takes as many steps as its real run, and none if that failed.
        hypers = [
            hyper._replace(stop_at=np.int32(run.steps if run.status == Status.OK else 0))
            for hyper, run in zip(hypers, real, strict=True)
        ]
        rehearsed = [
            driver.score(hypers, reduce)
            for driver, reduce in zip(drivers[1:], scorer.reductions[1:], strict=False)
        ]
        return list(map(scorer, zip(real, *rehearsed, strict=True)))

    def _make_scorer(self, target: str, preparation: str) -> Scorer:
        config = self.space.settings[self._alike[preparation][0]].config
        prepared = prepare(self.tasks[target], config, self._progress)
        return Scorer(prepared, config, self._held_out.get(target))

    def _add_groups(self, target: str, preparation: str) -> None:
        scorer = self._scorer(target, preparation)
        self.lacks = dict.fromkeys(scorer.lacks, target) | self.lacks
        groups: dict[object, _Group] = {}
        for index in self._alike[preparation]:
            config = self.space.settings[index].config
            plan, hyper = scorer.prepared.plan(config), scorer.prepared.hyper(config)
            # Dropout or noise of zero changes nothing, so such runs can join the others.
            key = replace(plan, drops=False, adds_noise=False), jax.tree.structure(hyper)
            sample = Job(target, index, config.seed)
            group = groups.setdefault(key, _Group((target, preparation), plan, sample))
            group.plan = replace(
                plan,
                drops=plan.drops or group.plan.drops,
                adds_noise=plan.adds_noise or group.plan.adds_noise,
            )
            group.runs += len(self.space.seeds)
            self._groups[target, index] = group

    def _layout(self, group: _Group) -> tuple[Sequence[Any], int]:
        """Devices and a width for the whole group, however few of its runs are left.

        A resumed sweep or a round of halving then has the same program, and so the same rounding.
        """
        scorer, runs = self._scorer(*group.task), math.ceil(group.runs / jax.process_count())
        devices = self._devices[:runs]
        each = math.ceil(runs / len(devices))
        hyper = self._hyper(scorer.prepared, group.sample)
        [data] = pad_data(scorer.datas[:1], scorer.datas)
        width = self._width or choose_width(group.plan, hyper, data, devices[0], each)
        return devices, min(width, each)

    def _drivers(self, group: _Group, devices: Any, width: int, count: int) -> list[Driver]:
        """One for each of the first `count` of the group's data. All share one program."""
        datas = self._scorer(*group.task).datas
        return [Driver(group.plan, data, devices, width, sized_for=datas) for data in datas[:count]]

    def _config(self, job: Job) -> Config:
        return replace(self.space.settings[job.setting].config, seed=job.seed)

    def _length(self, job: Job) -> int:
        config = self.space.settings[job.setting].config
        return config.epochs or config.steps

    def _hyper(self, prepared: Prepared, job: Job) -> Hyper:
        config = self._config(job)
        hyper = prepared.hyper(config)
        if job.divisor == 1:
            return hyper
        full = int(np.asarray(hyper.steps))
        steps = min(full, max(full // job.divisor, _LEAST_STEPS))
        return prepared.hyper(replace(config, steps=steps, epochs=None))
