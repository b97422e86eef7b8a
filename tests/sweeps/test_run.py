from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import jaxpump
from jaxpump import InputError, TrainingError


@pytest.mark.parametrize(("rate", "gamma", "seed"), [(1e-5, 10, 0), (1e-2, 1, 1)])
def test_a_row_equals_its_single_fit(result, domains, config, rate, gamma, seed):
    model = jaxpump.fit(*domains, config, learning_rate=rate, gamma=gamma, seed=seed)
    row = result.runs.set_index(["learning_rate", "gamma", "seed"]).loc[rate, gamma, seed]
    assert row["loss"] == pytest.approx(model.record.history["loss"][-1], rel=1e-5)
    assert row["validation"] == model.metrics["validation"]["balanced_accuracy"]
    for name in ("accuracy", "balanced_accuracy", "macro_f1"):
        assert row[f"oracle_{name}"] == model.metrics["target"][name]


@pytest.mark.slow
def test_the_oracle_of_a_fused_model_is_that_of_its_fit(domains, config):
    grid, config = {"learning_rate": [1e-8, 1e-2]}, replace(config, view="auto")
    swept = jaxpump.sweep(*domains, config, grid=grid)
    assert swept.rule == "combined"
    untrained = swept.runs.iloc[0]
    fitted = jaxpump.fit(*domains, config, learning_rate=1e-8).metrics["target"]
    assert untrained["oracle_macro_f1"] == fitted["macro_f1"] > untrained["transfer"] + 0.2
    assert swept.best.metrics["target"]["macro_f1"] == swept.runs["oracle_macro_f1"][1]


def test_the_score_is_the_default_rule_averaged_over_seeds(result):
    scores = 0.99 * result.runs["validation"] + 0.01 * result.runs["validation_probability"]
    expected = scores.to_numpy().reshape(-1, 2).mean(axis=1)[result.ranking["setting"]]
    np.testing.assert_allclose(result.ranking["score"], expected)


def test_diverged_runs_have_a_status_and_rank_last(result):
    assert list(result.runs["status"]) == ["ok"] * 8 + ["diverged"] * 4
    assert result.runs.loc[8:, ["score", "oracle_accuracy"]].isna().all(axis=None)
    assert list(result.ranking["learning_rate"]) == [1e-2, 1e-2, 1e-5, 1e-5, 1e6, 1e6]


def test_the_best_model_is_the_best_seed_of_the_first_setting(result, finished, domains):
    runs = result.runs[result.runs["setting"] == result.ranking["setting"][0]]
    row, model = runs.loc[runs["score"].idxmax()], jaxpump.load(finished / "best")
    for name in ("learning_rate", "gamma", "seed"):
        assert getattr(model.config, name) == row[name]
    assert model.metrics["target"]["accuracy"] == row["oracle_accuracy"] > 0.7
    assert [model.diagnose(recording).label for recording in domains.target] == ["a", "b", "c"]


def test_the_files_hold_the_tables(result, finished):
    pd.testing.assert_frame_equal(pd.read_csv(finished / "results.csv"), result.runs)
    pd.testing.assert_frame_equal(pd.read_csv(finished / "ranking.csv"), result.ranking)
    assert "Sweep of 12 runs" in (finished / "report.html").read_text(encoding="utf-8")


def test_shuffled_target_labels_change_only_the_oracle(result, domains, config, space):
    target = [replace(r, label=label) for r, label in zip(domains.target, "bca", strict=True)]
    shuffled = jaxpump.sweep(domains.sources, target, config, **space)
    for table in ("runs", "ranking"):
        ours, theirs = (getattr(r, table).filter(regex="^(?!oracle_)") for r in (result, shuffled))
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    assert shuffled.ranking["oracle_accuracy"][0] < 0.2
    windows = result.best.windows(target[0])
    assert np.array_equal(shuffled.best.predict_proba(windows), result.best.predict_proba(windows))


def test_traced_settings_compile_nothing_new(result, domains, config, compiled):
    search = {
        **dict.fromkeys(("learning_rate", "weight_decay"), "log:1e-4:1e-2"),
        **dict.fromkeys(("trade_off", "gamma", "bandwidth"), "0.5:2"),
        "dropout": [0, 0.3],
        "noise": [0, 0.3],
        "steps": "5:30",
    }
    runs = jaxpump.sweep(*domains, config, search=search, trials=6).runs
    assert compiled == []
    assert list(runs["trained_steps"]) == list(runs["steps"])
    assert set(runs["dropout"]) == set(runs["noise"]) == {0, 0.3}


