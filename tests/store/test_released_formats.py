"""Folders saved by released versions. Never rewrite one: add another for each new format."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxpump

RELEASED = Path(__file__).parent / "released"


def recording(label, load):
    """Whole numbers, since the sweep's checksum needs the same samples on every machine."""
    index = np.arange(2000)
    period = {"healthy": 4, "worn": 10}[label]
    signal = 60.0 * (index % period < period / 2) + (index**3 + 977 * load * index) % 101
    facts = {"label": label, "conditions": {"load": str(load)}}
    return jaxpump.Recording.from_array(signal, 2000, name=f"{label}_{load}", **facts)


def sweep(out):
    *sources, target = ([recording(c, load) for c in ("healthy", "worn")] for load in range(3))
    grid = {"learning_rate": [1e-4, 2e-3]}
    return jaxpump.sweep(sources, target, grid=grid, window=0.016, steps=30, out=out)


def test_a_run_of_format_1_opens_whole_and_predicts_as_it_did():
    run = RELEASED / "sweep_1" / "best"
    model, metrics = jaxpump.load(run), json.loads((run / "metrics.json").read_text())
    assert model.metrics == metrics
    assert list(model.source_weights) == ["load=0", "load=1"]
    assert len(model.record.history["loss"]) == 30 and "worn_2" in model.report()
    for label, row in zip(model.classes, metrics["diagnoses"], strict=True):
        found = model.diagnose(recording(label, 2)).row() | {"known_label": label}
        assert found == pytest.approx(row, abs=1e-4)


def test_a_sweep_of_format_1_resumes_with_nothing_left_to_do(tmp_path):
    saved = RELEASED / "sweep_1"
    result = sweep(shutil.copytree(saved, tmp_path / "sweep"))
    assert (tmp_path / "sweep/progress.jsonl").read_text() == (saved / "progress.jsonl").read_text()
    columns = ["learning_rate", "loss", "score", "oracle_accuracy"]
    np.testing.assert_allclose(
        result.runs[columns], pd.read_csv(saved / "results.csv")[columns], 1e-5
    )
