import csv
import io
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

import jaxpump
from jaxpump.cli import app
from jaxpump.data import ReadOptions
from jaxpump.fitting.from_simulation import with_faults
from jaxpump.fitting.task import make_task
from jaxpump.models import Block, Network
from jaxpump.pump.fault_model.model import CAVEAT, FaultDiagnosis
from jaxpump.signals import WindowSpec

RATE = 8000
ORDERS = {"=cracked": 7, "正常": 3}


def signal(label, rpm=600, rate=RATE):
    time = np.arange(4 * rate) / rate
    noise = np.random.default_rng(rpm).normal(size=len(time))
    return np.sin(2 * np.pi * ORDERS[label] * rpm / 60 * time) + 0.1 * noise


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for label in ORDERS:
        for rpm in (600, 900, 1200):
            np.save(folder / f"{label}_{rpm}.npy", signal(label, rpm))
    return folder


@pytest.fixture(scope="module")
def model(data):
    reading = ReadOptions("{label}_{rpm}.npy", RATE)
    domains = jaxpump.make_domains(jaxpump.read_dataset(data, reading), target="rpm=600")
    small = {"network": Network((Block(4, 1, 4),), positions=32), "learning_rate": 0.02}
    return jaxpump.fit(*domains, reading=reading, view="ripple", steps=20, rehearse=False, **small)


@pytest.fixture
def predict(model, data, monkeypatch):
    """Run the command in the data's folder, on the model with any `changes`."""
    monkeypatch.chdir(data)

    def invoke(*arguments, **changes):
        monkeypatch.setattr("jaxpump.store.run_folder.load", lambda _: replace(model, **changes))
        result = CliRunner().invoke(app, ["predict", "run", *map(str, arguments)])
        return list(csv.DictReader(io.StringIO(result.stdout))), result

    return invoke


def column(rows, name):
    return [row[name] for row in rows]


def test_a_row_holds_the_models_diagnosis(predict, model):
    [row], result = predict("正常_600.npy", "--rpm", 600)
    expected = model.diagnose("正常_600.npy", rpm=600)
    probs = expected.probs.mean(axis=0)
    assert result.exit_code == 0
    assert list(row.items()) == [
        ("file", "正常_600.npy"),
        ("label", "正常"),
        ("confidence", f"{expected.confidence:.6f}"),
        ("uncertain", str(expected.uncertain).lower()),
        ("novelty", f"{expected.novelty:.6f}"),
        ("windows", str(len(expected.probs))),
        ("p_=cracked", f"{probs[0]:.6f}"),
        ("p_正常", f"{probs[1]:.6f}"),
        ("rate_hz", "8000"),
        ("rpm", "600"),
        ("fitted_on", "measured"),
        ("reason", expected.reason),
        ("deviation", ""),
        ("alarm", "false"),
        ("onset_s", ""),
        ("machine", ""),
        ("time", ""),
        *((name, "") for name in ("indicator", "value", "healthy_value", "unit")),
    ]
    assert "8000 Hz, as in the fit" in result.stderr


def test_windows_get_rows_formulas_stay_text_and_simulation_is_marked(predict, model):
    record = model.record._replace(metrics=model.metrics | {"simulated": True})
    rows, _ = predict("=cracked_600.npy", "--rpm", 600, "--per-window", record=record)
    expected = model.diagnose("=cracked_600.npy", rpm=600)
    numbers = np.array([column(rows, "start_s"), column(rows, "confidence")], float)
    np.testing.assert_allclose(numbers, [expected.starts, expected.probs[:, 0]], atol=1e-6)
    assert {(row["file"], row["label"], row["fitted_on"]) for row in rows} == {
        ("'=cracked_600.npy", "'=cracked", "simulated")
    }


def test_bad_files_are_reported_and_the_rest_diagnosed(predict, tmp_path):
    np.save(tmp_path / "short.npy", signal("正常")[:100])
    (tmp_path / "broken.mat").write_text("not a MAT file")
    bad = ["gone.npy", tmp_path / "short.npy", tmp_path / "broken.mat", tmp_path]
    rows, result = predict(*bad, "正常_600.npy", "--rpm", 600)
    errors = [line for line in result.stderr.splitlines() if line.startswith("Error")]
    assert [line.split(": ")[1] for line in errors] == list(map(str, bad))
    assert (column(rows, "label"), result.exit_code) == (["正常"], 1)


