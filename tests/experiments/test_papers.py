import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxpump
from jaxpump import Config
from jaxpump.models import Network
from jaxpump.pump import PumpDescription, save_pump

SMALL = Network((), features=16)


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "experiments")
    return importlib.import_module


@pytest.fixture
def archive(script, tmp_path):
    script("valve_files").write_archive(tmp_path / "uci", {130: 28, 90: 16}, run=1)
    return tmp_path / "uci"


@pytest.mark.slow
def test_mssa_study(script, tmp_path, monkeypatch):
    mssa, rig = script("mssa"), script("mssa_rig")
    # These share one compiled program. Calibration has tests of its own.
    names = ["MSSA", "MSSA + smoothing", "MSSA + SL"]
    monkeypatch.setitem(mssa.AS_GIVEN, "network", SMALL)
    monkeypatch.setattr(mssa, "configs", mssa.label_configs)
    monkeypatch.setattr(mssa, "SINGLE_SOURCES", {})
    monkeypatch.setattr(mssa.report, "CONTROL", "MSSA")
    monkeypatch.setattr(mssa.report, "ORDER", ["Template matching", *names])
    monkeypatch.setattr(mssa.report, "DRAWN", names[2:])
    save_pump(PumpDescription(), tmp_path / "pump_without_1000rpm.toml")
    mssa.main(["--out", str(tmp_path), "--tasks", "T2", "--seeds", "1", "--hardships"])

    runs = pd.read_csv(tmp_path / "T2/both sources/results.csv", index_col="method")
    assert list(runs.index) == names and (runs.oracle_accuracy > 0.4).all()
    assert runs.loss.is_unique and (runs.trained_steps == 340).all()
    gain = 100 * (runs.oracle_accuracy["MSSA + SL"] - runs.oracle_accuracy["MSSA"])
    assert f"| {gain:+.1f} |" in (tmp_path / "tables.md").read_text("utf-8")
    figures = {file.stem for file in tmp_path.glob("*.png")}
    assert figures == {"accuracy", "soft_labels", "training_T2", "waveforms_T2"}

    task, few, noisy, wrong = (rig.load_task("T2", tmp_path, h) for h in (None, *rig.HARDSHIPS[:3]))
    assert task.sources[0][0].shape == (324, 720, 1) and len(few.sources[0][0]) == 20
    assert not np.allclose(task.target[:9], task.test[:9])
    assert np.std(noisy.test - task.test) == pytest.approx(rig.NOISE, rel=0.02)
    assert np.mean(wrong.sources[0][1] != rig.LABELS) == pytest.approx(0.2, abs=0.06)
    _, smooth, soft = (c.soft_labels for c in mssa.label_configs(task, Config.paper).values())
    assert np.trace(smooth) == pytest.approx(np.trace(soft))


@pytest.mark.slow
def test_da_cnn_study_on_the_published_widths(script, archive, tmp_path, monkeypatch):
    da_cnn, out = script("da_cnn"), tmp_path / "out"
    small = {"network": SMALL, "batch_size": 4}
    monkeypatch.setattr(
        da_cnn, "NETWORKS", {"Plain CNN": small | {"trade_off": 0}, "DA-CNN": small}
    )
    options = ["--out", str(out), "--seeds", "1", "--steps", "5"]
    da_cnn.main(["--data", str(archive), *options])

    runs = pd.read_csv(out / "runs/results.csv")
    assert list(runs.method) == ["Plain CNN", "DA-CNN"] and (runs.trained_steps == 5).all()
    tables = (out / "tables.md").read_text("utf-8")
    assert "| All | 20 | 8 | 5 | 11 |" in tables
    assert "| Nearest centroid | 100.0 |" in tables
    assert (out / "training.png").exists()


def test_the_svm_solves_short_windows_of_the_generated_cycles(script, archive):
    valve = script("valve")
    config = Config.paper("da-cnn", window=valve.WINDOW_SECONDS["windows"])
    split = jaxpump.split_windows(*valve.read_domains(archive, "windows"), config)
    assert np.mean(valve.svm_classes(split) == split.test[1]) > 0.8


def test_whole_cycles_are_scaled_by_the_source_and_solved_by_one_second(script, archive):
    valve = script("valve")
    domains = valve.read_domains(archive, "cycles")
    split = jaxpump.split_windows(*domains, Config.paper("da-cnn", window=60))
    [(cycles, _)] = split.sources.values()
    assert cycles.shape == (20, 6000, 2)
    np.testing.assert_allclose(cycles.mean(axis=(0, 1), dtype=float), 0, atol=1e-3)
    assert (split.test[0].mean(axis=(0, 1)) < -0.05).all()
    assert valve.centroid_classes(split).tolist() == split.test[1].tolist()


@pytest.mark.slow
def test_both_sides_of_the_benchmark_take_the_same_steps(script, archive):
    pytest.importorskip("torch")
    benchmark = script("benchmark_da_cnn")
    config = Config.paper("da-cnn", batch_size=4, epochs=1)
    for side in (benchmark.ours, benchmark.stock):
        assert benchmark.measure(side, archive, config)["steps"] == 25
