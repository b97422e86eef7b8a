import csv
import re

import numpy as np
import pytest
from typer.testing import CliRunner

from jaxpump.cli import app
from jaxpump.errors import InputError
from jaxpump.pump import RIG_PUMP, load_pump
from jaxpump.pump.fault_model import learn
from jaxpump.pump.fault_model.model import CAVEAT
from jaxpump.pump.soft_labels import read_matrix


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The command line would leave the user's own cache in the environment.
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "cache"))
    return lambda line: CliRunner().invoke(app, line, catch_exceptions=False).stdout


@pytest.mark.slow
def test_a_test_engineers_job_from_logs_in_bar_to_a_diagnosis(run, tmp_path):
    logs = "--format csv --unit bar --speed-channel"
    assert "simulated" in run(f"simulate --out rig --revolutions 10 {logs}")
    manifest = tmp_path / "rig/manifest.csv"
    manifest.write_text(manifest.read_text().replace(",N,", ",good,"))

    output = run("calibrate rig --target rpm=1000 --where pressure=10 --healthy good")
    assert re.findall(r"\S+\.csv", output) == ["N_500rpm_10MPa.csv", "N_1500rpm_10MPa.csv"]
    scores = re.search(r"\(simulated recordings\): (\S+) before, (\S+) after", output)
    assert float(scores[1]) < 0.65 < 0.85 < float(scores[2]) < 0.92
    fitted = load_pump("pump.toml").pump
    for name in ("plate_film", "bulk_modulus", "line_length"):
        assert getattr(fitted, name) == pytest.approx(getattr(RIG_PUMP, name), rel=0.1), name

    command = "soft-labels --rpm 1000 --pressure 10 --pump pump.toml"
    run(f"{command} --out soft.csv")
    assert run(command) == (tmp_path / "soft.csv").read_text()
    matrix = read_matrix(tmp_path / "soft.csv", ["good", "SS", "CS", "RS"])
    assert matrix[0, 1] > 0.18
    assert matrix.diagonal()[2:].min() > 0.96
    with pytest.raises(InputError, match="--force"):
        run(f"{command} --out soft.csv")

    settings = "--soft-labels simulate --pump pump.toml --view ripple --steps 100"
    run(f"fit rig --target rpm=1000 --where pressure=10 {settings} --out run")
    rows = run("predict run rig/CS_1000rpm_10MPa.csv rig/RS_1000rpm_10MPa.csv").splitlines()
    assert [row.split(",")[1] for row in rows] == ["label", "CS", "RS"]


@pytest.mark.slow
def test_faults_are_named_from_unlabelled_healthy_logs(run, tmp_path, monkeypatch):
    monkeypatch.setattr(learn, "DRAWS", 48)
    run("simulate --out rig --pressure 10 --revolutions 30 --speed-channel --truth")
    (tmp_path / "rig/own.csv").write_text("file\nN_500rpm_10MPa.npz\nN_1500rpm_10MPa.npz\n")
    with pytest.raises(InputError, match="No class is called 'fine'"):
        run("fit-simulated rig --healthy fine --out run")
    assert CAVEAT in run("fit-simulated rig/own.csv --out run")

    labels = ["N", "CS", "RS", "SS"]
    files = " ".join(f"rig/{label}_1000rpm_10MPa.npz" for label in labels)
    rows = list(csv.DictReader(run(f"predict run {files}").splitlines()))
    assert [(row["label"], row["caveat"]) for row in rows] == [(each, CAVEAT) for each in labels]
    truth = (tmp_path / "rig/truth.csv").read_text().splitlines()[5:9]
    for row, line in zip(rows, truth, strict=True):
        assert float(row["leak_low"]) <= float(line.split(",")[2]) <= float(row["leak_high"])


@pytest.mark.slow
def test_every_command_works_at_3600_rpm_and_420_bar(run, tmp_path, monkeypatch):
    monkeypatch.setattr(learn, "DRAWS", 48)
    condition = "--rpm 3600 --pressure 42"
    run(f"simulate --out rig {condition} --revolutions 40 --unit bar")
    run(f"soft-labels {condition} --out soft.csv")
    matrix = read_matrix(tmp_path / "soft.csv", ["N", "SS", "CS", "RS"])
    assert matrix[0, 1] > matrix[0, 2:].max()

    before, after = re.search(r": (\S+) before, (\S+) after", run("calibrate rig")).groups()
    assert float(after) > float(before)

    run("fit-simulated rig --out run")
    labels = ["N", "CS", "RS", "SS"]
    files = " ".join(f"rig/{label}_3600rpm_42MPa.npz" for label in labels)
    rows = csv.DictReader(run(f"predict run {files}").splitlines())
    assert [row["label"] for row in rows] == labels


def test_soft_labels_from_exports_by_time_need_the_speed(run, tmp_path):
    for name, size in (("a", 0), ("b", 0.1)):
        rows = [f"{step / 6000},{10 + size * np.sin(np.radians(step))}" for step in range(360)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["time [s],p [MPa]", *rows]))
    header, first, _ = run("soft-labels . --rpm 1000 --mu 0.5").splitlines()
    assert header == "simulated by CFD in .,a,b"
    likeness = np.exp(-5 * 0.1 / np.sqrt(2))
    assert float(first.split(",")[1]) == pytest.approx(1 / (1 + np.exp(likeness - 1)), abs=1e-5)
    with pytest.raises(InputError, match="--rpm"):
        run("soft-labels .")


@pytest.mark.parametrize("others", [[], ["inlet"]])
def test_fluents_report_files_import_by_the_options_that_the_errors_name(run, tmp_path, others):
    titles = " ".join(f'"{n}"' for n in ("Time Step", "delta-time", *others, "outlet", "flow-time"))
    for name, size in (("a", 0), ("b", 1e5)):
        lines = [f'"{name}-rfile"', '"Time Step" "delta-time etc.."', f"({titles})"]
        for step in range(400):
            outlet = 1e7 + size * np.sin(np.radians(step))
            lines.append(f"{step} {1 / 6000} {'2e5 ' * len(others)}{outlet} {step / 6000}")
        (tmp_path / f"{name}.out").write_text("\n".join(lines) + "\n")
    command = "soft-labels . --rpm 1000 --mu 0.5"
    for option in ["--unit Pa", "--signal outlet"][: 1 + len(others)]:
        with pytest.raises(InputError, match=f"a.out: .*{option.split()[0]}"):
            run(command)
        command += f" {option}"
    likeness = np.exp(-5 * 0.1 / np.sqrt(2))
    first = float(run(command).splitlines()[1].split(",")[1])
    assert first == pytest.approx(1 / (1 + np.exp(likeness - 1)), abs=1e-5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate --out rig --rpm fast", "--rpm is 'fast'"),
        ("simulate --out rig --pressure 100", "1 to 50 MPa"),
        ("soft-labels", "Give --rpm and --pressure"),
        ("soft-labels --rpm 1000 --pressure 10 --unit Pa", "for CFD exports"),
        ("soft-labels cfd", "cfd is not a folder"),
        ("soft-labels . --pressure 10", "not for CFD exports"),
        ("soft-labels --rpm 1000 --pressure 10 --mu 1", "mu between 0 and 1"),
        ("soft-labels --rpm 1000 --pressure 10 --classes N", "two classes or more"),
        ("soft-labels --rpm 1000 --pressure 10 --pump none.toml", "none.toml"),
    ],
)
def test_bad_options_say_what_to_change(run, line, message):
    with pytest.raises(InputError, match=message):
        run(line)
