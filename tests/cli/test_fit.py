import json
import os
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest

from jaxpump.cli import main
from jaxpump.store.bundle import save_bundle
from jaxpump.store.run_folder import claim_run


@pytest.fixture
def run(monkeypatch, capsys):
    """Run a command, and give its output or its error."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["jaxpump", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or capsys.readouterr().out

    return call


@pytest.fixture
def fit(run, machine, tmp_path):
    for load in (0, 1, 3):
        for label in ("healthy", "inner", "outer"):
            np.save(tmp_path / f"{label}_{load}.npy", machine(label, load).channels[0].samples)
    data = (tmp_path, "--pattern", "{label}_{load}.npy", "--rate", 2000, "--target", "load=3")
    return lambda *more: run(
        "fit", *data, "--window", 0.032, "--set", "rehearse=false", "--out", tmp_path / "run", *more
    )


def test_fit_writes_a_run_and_replaces_it_only_with_force(fit, tmp_path):
    summary = fit("--steps", 100)
    assert "load=0: 3 recordings" in summary and "accuracy 100.0%" in summary
    folder = tmp_path / "run"
    assert {path.name for path in folder.iterdir()} == {"checkpoint", "metrics.json", "report.html"}
    (folder / "notes.txt").write_text("mine")
    assert "already holds a run" in fit("--steps", 50)
    assert "diverged" in fit("--force", "--set", "learning_rate=1e9")
    assert json.loads((folder / "metrics.json").read_text())["steps"] == 100
    fit("--steps", 50, "--force")
    assert json.loads((folder / "metrics.json").read_text())["steps"] == 50
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--target", "load=7"), "No recording has load=7"),
        (("--pattern", "healthy_{load}.npy"), "no labelled recording"),
        (("--pattern", "{label}nner_{load}.npy"), "1 class"),
        (("--view", "cepstrum"), "Unknown view"),
        (("--recipe", "best"), "Unknown recipe"),
        (("--set", "dropout"), "Cannot set"),
        (("--window", 5), "the longest recording lasts"),
    ],
)
def test_errors_are_one_line_and_write_nothing(fit, tmp_path, options, message):
    error = fit(*options)
    assert error.startswith("Error: ") and message in error
    assert not (tmp_path / "run").exists()


def test_the_healthy_class_alone_gives_a_health_model(fit):
    summary = fit("--pattern", "{label}nner_{load}.npy", "--set", "healthy=i")
    assert "i, abnormal" in summary and "from held-out conditions" in summary


def test_a_second_fit_into_a_folder_is_refused_before_it_reads_anything(tmp_path):
    command = [sys.executable, "-m", "jaxpump", "fit", "missing", "--force", "--out", "zużyty"]
    with claim_run(tmp_path / "zużyty", force=False):
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        result = subprocess.run(command, capture_output=True, cwd=tmp_path, env=environment)
    assert result.stderr.decode().startswith("Error: Another jaxpump is writing in zużyty.")
    assert not any(tmp_path.iterdir())


def test_a_damaged_snapshot_is_dropped(fit, tmp_path):
    snapshots = tmp_path / "run" / ".unfinished"
    save_bundle(snapshots, {"states": np.ones(3)}, {})
    (snapshots / "1/default/_METADATA").write_text("{")
    assert "accuracy 100.0%" in fit("--steps", 100)
    assert not snapshots.exists()


def test_version(run):
    assert run("--version") == f"jaxpump {version('jaxpump')}\n"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "jaxpump", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "--target" in result.stdout and "typer" in imported
    assert not imported & {"jax", "numpy", "scipy", "pandas", "matplotlib"}


@pytest.mark.slow
def test_the_demo_is_right_and_marked_as_simulated(run, tmp_path):
    assert run("demo", "--out", tmp_path).startswith("SIMULATED")
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["target_per_recording"]["accuracy"] == 1 and metrics["simulated"]
    # A single window may confuse health with the slipper scratch, which barely shows.
    assert metrics["target"]["accuracy"] >= 0.9
    np.testing.assert_allclose(np.sum(metrics["soft_labels"], axis=1), 1, rtol=1e-5)


@pytest.mark.slow
def test_a_real_rig_with_the_defaults(run, shared, tmp_path):
    options = "--pattern {label}_{rpm}.mat --rate 51200 --target rpm=600"
    run("fit", shared("data/hit_spectraquest"), *options.split(), "--out", tmp_path)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["target"]["balanced_accuracy"] >= 0.98
