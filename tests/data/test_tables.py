"""Tables whose rows, times or headers are laid out as historians and recorders lay them out."""

from datetime import time
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from jaxpump.data import ReadOptions, read_recording
from jaxpump.errors import InputError

BAR = np.round(120 + 5 * np.sin(np.arange(60)), 3)
FLOW = np.round(40 + np.cos(np.arange(60)), 3)
SECONDS = pd.date_range("2025-03-04 23:59:30", periods=60, freq="s")


@pytest.fixture
def read(tmp_path):
    def run(content, name="a.csv", **options):
        path = tmp_path / name
        if isinstance(content, str):
            path.write_text(content, "utf-8")
        elif name.endswith(".parquet"):
            pd.DataFrame(content).to_parquet(path)
        else:
            pd.DataFrame(content).to_csv(path, index=False)
        return read_recording(path, ReadOptions(**options))

    return run


def found(recording):
    return {
        c.name: (c.rate, c.unit, np.round(c.samples[:], 6).tolist()) for c in recording.channels
    }


def mpa(rate):
    return pytest.approx(rate), "MPa", np.round(BAR / 10, 6).tolist()


def long_table(column="Tag", tags=("PT1", "FT2"), delay="0s"):
    first = pd.DataFrame({column: tags[0], "Time": SECONDS, "Value": BAR})
    second = pd.DataFrame({column: tags[1], "Time": SECONDS + pd.Timedelta(delay), "Value": FLOW})
    return pd.concat([first, second]).sort_values("Time", kind="stable")


LONG = {
    "in turns": long_table(),
    "newest first": long_table()[::-1],
    "one tag after another": long_table().sort_values(["Tag", "Time"]),
    "any name for the column": long_table("Messstelle"),
    "any name, one after another": long_table("Messstelle").sort_values(["Messstelle", "Time"]),
    "staggered": long_table("Messstelle", delay="500ms"),
    "with a quality and row numbers": long_table().assign(Quality=192, n=range(120)),
    "the time last": long_table()[["Value", "Tag", "Time"]],
}


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
@pytest.mark.parametrize("layout", LONG)
def test_a_row_for_each_tag(read, layout, name):
    expected = {"ft2": (1, None, list(FLOW)), "pt1": (1, None, list(BAR))}
    assert found(read(LONG[layout], name)) == expected


def test_tags_have_their_own_units_rates_and_faults(read):
    table = long_table().astype({"Value": object}).reset_index()
    table["Unit"] = np.where(table.Tag == "PT1", "bar", "l/min")
    table = table[(table.Tag == "PT1") | (table.pop("index") % 2 == 0)]
    assert found(read(table)) == {"ft2": (0.5, "l/min", list(FLOW[::2])), "pt1": mpa(1)}
    table.loc[1, "Value"] = "Bad"
    with pytest.raises(InputError, match="line 3 has 'Bad'"):
        read(table)
    assert found(read(table, signal="PT1")) == {"PT1": mpa(1)}


def test_tags_without_times_and_tags_of_two_machines(read):
    assert list(found(read(long_table().drop(columns="Time"), rate=5))) == ["ft2", "pt1"]
    both = pd.concat([long_table().assign(pump=name) for name in "AB"]).sort_values("Time")
    assert list(found(read(both))) == ["ft2.a", "ft2.b", "pt1.a", "pt1.b"]


def test_numbers_are_tags_only_under_such_a_name(read):
    assert found(read(long_table("sensor_id", (7, 9))))["sensor_id 9"] == (1, None, list(FLOW))
    with pytest.raises(InputError, match=r"every value of 'node'.*call it 'tag'"):
        read(long_table("node", (7, 9)))


@pytest.mark.parametrize("tags", [("10lac01", "10lac02"), ("10-lac-10-0101", "10-lac-10-0102")])
def test_tags_that_start_like_numbers_or_times(read, tags):
    assert tuple(found(read(long_table(tags=tags)))) == tags


def test_a_square_wave_called_signal_is_no_tag(read):
    assert found(read({"Time": SECONDS, "signal": [1, -1] * 30}))["signal"][2] == [1, -1] * 30


def test_a_unit_that_is_a_machine(read):
    assert found(read("Unit\tP-101\tP-101\nt\tp [bar]\tq\n" + rows(range(60))))["p"] == mpa(1)


@pytest.mark.parametrize("column", ["name", "state"])
def test_a_remark_that_changes_is_no_tag(read, column):
    recording = read({"Time": SECONDS, "p [bar]": BAR, column: ["idle"] * 30 + ["load"] * 30})
    assert (found(recording), recording.left_out) == ({"signal": mpa(1)}, {column: "text"})


