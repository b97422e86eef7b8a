from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from jaxpump.data import splits
from jaxpump.signals import Recording

split_source = partial(splits.split_source, window=lambda _: 0)
split_target = partial(splits.split_target, window=lambda _: 0)


def record(name, label=None, run=None, samples=1000):
    return Recording.from_array(np.arange(samples), 100, name=name, label=label, run=run)


def cycles(runs, labels="abc", each=4):
    return [
        record(f"{run}.{cycle}", labels[run % len(labels)], f"run {run}", 60)
        for run in range(runs)
        for cycle in range(each)
    ]


def places(split):
    return [[(r.name, r.offset, r.duration) for r in side] for side in split]


@pytest.mark.parametrize("split", [split_source, lambda *given: split_target(*given, 2)])
def test_single_recordings_are_parted_in_time_with_a_gap(split):
    kept, held = split([record("x", "a"), record("y", "b")], 0.3)
    assert [r.label for r in kept] == [r.label for r in held] == ["a", "b"]
    for early, late in zip(kept, held, strict=True):
        assert early.channels[0].samples[:].tolist() == list(range(686))
        assert late.channels[0].samples[:].tolist() == list(range(700, 1000))


def test_sources_hold_out_whole_runs_of_every_class():
    recordings = cycles(30)
    kept, held = split_source(recordings, 0.2)
    assert Counter(kept + held) == Counter(recordings)
    assert not {r.run for r in kept} & {r.run for r in held}
    assert Counter(r.label for r in held) == {"a": 8, "b": 8, "c": 8}


def test_the_target_holds_out_whole_runs():
    recordings = cycles(30)
    kept, held = split_target(recordings, 0.3, 3)
    assert Counter(kept + held) == Counter(recordings)
    assert not {r.run for r in kept} & {r.run for r in held}
    assert (len(held), {r.label for r in held}) == (36, set("abc"))


@pytest.mark.parametrize("recordings", [cycles(30), [record(name, name) for name in "abcd"]])
def test_the_target_split_ignores_labels(recordings):
    expected = places(split_target(recordings, 0.3, 3))
    shuffled = np.random.default_rng(0).permutation([r.label for r in recordings])
    for labels in (shuffled, [None] * len(recordings)):
        others = [replace(r, label=label) for r, label in zip(recordings, labels, strict=True)]
        assert places(split_target(others, 0.3, 3)) == expected


def test_one_long_run_does_not_fill_the_held_out_part():
    recordings = cycles(9, "a")
    recordings[16:16] = [record(f"long {index}", "a", "long", 60) for index in range(40)]
    held = split_source(recordings, 0.1).held
    assert len(held) == 4


@pytest.mark.parametrize(
    ("recordings", "share", "cut"),
    [
        (cycles(1), 0.3, True),
        ([record("x")], 0.3, False),
        ([record("x")], 0, True),
        ([], 0.3, True),
    ],
    ids=["one run of cycles", "no cutting", "no share", "nothing"],
)
def test_what_cannot_be_parted_stays_in_training(recordings, share, cut):
    assert split_source(recordings, share, window=lambda _: 0 if cut else 0.6) == (recordings, [])
    assert split_target(recordings, share, 2, window=lambda _: 0 if cut else 0.6) == (
        recordings,
        [],
    )


def test_a_few_recordings_of_a_class_each_stay_in_training():
    recordings = [record("x") for _ in range(3)]
    kept, held = split_source(recordings, 0.2, window=lambda _: 0.3, every=True)
    assert len(kept) == len(held) == 3
    assert held[0].duration == pytest.approx(0.3 * recordings[0].duration, rel=0.01)