def test_a_folder_uses_the_fits_pattern_and_where(predict):
    rows, _ = predict(".", "--where", "rpm=900")
    assert column(rows, "file") == ["'=cracked_900.npy", "正常_900.npy"]
    assert column(rows, "label") == ["'=cracked", "正常"]
    rows, result = predict("正常_900.npy", "--where", "rpm=900")
    assert (rows, result.exit_code) == ([], 1)
    assert "Drop --where" in result.stderr


def test_a_manifest_gives_its_own_rates_and_survives_a_bad_row(predict, tmp_path):
    np.save(tmp_path / "flat.npy", np.zeros(4 * RATE))
    np.save(tmp_path / "fast.npy", signal("正常", 700, 16_000))
    np.save(tmp_path / "usual.npy", signal("=cracked"))
    text = "File;Rate;RPM\nflat.npy;;600\nfast.npy;16000;700\nusual.npy;;600\n"
    (tmp_path / "manifest.csv").write_text(text)
    for path in (tmp_path, tmp_path / "manifest.csv"):
        rows, result = predict(path)
        assert [(row["label"], row["rate_hz"], row["rpm"]) for row in rows] == [
            ("正常", "16000", "700"),
            ("'=cracked", "8000", "600"),
        ]
        assert "Error: flat.npy" in result.stderr


def test_a_logger_file_that_names_itself_is_no_manifest(predict, tmp_path):
    path = tmp_path / "log.csv"
    np.savetxt(path, signal("正常"), "%.4f", header="File,log.csv\npressure", comments="")
    assert column(predict(path, "--rpm", 600)[0], "label") == ["正常"]


def test_the_uci_folder_gives_a_row_for_each_cycle(predict, model, tmp_path):
    np.savetxt(tmp_path / "profile.txt", [[cooler, 100, 0, 130, 0] for cooler in (3, 20, 3)])
    np.savetxt(tmp_path / "PS2.txt", np.random.default_rng(0).normal(size=(3, 600)))
    spec = WindowSpec("time", 10.0, model.window_shape[0], "source", ("PS2",), ("MPa",))
    changes = {"spec": spec, "reading": ReadOptions(signal=("PS2",), label="valve")}
    rows, _ = predict(tmp_path, "--where", "cooler=3", **changes)
    assert column(rows, "file") == ["cycle 1", "cycle 3"]


def test_a_files_own_rate_beats_the_fits_but_not_the_users(predict, tmp_path):
    np.savez(tmp_path / "a.npz", x=signal("正常", rate=16_000), fs=16_000)
    [row], _ = predict(tmp_path / "a.npz", "--rpm", 600)
    assert (row["label"], row["rate_hz"]) == ("正常", "16000")
    assert "16000 Hz, not the 8000" in predict(tmp_path / "a.npz", "--rate", RATE)[1].stderr


def test_the_fits_speed_fills_in_only_where_nothing_else_is_known(predict, model, tmp_path):
    values = signal("正常", 900)
    np.savez(tmp_path / "stated.npz", x=values, rpm=900)
    np.savez(tmp_path / "pulsed.npz", x=values, tach=np.arange(len(values)) * 15 / RATE % 1 < 0.2)
    files = [tmp_path / "stated.npz", tmp_path / "pulsed.npz", "正常_600.npy"]
    reading = ReadOptions(rate=RATE, rpm=600)
    one_speed = tuple(d._replace(conditions={"oil": d.name}) for d in model.domains)
    rows, result = predict(*files, reading=reading, domains=one_speed)
    assert column(rows, "rpm") == ["900", "", "600"]
    assert column(rows, "label") == ["正常"] * 3
    assert "600 rpm, as in the fit" in result.stderr
    rows, result = predict(*files, reading=reading)
    assert column(rows, "rpm") == ["900", ""]
    assert "the shaft speed is unknown" in result.stderr


def test_source_chooses_the_scaling(predict, model):
    [row], _ = predict("正常_600.npy", "--rpm", 600, "--source", "rpm=1200")
    usual, chosen = (model.diagnose(row["file"], rpm=600, source=s) for s in (None, "rpm=1200"))
    assert row["novelty"] == f"{chosen.novelty:.6f}" != f"{usual.novelty:.6f}"


