import numpy as np
import pytest

from jaxpump.data import ReadOptions
from jaxpump.data.inspection import inspect
from jaxpump.errors import InputError
from jaxpump.signals.recording import Channel, Recording

NOISE = np.random.default_rng(0).normal(size=(5, 4000))


def data_set(last=NOISE[3], rate=1000, label="worn", **facts):
    def one(name, signal, label, rpm, rate=1000, **facts):
        facts |= {"label": label, "conditions": {"rpm": str(rpm)}, "rpm": rpm}
        return Recording.from_array(signal, rate, name=name, **facts)

    return [
        one("a", NOISE[0], "ok", 1200),
        one("b", NOISE[1], "worn", 1200),
        one("c", NOISE[2], "ok", 900),
        one("d", last, label, 900, rate, **facts),
    ]


def test_the_table():
    result = inspect(data_set(label="ok", tach=Channel("n", np.full(4, 885.0), 1, "rpm")))
    assert result.table.reset_index().to_numpy().tolist() == [
        ["900", "ok", 2, 8.0, "1000", "885 to 900"],
        ["1200", "ok", 1, 4.0, "1000", "1200"],
        ["1200", "worn", 1, 4.0, "1000", "1200"],
    ]
    assert result.findings == (("missing class", "'worn' has no recording at rpm=900."),)


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({"last": NOISE[3].clip(max=2.5)}, "clipping"),
        ({"last": NOISE[3].clip(min=-2.5)}, "clipping"),
        ({"last": np.full(4000, 3.0)}, "dead channel"),
        ({"last": np.r_[NOISE[3], np.zeros(300_000)]}, "dead channel"),
        ({"last": np.r_[NOISE[3], np.nan]}, "not finite"),
        ({"last": NOISE[0]}, "duplicate"),
        ({"rate": 2000}, "mixed rates"),
    ],
)
def test_each_fault_is_found_alone(changes, kind):
    (finding,) = inspect(data_set(**changes)).findings
    assert finding.kind == kind
    assert finding.message.endswith(" d.")


@pytest.mark.parametrize(
    "changes",
    [
        {"last": np.round(100 * np.sin(0.0123 * np.arange(40000)))},
        {"last": np.round(NOISE[3])},
        {"last": NOISE[3].clip(min=0)},
        {"tach": Channel("rpm", np.full(4000, 900.0), 1000, "rpm")},
    ],
)
def test_no_false_alarm(changes):
    assert inspect(data_set(**changes)).findings == ()


@pytest.mark.parametrize(
    ("period", "speed", "cause"),
    [(64, "938", None), (32, "900", "--pulses-per-rev"), (1, "900", "no regular pulses")],
)
def test_the_tachometer_gives_the_speed_or_a_finding(period, speed, cause):
    result = inspect(data_set(tach=Channel("key", 5.0 * (np.arange(4000) % period < 4), 1000)))
    assert result.table.loc[("900", "worn"), "speed"] == speed
    found = [(kind, cause in message) for kind, message in result.findings]
    assert found == ([("shaft speed", True)] if cause else [])


def test_files_that_fail_are_findings_unless_all_do(tmp_path):
    np.save(tmp_path / "leak_600.npy", NOISE[0])
    np.save(tmp_path / "worn-600.npy", NOISE[1])
    (tmp_path / "worn_900.npy").write_text("")
    findings = dict(inspect(tmp_path, ReadOptions("{label}_{rpm}.npy", 1000)).findings)
    assert list(findings) == ["unmatched", "unreadable", "missing class"]
    assert "worn-600.npy" in findings["unmatched"]
    assert "worn_900.npy: the file is empty" in findings["unreadable"]
    with pytest.raises(InputError, match="rate is unknown"):
        inspect(tmp_path, ReadOptions("{label}_{rpm}.npy"))


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("hit_spectraquest", ReadOptions("{label}_{rpm}.mat", 51200), []),
        ("cwru", ReadOptions("{label}_{load}.mat", 12000, signal=("*_DE_time",)), []),
        ("uci_hydraulic", ReadOptions(label="valve"), ["'PS4' is constant in 1238"]),
    ],
)
@pytest.mark.slow
def test_the_real_rigs(shared, name, options, expected):
    findings = inspect(shared(f"data/{name}"), options).findings
    assert [finding.message.split(" of ")[0] for finding in findings] == expected


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_channel_that_copies_the_label(noise):
    recordings = [
        Recording.from_array(np.c_[x, 7 * (i % 2) + noise * x], 1000, label="ab"[i % 2])
        for i, x in enumerate(NOISE[:4])
    ]
    found = [message for kind, message in inspect(recordings).findings if kind == "label copy"]
    assert [message[:3] for message in found] == ["'2'"]


def test_a_channel_that_steps_like_a_label():
    (finding,) = inspect(data_set(last=np.arange(4000.0) // 2000)).findings
    assert finding.kind == "label copy"


def test_measured_speeds_are_checked_by_their_range():
    recordings = [
        Recording.from_array(x, 1000, label="ab"[i % 2], conditions={"rpm": rpm})
        for i, (x, rpm) in enumerate(zip(NOISE, ("897", "903", "1198", "1204"), strict=False))
    ]
    result = inspect(recordings)
    assert (result.findings, result.table.index[0]) == ((), ("897..903", "a"))


def test_one_class_is_a_finding_unless_it_is_the_healthy_one_or_was_asked_for():
    healthy, worn = data_set()[::2], data_set()[1::2]
    assert inspect(healthy).findings == ()
    assert [finding.kind for finding in inspect(worn).findings] == ["missing class"]
    chosen = inspect(data_set(), where="label=worn")
    assert (chosen.findings, list(chosen.table.index)) == ((), [("900", "worn"), ("1200", "worn")])
