import numpy as np
import pytest
from typer.testing import CliRunner

from jaxpump.cli import app
from jaxpump.errors import InputError


def calibrate(folder, *options):
    arguments = ["calibrate", str(folder), "--out", str(folder / "pump.toml"), *options]
    CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("good,20000,1500,10,MPa", [], "labelled N. .*--healthy. The labels are: good"),
        ("N,20000,1500,10,MPa", ["--target", "rpm=1500"], "outside the target"),
        ("N,20000,1500,10,", [], "a.npy: the signal is in no unit"),
        ("N,20000,1500,10,g", [], "the signal is in g"),
        ("N,1000,1500,10,MPa", [], "5000 Hz or more"),
        ("N,20000,1500,100,MPa", [], "in bar, write it in MPa, as 10"),
        ("N,20000,5000,10,MPa", [], "a.npy: rpm = 5000"),
        ("N,20000,1500,10,MPa", [], "a.npy shows no ripple of 9 pistons"),
    ],
)
def test_unfit_recordings_are_refused(tmp_path, row, options, message):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).normal(10, 0.1, 20_000))
    (tmp_path / "manifest.csv").write_text(f"file,label,rate,rpm,pressure,unit\na.npy,{row}\n")
    with pytest.raises(InputError, match=message):
        calibrate(tmp_path, *options)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.npy", "manifest.csv"]


def test_an_existing_pump_file_is_kept(tmp_path):
    (tmp_path / "pump.toml").write_text("# mine")
    with pytest.raises(InputError, match="--force"):
        calibrate(tmp_path)
    assert (tmp_path / "pump.toml").read_text() == "# mine"