def test_a_column_of_units(read):
    assert found(read({"Time": SECONDS, "p": BAR, "unit": "bar"})) == {"signal": mpa(1)}
    with pytest.raises(InputError, match="bar, psi"):
        read({"Time": SECONDS, "p": BAR, "unit": ["bar"] * 30 + ["psi"] * 30})


SPELLINGS = [
    "%d.%m.%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d/%m/%y %H:%M:%S",
    "%d-%b-%y %H:%M:%S.%f",
    "%a %b %d %H:%M:%S CET %Y",
    "%Y-%m-%dT%H:%M:%S+01:00",
    "%Y%m%d_%H%M%S",
    "%Y年%m月%d日 %H:%M:%S",
    "%H:%M:%S %d.%m.%Y",
    "%m/%d %H:%M:%S",
]


@pytest.mark.parametrize("spelling", [*SPELLINGS, "%H:%M:%S", "%I:%M:%S %p", "%M:%S.0"])
def test_times_across_midnight(read, spelling):
    assert found(read({"Time": SECONDS.strftime(spelling), "p [bar]": BAR})) == {"signal": mpa(1)}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_missing_day_shows_in_any_spelling(read, spelling):
    times = SECONDS.where(np.arange(60) < 40, SECONDS + pd.Timedelta("1D"))
    with pytest.raises(InputError, match="after sample 40"):
        read({"Time": times.strftime(spelling), "p": BAR})


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_date_in_its_own_column(read, name):
    table = {"Date": SECONDS.date, "Time": SECONDS.time, "p [bar]": BAR}
    assert found(read(table, name)) == {"signal": mpa(1)}
    table["Date"][40:] += pd.Timedelta("1D")
    with pytest.raises(InputError, match="evenly spaced"):
        read(table, name)


def test_a_change_of_offset_is_no_gap(read):
    times = pd.date_range("2025-03-30 01:30", periods=60, freq="min", tz="Europe/Berlin")
    assert found(read({"Time": times, "p [bar]": BAR})) == {"signal": mpa(1 / 60)}


@pytest.mark.parametrize("start", ["0s", "23:59:30"])
def test_elapsed_times(read, start):
    elapsed = pd.timedelta_range(start, periods=60, freq="s")
    assert read({"Time": elapsed, "p": BAR}).rate == 1
    hours = [
        f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}" for s in elapsed.total_seconds().astype(int)
    ]
    assert read({"Time": hours, "p": BAR}).rate == 1


TENTHS = pd.date_range("2025-03-04 10:59:57.3", periods=60, freq="100ms")
MILLIS = TENTHS.microsecond // 1000


@pytest.mark.parametrize(
    "times",
    [
        {"Time": [f"{t:%H:%M:%S}:{ms:03}" for t, ms in zip(TENTHS, MILLIS, strict=True)]},
        {"No.": range(60), "Date&Time": TENTHS.floor("s"), "ms": MILLIS},
        {"Hour": TENTHS.hour, "Minute": TENTHS.minute, "Second": TENTHS.second, "msec": MILLIS},
        {"Stamp": TENTHS.floor("s"), "Time [ms]": MILLIS},
        {"Time": TENTHS.floor("s"), "millis": range(5000, 11000, 100)},
        {"Time": TENTHS, "Pulse width [ms]": 2 + np.arange(60) / 100},
    ],
)
def test_fractions_of_a_second(read, times):
    assert found(read(times | {"p [bar]": BAR})) == {"signal": mpa(10)}


def test_times_without_seconds(read):
    minutes = pd.date_range("2025-03-04 10:30", periods=60, freq="min")
    table = {"Time": minutes.strftime("%Y-%m-%d %H:%M"), "p": BAR}
    assert read(table).rate == pytest.approx(1 / 60)
    with pytest.raises(InputError, match="not the 1 Hz given"):
        read(table, rate=1)
    table["Time"] = minutes.strftime("%H:%M")
    with pytest.raises(InputError, match="hours and minutes, or minutes and seconds"):
        read(table)
    assert read(table, time="Time:min").rate == pytest.approx(1 / 60)


def test_a_time_that_cannot_be_read_is_not_passed_over(read):
    table = {"Zeit": SECONDS.strftime("%d-Mär-%Y %H:%M:%S"), "p": BAR}
    with pytest.raises(InputError, match=r"line 2 has '04-Mär.*--time none"):
        read(table, rate=5)
    assert read(table, rate=5, time="none").duration == 12


def test_fractions_of_a_day_are_asked_about(read):
    table = {"Time": 10 / 24 + np.arange(60) / 86400, "p": BAR}
    with pytest.raises(InputError, match='--time "Time:days"'):
        read(table)
    assert read(table, time="Time:days").rate == read(table, rate=1).rate == 1


@pytest.mark.parametrize("options", [{}, {"time": "none", "rate": 1}])
def test_the_newest_row_first(read, options):
    table = {"Sample": range(60), "Time": SECONDS[::-1], "p [bar]": BAR[::-1]}
    assert found(read(table, **options)) == {"signal": mpa(1)}


