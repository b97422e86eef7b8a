import io
import json
import subprocess
import sys
import unicodedata
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from jaxpump.data import ReadOptions, dataset, parse_conditions, read_dataset, select
from jaxpump.data.manifest import is_manifest
from jaxpump.errors import InputError

X = np.sin(np.arange(100.0))
MANIFEST = (
    "file,label,rate,rpm,pressure\n"
    "data/a.npy,normal,51200,600,10.5\n"
    "data/b.npy,usé,51200,600,10.5\n"
    "data/c.npy,normal,51200,1200,12\n"
    "data/d.npy,,51200,1200,12\n"
)


def save(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / name, X)


@pytest.fixture
def read(tmp_path):
    save(tmp_path, *(f"data/{name}.npy" for name in "abcd"))

    def run(text, encoding="utf-8", **options):
        (tmp_path / "Manifest.CSV").write_bytes(text.encode(encoding))
        return read_dataset(tmp_path, ReadOptions(**options))

    return run


@pytest.mark.parametrize(
    "text",
    [
        MANIFEST,
        "\ufeff" + MANIFEST.replace("\n", "\r\n"),
        MANIFEST.replace(",", ";").replace("10.5", "10,5"),
        MANIFEST.replace(",", "\t"),
        MANIFEST.replace(",", " , ").replace("\n", " ,\n\n,,\n"),
        "sep=,\nMy tests, 2024\n\n" + MANIFEST,
        MANIFEST.replace(
            "file,label,rate,rpm,pressure", "File Name,LABEL,Fs [Hz],RPM,Pressure (MPa)"
        ),
        MANIFEST.replace("rate", "rate [kHz]").replace("51200", "51.2"),
        MANIFEST.replace("data/", ".\\DATA\\"),
        MANIFEST.replace("data/", "C:\\Users\\me\\data\\"),
        MANIFEST.replace("600", "600.0").replace(",1200,12", ",1.2e3,12.00"),
        MANIFEST.replace("c.npy,normal", "c.npy, Normal."),
        MANIFEST.replace("pressure\n", "pressure,Notes\n").replace("12\n", '12,"a, b"\n'),
        unicodedata.normalize("NFD", MANIFEST),
    ],
)
def test_a_manifest_typed_by_hand_gives_the_clean_result(read, text):
    low, high = {"rpm": "600", "pressure": "10.5"}, {"rpm": "1200", "pressure": "12"}
    assert [(r.label, r.conditions, r.rpm, r.rate) for r in read(text)] == [
        ("normal", low, 600, 51200),
        ("usé", low, 600, 51200),
        ("normal", high, 1200, 51200),
        (None, high, 1200, 51200),
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("file", "recording", "no header row has a column named 'file'"),
        ("b.npy", "e.npy", "line 3: 'data/e.npy' is not a file"),
        ("b.npy", "A.npy", "line 3: .* already on line 2"),
        ("data/b.npy", "", "line 3: no file"),
        ("10.5", "10,5", "line 2: a cell has no column name"),
        ("10.5", "#REF!", "line 2: pressure is '#REF!'"),
        ("51200", "51.200", "decimals or thousands"),
        ("51200", '"51,200"', "decimals or thousands"),
        ("600", "1.500", "decimals or thousands"),
        ("600", "fast", "rpm is 'fast'"),
        ("51200", "", "rate is unknown"),
        ("pressure", "RPM", "several columns for rpm"),
    ],
)
def test_a_faulty_manifest_names_its_cause(read, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read(MANIFEST.replace(old, new))


def test_manifest_and_options(read):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read(MANIFEST.replace("usé", "磨损"), "gbk")
    for encoding in ("cp1252", "utf-16"):
        assert read(MANIFEST, encoding)[1].label == "usé"
    with pytest.raises(InputError, match="--rate is 1000"):
        read(MANIFEST, rate=1000)
    with pytest.raises(InputError, match="--label 'wear' is none of"):
        read(MANIFEST, label="wear")
    first = read(MANIFEST, label="Pressure", rpm=50)[0]
    assert (first.label, first.conditions, first.rpm) == ("10.5", {"rpm": "600"}, 600)


def test_reading_columns_are_not_conditions(read, tmp_path):
    np.save(tmp_path / "pulses.npy", X[:50] > 0.9)
    header = "file,rate,run,unit,tach_file,tach_rate,pulses_per_rev\n"
    (one,) = read(header + "data/a.npy,100,7.0,bar,pulses.npy,50,3")
    assert (one.label, one.conditions, one.run, one.pulses_per_rev) == (None, {}, "7", 3)
    assert (one.tach.rate, one.tach.unit, one.channels[0].unit) == (50, None, "MPa")
    np.testing.assert_array_equal(one.tach.samples, X[:50] > 0.9)
    np.testing.assert_allclose(one.channels[0].samples, X / 10)


def csv_folder(folder, *headers):
    for index, header in enumerate(headers):
        values = {"p [bar]": 100 + X, "P [MPa]": 10 + X / 10, "p": X, "q": 2 * X, "v": X}
        columns = np.column_stack([values[title] for title in header.split(",")])
        np.savetxt(folder / f"{index}.csv", columns, delimiter=",", header=header, comments="")
    return read_dataset(folder, ReadOptions("{label}.csv", 10))


def test_column_order_and_pressure_units_do_not_matter(tmp_path):
    for recording in csv_folder(tmp_path, "p [bar],q", "q,P [MPa]"):
        assert [(c.name, c.unit) for c in recording.channels] == [("p", "MPa"), ("q", None)]
        np.testing.assert_allclose(recording.channels[0].samples, 10 + X / 10)


@pytest.mark.parametrize(
    ("other", "cause"), [("p [bar],v", "p, v, but 0.csv has p, q.*--signal"), ("p,q", "no unit")]
)
def test_files_must_agree_on_signals_and_units(tmp_path, other, cause):
    with pytest.raises(InputError, match=cause):
        csv_folder(tmp_path, "p [bar],q", other)


@pytest.mark.parametrize(
    ("pattern", "name", "label", "conditions"),
    [
        ("{label}_{rpm}.npy", "inner_race_0600.npy", "inner_race", {"rpm": "600"}),
        ("{label}_{load}.npy", "inner_race_0.npy", "inner_race", {"load": "0"}),
        ("{label}{rpm}.NPY", "wear1500.npy", "wear", {"rpm": "1500"}),
        ("{label}_{rpm}_{}.npy", "ok_600_2024_01.npy", "ok", {"rpm": "600"}),
        ("{P}MPa\\{Label}/*.npy", "10.0MPa/磨损 [a]/x.npy", "磨损 [a]", {"p": "10"}),
        ("{label}/{label}-{run}.npy", "ok/ok-3.npy", "ok", {}),
    ],
)
def test_patterns(tmp_path, pattern, name, label, conditions):
    save(tmp_path, name, "._a_1.npy")
    (one,) = read_dataset(tmp_path, ReadOptions(pattern, 100))
    assert (one.name, one.label, one.conditions) == (name, label, conditions)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("{label}_{rpm}.npy", r"deeper.*'\{\}/\{label\}_\{rpm\}\.npy'"),
        ("{a}/{b}/{label}.npy", "no file matches.*rig/a_b_600.npy"),
        ("{}/{label}_{oil}_{rpm}.mat", "no file matches"),
        ("{}/{label}_{}.npy", "reads this name as"),
        ("{label.npy", "in braces"),
        (None, "no manifest.csv"),
    ],
)
def test_a_wrong_pattern_is_an_error(tmp_path, pattern, cause):
    save(tmp_path, "rig/a_b_600.npy")
    with pytest.raises(InputError, match=cause):
        read_dataset(tmp_path, ReadOptions(pattern, 100))