@pytest.mark.slow
def test_each_target_is_ranked_and_saved_by_itself(result, recordings, config, tmp_path):
    tasks = {t: jaxpump.make_domains(recordings, target=t) for t in ("rpm=600", "rpm=900")}
    grid = {"learning_rate": [1e-5, 1e-2]}
    both = jaxpump.sweep(tasks, config=config, grid=grid, out=tmp_path)
    assert both.ranking[["target", "rank", "learning_rate"]].to_numpy().tolist() == [
        [target, rank, rate] for target in tasks for rank, rate in ((1, 1e-2), (2, 1e-5))
    ]
    assert list(both.runs["loss"][:2]) == list(result.runs["loss"][[2, 6]])
    assert list(jaxpump.load(tmp_path / "best-rpm=900").sources) == ["rpm=600", "rpm=1200"]
    with pytest.raises(InputError, match="own best model"):
        both.best  # noqa: B018


def test_halving_stops_most_runs_where_their_full_runs_would_be(domains, config, trained):
    rates, config = [1e6, 1e-8, 1e-7, 3e-3, 1e-2], replace(config, rehearse=False, steps=110)
    swept = jaxpump.sweep(*domains, config, grid={"learning_rate": rates}, halving=True)
    assert trained == [110] * (5 + 2 + 1), "every setting, two finalists and the winner"
    assert list(swept.runs["status"]) == ["diverged", "dropped", "dropped", "ok", "ok"]
    assert list(swept.runs["trained_steps"][1:]) == [22, 22, 110, 110]
    assert swept.best.metrics["steps"] == 110
    full = jaxpump.fit(*domains, config, learning_rate=1e-7)
    assert swept.runs["loss"][2] == pytest.approx(full.record.history["loss"][21], rel=1e-5)


def test_if_all_runs_diverge_the_table_is_kept(domains, config, tmp_path):
    with pytest.raises(TrainingError, match=r"Every run for rpm=600 diverged.*results\.csv"):
        jaxpump.sweep(*domains, config, grid={"learning_rate": [1e6, 1e7]}, out=tmp_path)
    assert list(pd.read_csv(tmp_path / "results.csv")["status"]) == ["diverged"] * 2
    assert not (tmp_path / "best").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"grid": {"learning_rte": [1]}}, "Unknown setting 'learning_rte'. Use one of learning_r"),
        ({"grid": {}}, "The grid is empty"),
        ({"grid": {"gamma": range(1000), "noise": range(101)}}, "101,000 runs.*limit is 100,000"),
        ({"grid": {"view": ["spectrum", "order"]}, "rpm": 5}, "Unknown setting 'rpm'"),
        ({"grid": {"window": [0.032, 60]}}, "longest recording lasts 2 s"),
        ({"seeds": 2, "select": "oracle"}, "Unknown selection rule 'oracle'"),
        ({"seeds": 2, "select": "density"}, "Unknown selection rule 'density'"),
        ({"seeds": 2, "select": lambda run, labels: labels}, "select must give one number"),
        ({"seeds": 2, "width": 0}, "width is 0"),
        ({"seeds": 2, "held_out": ([], [])}, "Label the recordings instead"),
    ],
)
def test_bad_requests_are_refused_first(domains, config, tmp_path, compiled, arguments, message):
    with pytest.raises(InputError, match=message):
        jaxpump.sweep(*domains, config, **arguments, out=tmp_path / "out", optimizer="sgd")
    assert compiled == []
    assert not (tmp_path / "out").exists()


def test_rules_that_the_data_cannot_serve_are_refused(domains, config):
    with pytest.raises(InputError, match="entropy needs a target"):
        jaxpump.sweep(domains.sources, None, config, seeds=2, select="entropy")
    one_source = [domains.sources["rpm=900"]]
    with pytest.raises(InputError, match="two sources or more"):
        jaxpump.sweep(one_source, domains.target, config, seeds=2, select="transfer")