def test_a_model_of_two_targets_takes_each_file_at_its_own(predict, model):
    fast, *others = model.domains
    rows, result = predict(
        ".", "--where", "rpm=600", domains=(fast._replace(role="target"), *others)
    )
    assert result.exit_code == 0 and rows == predict(".", "--where", "rpm=600")[0] != []


def test_a_rate_that_every_row_of_the_manifest_gave_is_remembered(data, tmp_path):
    rows = [
        f"{data}/{label}_{rpm}.npy,{label},{RATE},{rpm}"
        for label in ORDERS
        for rpm in (600, 900, 1200)
    ]
    (tmp_path / "manifest.csv").write_text("\n".join(["file,label,rate,rpm", *rows]), "utf-8")
    domains = jaxpump.make_domains(jaxpump.read_dataset(tmp_path), target="rpm=600")
    assert make_task(*domains).remembered(ReadOptions()).rate == RATE


def test_what_would_fail_for_every_file_fails_once(predict):
    assert "Use one of rpm=900" in str(predict(".", "--source", "cold")[1].exception)
    assert "--rate is -1" in str(predict(".", "--rate", -1)[1].exception)
    assert "prepared windows" in str(predict(".", spec=None)[1].exception)


def test_a_closed_pipe_ends_quietly(model, data, tmp_path):
    model.save(tmp_path)
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-m", "jaxpump", "predict", tmp_path, data, "--rate", str(RATE)]
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "PYTHONIOENCODING": "ascii"}
    result = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, env=environment)
    os.close(write_end)
    assert (result.returncode, result.stderr) == (1, b"")


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """A health model in `run`, and a manifest in which P2 cracks during its third recording."""
    folder, rng = tmp_path_factory.mktemp("plant"), np.random.default_rng(0)
    rows = ["file,machine,time"]
    for machine, damages in {"P1": [0, 1, 0, 0, 0], "=P2": [0, 0, 0.5, 1, 2]}.items():
        for day, damage in enumerate(damages, 1):
            added = damage * rng.normal(size=4 * RATE)
            added[: 2 * RATE * (damage == 0.5)] = 0
            noise = np.convolve(added, [1, 1], "same")
            np.save(folder / f"{machine}_{day}.npy", np.roll(signal("正常"), day) + noise)
            rows.append(f"{machine}_{day}.npy,{machine},2026-03-0{day} 08:00")
    (folder / "manifest.csv").write_text("\n".join([rows[0], *rows[:0:-1]]))
    healthy = jaxpump.Recording.from_array(signal("正常"), RATE, label="ok")
    jaxpump.fit([[healthy]], reading=ReadOptions(rate=RATE)).save(folder / "run")
    return folder


@pytest.fixture
def monitor(plant, monkeypatch):
    monkeypatch.chdir(plant)

    def invoke(*arguments):
        result = CliRunner().invoke(app, ["predict", "run", *map(str, arguments)])
        return list(csv.DictReader(io.StringIO(result.stdout))), result

    return invoke


def test_each_machine_gets_a_trend_and_an_onset(monitor):
    rows, result = monitor("manifest.csv")
    assert (len(rows), result.exit_code) == (10, 0)
    assert [rows[2][key] for key in ("label", "alarm", "machine")] == ["abnormal", "true", "'=P2"]
    assert "ALARM since 2026-03-03 08:00:01" in result.stderr
    assert f"{rows[0]['indicator']}: " in result.stderr
    assert abs(float(rows[0]["value"]) - float(rows[0]["healthy_value"])) > 10
    rows, _ = monitor("manifest.csv", "--trends")
    assert [(row["machine"], row["alarm"], row["onset_file"]) for row in rows] == [
        ("'=P2", "true", "'=P2_3.npy"),
        ("P1", "false", ""),
    ]
    assert float(rows[0]["onset_s"]) == pytest.approx(2, abs=0.5)
    rows, _ = monitor("=P2_3.npy", "--per-window")
    assert (rows[0]["label"], rows[-1]["label"]) == ("ok", "abnormal")
    assert [float(row["deviation"]) > 1 for row in rows] == [False] * 3 + [True] * 4


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["manifest.csv"], 3),
        (["manifest.csv", "--where", "machine=P1"], 0),
        (["P1_2.npy", "P1_3.npy"], 3),
        (["P1_2.npy", "gone.npy"], 3),
        (["P1_1.npy", "gone.npy"], 1),
    ],
)
def test_the_exit_status_tells_a_present_alarm(monitor, arguments, status):
    assert monitor(*arguments, "--alarm-exit")[1].exit_code == status