def rows(times):
    return "".join(f"{t}\t{p}\t{q}\n" for t, p, q in zip(times, BAR, FLOW, strict=True))


RECORDER = "Model\tR\nCh\t01\t02\nTag\tp\tq\nUnit\tbar\tl/min\nType\tMeas\tMeas\nKind\tA\tB\nData\n"
AMPLIFIER = "Export 4\n\nTime 1\tp\tq\ns\tbar\tl/min\n" + "Filter off\tFilter off\tFilter off\n" * 5


@pytest.mark.parametrize("text", [RECORDER + rows(SECONDS), AMPLIFIER + rows(range(60))])
def test_names_and_units_high_in_a_header(read, text):
    recording = read(text)
    assert found(recording) == {"p": mpa(1), "q": (1, "l/min", list(FLOW))}
    assert recording.left_out["line 1"] == "heading"
    assert found(read(text, signal="2")) == {"2": mpa(1)}


def test_a_mark_that_the_header_declares(read):
    text = "PlusOver\t99999\nMissing samples\t0\nt\tp\tq\n" + rows(range(60))
    assert read(text).duration == 60
    with pytest.raises(InputError, match="line 9 has '99999' for 'p', which marks an overload"):
        read(text.replace(str(BAR[5]), "99999"))


def test_a_sensor_that_long_gives_only_words_is_not_dropped(read):
    with pytest.raises(InputError, match="line 2 has 'Wait' for 'q'"):
        read({"p": np.tile(BAR, 11), "q": ["Wait"] * 600 + list(FLOW)}, rate=1)


def test_an_index_is_no_unit(read):
    table = {"p[0]": BAR, "p(1)": BAR, "p[2] [kPa]": BAR * 100, "p[3] [mPa]": BAR * 1e8}
    names = ("p(1)", "p[0]", "p[2]", "p[3]")
    assert found(read(table, rate=1, unit="bar")) == dict.fromkeys(names, mpa(1))


def test_a_rate_in_millihertz(read):
    assert read("Sample rate: 500 mHz\np\n" + "\n".join(map(str, BAR))).rate == 0.5


def test_signals_in_one_text(read):
    assert list(found(read({"a": BAR, "b": BAR, "c": BAR}, rate=1, signal="c, a"))) == ["c", "a"]


def test_parquet_types(read):
    table = {
        "at": [time(10, 0, 0, 1000 * i) for i in range(60)],
        "p_bar": [Decimal(str(p)) for p in BAR],
        "oil": [q if i % 10 == 0 else None for i, q in enumerate(FLOW)],
        "tach": np.arange(60) % 20 == 0,
        "spectrum": [[1.0, 2.0]] * 60,
    }
    recording = read(table, "a.parquet")
    assert found(recording) == {"oil": (100, None, list(FLOW[::10])), "p": mpa(1000)}
    np.testing.assert_array_equal(recording.tach.samples, table["tach"])
    assert list(recording.left_out) == ["spectrum"]


def test_times_as_text_in_parquet(read):
    with pytest.raises(InputError, match="1 Hz, not the 5 Hz"):
        read({"stamp": SECONDS.astype(str), "p": BAR}, "a.parquet", rate=5)


def test_sheets_beside_the_data(tmp_path):
    def workbook(**sheets):
        with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
            for name, table in {"Data": {"p [bar]": BAR}, **sheets}.items():
                pd.DataFrame(table).to_excel(book, sheet_name=name, index=False)
        return tmp_path / "a.xlsx"

    device = {"property": ["version", "model", "Sample rate", "range"], "value": [1, "X", 50, 7.5]}
    recording = read_recording(workbook(Device=device))
    assert (found(recording), list(recording.left_out)) == ({"signal": mpa(50)}, ["sheet Device"])
    path = workbook(Old={"q": [1.5, "x", 0.5, 3.5]})
    with pytest.raises(InputError, match=r"sheet 'Old': line 3 .*--signal"):
        read_recording(path, ReadOptions(rate=1))
    assert read_recording(path, ReadOptions(rate=1, signal="Data")).duration == 60


def test_tables_that_span_many_chunks(read, monkeypatch):
    for module in ("samples", "timing", "files.text", "files.table"):
        monkeypatch.setattr(f"jaxpump.data.{module}.BLOCK", 16)
    monkeypatch.setattr("jaxpump.data.samples.IN_MEMORY", 20)
    table = long_table()[::-1]
    table["Time"] = table["Time"].dt.strftime("%m/%d/%Y %H:%M:%S")
    assert found(read(table)) == {"ft2": (1, None, list(FLOW)), "pt1": (1, None, list(BAR))}
    assert found(read({"Time": SECONDS.time, "p [bar]": BAR})) == {"signal": mpa(1)}
