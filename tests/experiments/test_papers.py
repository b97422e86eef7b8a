import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jaxpump import Config
from jaxpump.pump import PumpDescription, save_pump


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "experiments")
    return importlib.import_module


@pytest.fixture
def archive(script, tmp_path):
    script("valve_files").write_archive(tmp_path / "uci", {130: 28, 90: 16}, run=1)
    return tmp_path / "uci"


def test_mssa_study(script, tmp_path, monkeypatch):
    mssa = script("mssa")
    # These share one compiled program. Calibration has tests of its own.
    names = ["MSSA + smoothing", "MSSA + SL"]
    monkeypatch.setattr(mssa, "VARIANTS", {name: mssa.VARIANTS[name] for name in names})
    monkeypatch.setattr(mssa.report, "BASELINES", names[:1])
    monkeypatch.setattr(mssa.report, "DRAWN", names[1:])
    save_pump(PumpDescription(), tmp_path / "pump_without_1000rpm.toml")
    mssa.main(["--out", str(tmp_path), "--tasks", "T2", "--seeds", "1", "--epochs", "5"])

    runs = pd.read_csv(tmp_path / "runs.csv", index_col="method")
    assert list(runs.index) == ["Template matching", *names]
    assert (runs.accuracy[names] > 0.4).all()
    gain = 100 * (runs.accuracy[names[1]] - runs.accuracy[names[0]])
    assert f"| MSSA + SL | {gain:+.1f} |" in (tmp_path / "tables.md").read_text("utf-8")
    figures = {file.stem for file in tmp_path.glob("*.png")}
    assert figures == {"accuracy", "soft_labels", "training_T2", "waveforms_T2"}

    task = mssa.load_task("T2", tmp_path)
    assert task.sources.shape == (2, 324, 720, 1)
    assert not np.allclose(task.target, task.test)
    traces = [np.trace(labels(task)) for labels in (mssa.smoothed, mssa.mispaired)]
    assert traces == pytest.approx([np.trace(mssa.simulated(task))] * 2)


def test_da_cnn_study_on_the_published_widths(script, archive, tmp_path, monkeypatch):
    da_cnn, out = script("da_cnn"), tmp_path / "out"
    monkeypatch.setattr(da_cnn, "PAPER", Config.paper("da-cnn", batch_size=4))
    monkeypatch.setattr(da_cnn, "LAMBDAS", (0.1, 0.5))
    monkeypatch.setattr(da_cnn, "NETWORKS", {"DA-CNN": {}})
    monkeypatch.setattr(script("da_cnn_report"), "DRAWN", ["DA-CNN"])
    options = ["--out", str(out), "--seeds", "1", "--epochs", "1", "--protocols", "windows"]
    da_cnn.main([str(archive), *options])

    runs = pd.read_csv(out / "runs.csv")
    assert list(runs.method) == ["DA-CNN", "DA-CNN", "SVM"]
    assert runs.cycle_accuracy.iloc[-1] == 1
    title = "Cycles of 5 x 1024 points. Windows of 1,024 points; files at 100 Hz\n"
    assert title in (out / "tables.md").read_text("utf-8")
    assert {file.stem for file in out.glob("*.png")} == {"inputs", "windows"}


def test_valve_splits_share_no_run_and_scale_by_the_source(script, archive):
    valve = script("valve")
    parts = valve.read_parts(archive)
    runs = [{cycle.run for cycle in part} for part in parts]
    assert list(map(len, runs)) == [20, 4, 4, 11, 5]
    assert len(set.union(*runs)) == 44
    task = valve.make_task(parts, "cycles")
    assert task.source.cycles.shape == (20, 1, 6000, 2)
    np.testing.assert_allclose(task.source.windows.mean(axis=(0, 1)), 0, atol=1e-3)
    assert (task.test.windows.mean(axis=(0, 1)) < -0.05).all()
    assert valve.centroid_probs(task).argmax(axis=1).tolist() == task.test.labels.tolist()


def test_runs_resume_and_other_settings_are_refused(script, tmp_path):
    study = script("study")
    first = study.RunLog(tmp_path, {"epochs": 1})
    first.row(lambda: ({"accuracy": 0.5}, {"counts": np.arange(3)}), seed=0)
    again = study.RunLog(tmp_path, {"epochs": 1}, stop_after=-1)
    assert again.row(pytest.fail, seed=0) == {"seed": 0, "accuracy": 0.5}
    assert again.arrays(seed=0)["counts"].tolist() == [0, 1, 2]
    with pytest.raises(SystemExit, match=r"^3$"):
        again.row(pytest.fail, seed=1)
    with pytest.raises(SystemExit, match="another --out"):
        study.RunLog(tmp_path, {"epochs": 2})


def test_interval_is_students(script):
    # The mean is 2, its standard error 0.577, and t is 4.303 at two degrees of freedom.
    assert script("study").interval(pd.Series([0.01, 0.02, 0.03])) == "-0.5 to +4.5"


def test_both_sides_of_the_benchmark_take_the_same_steps(script, archive):
    pytest.importorskip("torch")
    benchmark = script("benchmark_da_cnn")
    config = Config.paper("da-cnn", batch_size=4, epochs=1)
    for side in (benchmark.ours, benchmark.stock):
        assert benchmark.measure(side, archive, config)["steps"] == 25