def test_selecting_by_conditions(read):
    recordings = read(MANIFEST)
    assert parse_conditions(" RPM = 600.0,pressure=10.50") == {"rpm": "600", "pressure": "10.5"}
    assert select(recordings, {"RPM": 1200.0}) == recordings[2:]
    with pytest.raises(InputError, match=r"named speed\. Its conditions: pressure, rpm"):
        select(recordings, {"speed": "600"})
    with pytest.raises(InputError, match="The data has rpm=600, rpm=1200"):
        select(recordings, {"rpm": "900"})


@pytest.mark.parametrize("text", ["", "600", "rpm=", "rpm=1,rpm=2", "p=10,5"])
def test_malformed_conditions(text):
    with pytest.raises(InputError, match="as in rpm=500"):
        parse_conditions(text)


def test_options_survive_json_and_refuse_nonsense():
    options = ReadOptions("{label}.mat", 10.0, signal=("a", "b"))
    assert ReadOptions(**json.loads(json.dumps(asdict(options)))) == options
    with pytest.raises(InputError, match="--rate is nan"):
        ReadOptions(rate=float("nan"))


def test_a_folder_of_arrays_needs_no_heavy_import(tmp_path):
    save(tmp_path, "ok.npy")
    script = (
        "import sys, jaxpump.data as d, jaxpump.data.files.mat;"
        "d.read_dataset(sys.argv[1], d.ReadOptions('{label}.npy', 1));"
        "print({'pandas', 'scipy.signal', 'h5py'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path]).strip() == b"set()"


@pytest.mark.slow
def test_the_bearing_rigs(shared):
    hit = read_dataset(shared("data/hit_spectraquest"), ReadOptions("{label}_{rpm}.mat", 51200))
    assert (len(hit), len({r.label for r in hit}), {r.duration for r in hit}) == (21, 7, {5.12})
    with pytest.raises(InputError, match="--signal"):
        read_dataset(shared("data/cwru"), ReadOptions("{label}_{load}.mat", 12000))
    options = ReadOptions("{label}_{load}.mat", 12000, signal=("*_DE_time",))
    cwru = read_dataset(shared("data/cwru"), options)
    assert len(cwru) == 36
    assert all(1700 < r.rpm < 1800 for r in cwru)


def test_a_workbook_as_the_manifest(read, tmp_path):
    with pd.ExcelWriter(tmp_path / "manifest.xlsx") as book:
        pd.DataFrame({"About": ["Tests of March"]}).to_excel(book, sheet_name="Cover")
        pd.read_csv(io.StringIO(MANIFEST)).to_excel(book, sheet_name="Files", index=False)
    found, expected = read_dataset(tmp_path), read(MANIFEST)
    assert [(r.label, r.conditions) for r in found] == [(r.label, r.conditions) for r in expected]
    assert is_manifest(tmp_path / "manifest.xlsx")


def test_past_the_budget_samples_stay_in_their_files(read, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "KEPT_BYTES", X.nbytes)
    kept, *left = (r.channels[0].samples for r in read(MANIFEST, unit="bar"))
    assert [isinstance(each, np.ndarray) for each in (kept, *left)] == [True, False, False, False]
    np.testing.assert_array_equal(left[0][5:50], kept[5:50])
    np.save(tmp_path / "data/d.npy", X[:9])
    with pytest.raises(InputError, match=r"d\.npy changed"):
        left[2][:]


def test_pulses_per_revolution_are_not_rounded(read):
    with pytest.raises(InputError, match=r"line 2: pulses_per_rev is '2\.5'"):
        read("file,rate,pulses_per_rev\ndata/a.npy,100,2.5")


@pytest.mark.parametrize("label", ["A→B", "≥2mm", "Ω1", "Ã©"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_label_is_read_as_typed(read, label, encoding):
    assert read(MANIFEST.replace("usé", label), encoding)[1].label == label


def test_selecting_by_label(read):
    recordings = read(MANIFEST)
    assert select(recordings, {"label": "Normal", "rpm": 1200}) == recordings[2:3]
    with pytest.raises(InputError, match="label=normal, label=usé"):
        select(recordings, {"label": "worn"})


def test_gauge_and_absolute_pressures_are_not_mixed(tmp_path):
    for name, unit in enumerate(("bar", "barg", "psig")):
        np.savez(tmp_path / f"{name}.npz", p=X, unit=unit)
    assert len(read_dataset(tmp_path, ReadOptions("{}.npz", 10))) == 3
    np.savez(tmp_path / "3.npz", p=X, unit="psia")
    with pytest.raises(InputError, match=r"3\.npz .* absolute .* 1\.npz .* gauge"):
        read_dataset(tmp_path, ReadOptions("{}.npz", 10))