def test_neither_a_missing_file_nor_the_report_silences_an_alarm(monitor, plant, tmp_path):
    (manifest := tmp_path / "listed.csv").write_text(f"file\ngone.npy\n{plant / 'P1_2.npy'}\n")
    for report in (tmp_path, manifest, manifest / "below.html"):
        rows, result = monitor(manifest, "--alarm-exit", "--report", report, "--force")
        assert (len(rows), result.exit_code, result.stderr.count("Error: ")) == (1, 3, 2)
        assert "line 2: 'gone.npy' is not a file" in result.stderr


def test_an_alarm_that_comes_and_goes_is_not_green(monitor, plant, tmp_path):
    rows = ["file,machine,time"]
    for day in range(1, 13):
        shutil.copy(plant / f"P1_{1 + day % 2}.npy", tmp_path / f"{day}.npy")
        rows.append(f"{day}.npy,P,2026-03-{day:02}")
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    [row], result = monitor(tmp_path, "--trends", "--alarm-exit", "--report", tmp_path / "r.html")
    assert (row["trend"], row["alarm"], result.exit_code) == ("intermittent", "false", 4)
    assert "An intermittent alarm in 1 of 1 machine" in (tmp_path / "r.html").read_text("utf-8")


def test_the_exit_status_tells_doubt_and_needs_a_healthy_class(predict, model):
    named = {"config": model.config.changed(healthy="正常")}
    [row], result = predict("正常_600.npy", "--rpm", 600, "--alarm-exit", **named)
    assert (row["uncertain"], result.exit_code) == ("false", 0)
    doubting = model.checks._replace(confidence=model.checks.confidence + 2)
    result = predict("正常_600.npy", "--rpm", 600, "--alarm-exit", checks=doubting, **named)[1]
    assert result.exit_code == 4
    assert "no healthy class" in str(predict(".", "--alarm-exit")[1].exception)


def test_simulated_faults_give_a_leak_and_their_caveat(monitor, plant, monkeypatch):
    def finding(recording):
        cracked = recording.name == "=P2_3.npy"
        assert (recording.offset > 1) == cracked
        outside = "unlike any" if recording.name == "P1_2.npy" else None
        probabilities = np.array([0.1, 0.9] if cracked else [0.9, 0.1])
        return FaultDiagnosis("", probabilities, 2.0 * cracked, (1.0 * cracked, 3.0), outside)

    faults = SimpleNamespace(classes=("N", "CS"), diagnose=finding, summary=str)
    model = with_faults(jaxpump.load(plant / "run"), faults)
    monkeypatch.setattr("jaxpump.store.run_folder.load", lambda _: model)
    rows, result = monitor("P1_1.npy", "=P2_3.npy", "P1_2.npy", "=P2_5.npy", "--rpm", 600)
    assert column(rows, "label") == ["ok", "CS", "abnormal", "ok"]
    assert column(rows, "reason") == ["", "", "", "unfamiliar"]
    assert column(rows, "leak_l_min") == ["0.000000", "2.000000", "", "0.000000"]
    assert set(column(rows, "caveat")) == {CAVEAT} and CAVEAT in result.stderr


def test_a_report_is_written_and_replaced_only_with_force(monitor, tmp_path):
    page = tmp_path / "page.html"
    rows, _ = monitor("manifest.csv", "gone.npy", "--report", page)
    assert len(rows) == 10 and all(word in page.read_text("utf-8") for word in ("P2", "gone.npy"))
    assert "--force" in str(monitor("P1_1.npy", "--report", page)[1].exception)
    monitor("P1_1.npy", "--report", page, "--force")
    assert "gone.npy" not in page.read_text("utf-8")
    refused = monitor("P1_1.npy", "--report", "P1_1.npy", "--force")[1].exception
    assert "not even --force" in str(refused) and len(np.load("P1_1.npy")) == 4 * RATE


def test_predict_imports_nothing_heavy_and_writes_any_name(model, data, tmp_path):
    model.save(tmp_path)
    command = [sys.executable, "-X", "importtime", "-m", "jaxpump", "predict", tmp_path, data]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = subprocess.run(command, capture_output=True, env=environment, encoding="utf-8")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "正常_600.npy" in result.stdout and "numpy" in imported
    assert not imported & {"jax", "flax", "orbax", "pandas", "sklearn", "matplotlib", "jinja2"}
