from collections import Counter

import numpy as np
import pytest

from jaxpump.data import ReadOptions, read_dataset
from jaxpump.errors import InputError

BOTH = ReadOptions(signal=("ps2", "FS1"), label="valve")
PS2 = np.random.default_rng(0).uniform(0, 160, (4, 6000)).round(2)


@pytest.fixture
def rig(tmp_path):
    profile = [[3, 100, 0, 130, 1], [3, 100, 0, 130, 0], [3, 73, 2, 90, 0], [3, 100, 0, 130, 0]]
    for name, rows in {"profile": profile, "PS2": PS2, "FS1": PS2[:, :600]}.items():
        np.savetxt(tmp_path / f"{name}.txt", rows, "%g", "\t", "\r\n")
    return tmp_path


def test_the_published_widths(rig):
    cycles = read_dataset(rig, BOTH)
    assert [(c.label, c.run) for c in cycles] == [
        ("100", "run 1"),
        ("100", "run 1"),
        ("73", "run 2"),
        ("100", "run 3"),
    ]
    assert cycles[2].conditions == {"accumulator": "90", "cooler": "3"}
    pressure, flow = cycles[2].channels
    assert (pressure.rate, pressure.unit, flow.rate, flow.unit) == (100, "MPa", 10, "l/min")
    np.testing.assert_allclose(pressure.samples, PS2[2] / 10, rtol=1e-6)


@pytest.mark.parametrize(("label", "expected"), [("Leakage", "2"), (None, None)])
def test_labels(rig, label, expected):
    assert read_dataset(rig, ReadOptions(signal=("FS1",), label=label))[2].label == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (ReadOptions(), r"PS1\.txt is missing"),
        (ReadOptions(signal=("PS9",)), "no sensor is named 'PS9'"),
        (ReadOptions(label="pump"), "accumulator, cooler, leakage, valve"),
        (ReadOptions(signal=("PS2",), rate=1), "100 Hz, not 1 Hz"),
    ],
)
def test_wrong_options(rig, options, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(rig, options)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1\t2\n" * 3, "3 rows but profile.txt has 4"),
        ("1\t2\n" * 3 + "1", "damaged"),
        ("", "damaged"),
        (("1\t" * 59 + "\n") * 4, "59 columns"),
        ("1\t2\n" * 3 + "nan\t2", "line 4"),
    ],
)
def test_a_damaged_sensor_file(rig, text, cause):
    (rig / "FS1.txt").write_text(text)
    with pytest.raises(InputError, match=rf"FS1\.txt.*{cause}"):
        read_dataset(rig, BOTH)


@pytest.mark.slow
def test_the_real_rig(shared):
    cycles = read_dataset(shared("data/uci_hydraulic"), ReadOptions(label="leakage"))
    counts = Counter(cycle.conditions["accumulator"] for cycle in cycles)
    assert counts == {"130": 599, "115": 399, "100": 399, "90": 808}
    assert (len({cycle.run for cycle in cycles}), len(cycles[0].channels)) == (194, 14)


@pytest.mark.parametrize(("label", "left"), [("cooler", "accumulator"), ("accumulator", "cooler")])
def test_the_label_is_no_condition(rig, label, left):
    plain, labelled = (read_dataset(rig, ReadOptions(signal="FS1", label=x)) for x in (None, label))
    assert labelled[0].label == plain[0].conditions[label]
    assert list(labelled[0].conditions) == [left]
