import os
from dataclasses import replace

import flax.linen as nn
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import jaxpump
from jaxpump import InputError
from jaxpump.cli import app
from jaxpump.methods import Method
from jaxpump.sweeps import Comparison, compare

ODD = "=a|b <i>*x*</i> 5%_{\\c} & $d$"
SCORES = np.random.default_rng(0).uniform(0.5, 0.9, (2, 2, 4))  # Targets, methods, seeds.


@pytest.fixture
def runs():
    names = {"target": ["t", "[u]"], "method": [ODD, "base"], "seed": range(4)}
    table = pd.MultiIndex.from_product(names.values(), names=names).to_frame(index=False)
    return table.assign(status="ok", oracle_balanced_accuracy=SCORES.ravel(), simulated=True)


def test_intervals_and_paired_differences_equal_scipys(runs):
    table = Comparison(runs, "base").table.set_index(["target", "method"])
    assert list(table.index[:2]) == [("t", "base"), ("t", ODD)]
    for target, (ours, base) in {"[u]": SCORES[1], "mean": SCORES.mean(axis=0)}.items():
        own, paired = stats.ttest_1samp(ours, 0), stats.ttest_rel(ours, base)
        expected = [ours.mean(), *own.confidence_interval()]
        expected += [(ours - base).mean(), *paired.confidence_interval()]
        assert list(table.loc[(target, ODD), "mean":"difference_high"]) == pytest.approx(expected)


def test_a_failed_run_scores_zero_and_is_marked(runs):
    runs.loc[0, ["status", "oracle_balanced_accuracy"]] = "diverged", np.nan
    comparison = Comparison(runs, "base")
    row = comparison.table.iloc[1]
    assert (row["failed"], row["mean"]) == (1, pytest.approx(SCORES[0, 0, 1:].sum() / 4))
    assert repr(comparison).count("†") == 1 + 2 + 2, "the note, and two columns of each table"


def test_one_seed_has_no_interval(runs):
    comparison = Comparison(runs[runs["seed"] == 0], "base")
    assert comparison.table["low"].isna().all()
    assert "±" not in repr(comparison) and "one seed" in comparison.report()


def test_every_format_keeps_names_as_text_and_marks_simulated_data(runs):
    comparison = Comparison(runs, "base")
    markdown, latex, page = comparison.to_markdown(), comparison.to_latex(), comparison.report()
    assert r"| =a\|b &lt;i&gt;\*x\*&lt;/i&gt; 5%\_{\\c} &amp; \$d\$ | " in markdown
    assert r"{*}x{*}\textless{}/i\textgreater{} 5\%\_\{\textbackslash{}c\} \& \$d\$ & " in latex
    assert rf"base & {100 * SCORES[0, 1].mean():.1f} $\pm$ " in latex and latex.isascii()
    assert f"\nt,'{ODD},4,0," in comparison.to_csv()
    assert comparison.to_csv().endswith(",base,balanced_accuracy,true\n")
    for text in (markdown, page, comparison._repr_html_()):
        assert "<i>" not in text
    for text in (markdown, latex, page, repr(comparison), comparison._repr_html_()):
        assert "SIMULATED" in text


@pytest.mark.slow
def test_the_command_takes_each_condition_in_turn_and_resumes(
    command, domains, config, tmp_path, monkeypatch, trained
):
    monkeypatch.setattr(os, "environ", {})
    data, options = command[1:6], command[8 : command.index("--grid")]
    arguments = ["compare", *data, *options, "--methods", "mssa", "--seeds", "2", "--out", tmp_path]

    def run(*more):
        return CliRunner().invoke(app, [*map(str, arguments), *more], catch_exceptions=False).output

    assert "Points gained over control" in run()
    table = pd.read_csv(tmp_path / "comparison.csv")
    assert list(table["target"].unique()) == ["rpm=600", "rpm=900", "rpm=1200", "mean"]
    assert len(trained) == 3 * 2 * 2
    assert "Macro F1" in run("--metric", "macro_f1") and len(trained) == 3 * 2 * 2
    assert "Macro F1" in (tmp_path / "comparison.tex").read_text()
    alone = replace(config, fuse=False, rehearse=False)
    fits = [jaxpump.fit(*domains, alone, seed=seed).metrics["target"] for seed in (0, 1)]
    assert table["mean"][1] == pytest.approx(np.mean([fit["balanced_accuracy"] for fit in fits]))
    with pytest.raises(InputError, match="already holds a comparison"):
        jaxpump.sweep(*domains, config, seeds=2, out=tmp_path)


class Flat(nn.Module):
    def __call__(self, windows):
        return windows[..., 0]


def test_a_method_of_ones_own_on_arrays_whose_labels_only_score():
    labels = np.arange(60) // 30
    windows = np.random.default_rng(0).normal(size=(2, 60, 8)) + 3 * labels[:, None] - 1.5
    idle = Method("idle", {"nothing": lambda outputs: 0 * outputs.target_logits.sum()})
    options = {"methods": [idle], "seeds": 1, "extractor": Flat(), "learning_rate": 0.05}
    plain, flipped = (
        compare({"a": (windows[0], labels), "b": (windows[1], last)}, **options, steps=60)
        for last in (labels, 1 - labels)
    )
    assert list(plain.table["method"]) == ["control", "idle"] * 3
    assert (plain.table["difference"] == 0).all() and (plain.table["mean"] > 0.9).all()
    ours, theirs = (each.runs.query("target == 'b'") for each in (plain, flipped))
    assert list(ours["loss"]) == list(theirs["loss"])
    assert list(ours["oracle_accuracy"]) == pytest.approx(list(1 - theirs["oracle_accuracy"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["control"]}, "only the control"),
        ({"methods": ["msa"]}, "Unknown method 'msa'"),
        ({"methods": [Method("a"), Method("a", ramp=False)]}, "Two methods are called 'a'"),
        ({"metric": "loss"}, "Unknown metric 'loss'"),
        ({"method": "dan"}, "not method"),
        ({"discrepancy": jaxpump.losses.lmmd}, "would replace those of every method"),
        ({"test_share": 0, "target": "rpm=600"}, "no labelled windows to score on"),
    ],
)
def test_bad_requests_are_refused_first(recordings, config, tmp_path, trained, options, message):
    with pytest.raises(InputError, match=message):
        compare(recordings, config=config, seeds=1, out=tmp_path / "out", **options)
    assert trained == [] and not (tmp_path / "out").exists()


def test_one_condition_is_refused(domains):
    with pytest.raises(InputError, match="all from one condition"):
        compare(domains.target)
