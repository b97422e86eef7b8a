"""MSSA on real rigs: the paper's ablation, the choice of the default labels, and a bad source.

Scores are the network's balanced accuracy on held-out target windows at the last step. Of a task's
conditions, the first, the middle and the last are the target in turn. A stopped study goes on.
"""

import argparse
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from rigs import TASKS
from study import write_tables

from jaxpump import Config
from jaxpump.data.domains import Domains
from jaxpump.diagnosis.metrics import balanced_accuracy
from jaxpump.fitting.class_likeness import soft_labels_from_sources
from jaxpump.fitting.examples import evenly
from jaxpump.fitting.prepare import prepare
from jaxpump.fitting.split_windows import labelled_target_windows
from jaxpump.fitting.task import make_task
from jaxpump.train.driver import Driver

RIGS = ("spectraquest by rpm", "motors by rpm", "gearbox by rpm", "cwru_bearings by size")
# No trial of soft or shared labels had met these.
FRESH_RIGS = ("cwru_bearings by size", "cavitation by rpm", "piston_pump by axis")
FOUR_SOURCES = ("motors by rpm", "gearbox by rpm")
LABELS = {
    f"{kind or 'one-hot'}{', shared' if shared else ''}": {
        "soft_labels": kind,
        "share_pseudo_labels": shared,
    }
    for shared in (False, True)
    for kind in (None, "smooth", "recordings")
}
PAPERS_VOTE = {"vote_sharpness": 0.0, "share_pseudo_labels": False}
PAPER_STEPS = 540  # In place of 20 epochs, so that every rig and variant gets as many.
MOST_TEST_WINDOWS = 1000


def three_targets(rig: str) -> dict[str, Domains]:
    every = list(TASKS[rig].domains())
    return {str(index): every[index] for index in evenly(len(every), 3)}


def score(domains: Domains, configs: Mapping[str, Config], seeds: int) -> Iterator[dict]:
    """A row for each run of `configs`, which share their windows."""
    first = next(iter(configs.values()))
    prepared = prepare(make_task(*domains), first.changed(soft_labels=None))
    classes = prepared.task.classes
    [(windows, _)], names = labelled_target_windows(prepared, MOST_TEST_WINDOWS)
    truth = np.array([classes.index(name) for name in names])
    data = prepared.data._replace(validation=prepared.scaling.apply(windows))
    for variant, config in configs.items():
        kind = config.soft_labels
        matrix = kind and soft_labels_from_sources(kind, prepared.windowed, classes)
        hyper = replace(prepared, soft_labels=matrix).hyper(config)
        driver = Driver(prepared.plan(config), data, jax.local_devices()[:1])
        for seed in range(seeds):
            [run] = driver.train([hyper._replace(seed=np.int32(seed))])
            found = run.outcome.validation_probs.argmax(axis=1)
            yield {
                "variant": variant,
                "seed": seed,
                "score": 100 * balanced_accuracy(truth, found),
                "first source's weight": float(run.outcome.source_weights[0]),
            }


def ablation(domains: Domains, view: str, seeds: int) -> Iterator[dict]:
    """By the paper's recipe. Source I is the first of the conditions, and Source II the last."""
    control, dan, mssa = (
        Config.paper(method, view=view, steps=PAPER_STEPS) for method in ("control", "dan", "mssa")
    )
    labelled = {f"MSSA, {name}": mssa.changed(**changes) for name, changes in LABELS.items()}
    yield from score(domains, {"No adaptation": control, "DAN": dan, **labelled}, seeds)
    sources = list(domains.sources.items())
    for name, source in {"Source I only": sources[0], "Source II only": sources[-1]}.items():
        yield from score(domains._replace(sources=dict([source])), {name: dan}, seeds)


def defaults(domains: Domains, view: str, seeds: int) -> Iterator[dict]:
    """Each kind of label under the default recipe."""
    base = Config(view=view, rehearse=False)
    return score(domains, {name: base.changed(**each) for name, each in LABELS.items()}, seeds)


def bad_source(domains: Domains, view: str, seeds: int) -> Iterator[dict]:
    """Every recording of the first source gets another class's label."""
    base = Config(view=view, rehearse=False)
    name, sound = next(iter(domains.sources.items()))
    classes = sorted({recording.label for recording in sound})
    wrong = [replace(r, label=classes[classes.index(r.label) - 1]) for r in sound]
    votes = {"sound": base, "sound, Eq. 15": base.changed(**PAPERS_VOTE)}
    yield from score(domains, votes, seeds)
    votes = {variant.replace("sound", "shuffled"): config for variant, config in votes.items()}
    yield from score(domains._replace(sources=domains.sources | {name: wrong}), votes, seeds)
    others = {other: source for other, source in domains.sources.items() if other != name}
    yield from score(domains._replace(sources=others), {"left out": base}, seeds)


STUDIES = {
    "defaults": (defaults, FRESH_RIGS, ("time", "fused")),
    "ablation": (ablation, RIGS, ("angle",)),
    "bad_source": (bad_source, FOUR_SOURCES, ("time", "fused")),
}


def run_study(name: str, args: argparse.Namespace) -> pd.DataFrame:
    study, rigs, views = STUDIES[name]
    found = []
    for view in args.views or views:
        for rig in args.rigs or rigs:
            for target, domains in three_targets(rig).items():
                file = args.out / f"{name}, {view}, {rig}, {target}.csv"
                if not file.exists():
                    rows = pd.DataFrame(study(domains, view, args.seeds))
                    rows.assign(view=view, rig=rig, target=target).to_csv(file, index=False)
                found.append(pd.read_csv(file))
            jax.clear_caches()
    return pd.concat(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--out", type=Path, default=Path("results/mssa_real"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rigs", nargs="+", choices=TASKS, help="in place of the study's")
    parser.add_argument("--views", nargs="+", help="in place of the study's")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    runs, tables = run_study(args.study, args), {}
    for view, own in runs.groupby("view"):
        table = own.pivot_table("score", "variant", "rig", sort=False)
        by_seed = own.groupby(["variant", "seed"]).score.mean().groupby("variant")
        table = table.assign(mean=table.mean(axis=1), deviation=by_seed.std()).round(1)
        weights = own.groupby("variant")["first source's weight"]
        tables[f"Balanced accuracy in %, view {view}"] = table.assign(
            weight=weights.mean().round(3), largest=weights.max().round(3)
        )
    write_tables(args.out / f"{args.study}.md", tables)


if __name__ == "__main__":
    main()
