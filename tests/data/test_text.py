import sys

import numpy as np
import pytest

from jaxpump.data import ReadOptions, read_recording, read_table, to_base
from jaxpump.errors import InputError

BAR = np.round(120 + 5 * np.sin(np.arange(60)), 3)
ROWS = "".join(f"{i / 1000:.3f},{p:.3f}\n" for i, p in enumerate(BAR))
CLEAN = "time [s],p [bar]\n" + ROWS
SPACED = ROWS.replace(",", "   ")


@pytest.fixture
def read(tmp_path):
    def run(text, encoding="utf-8", **options):
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        return read_recording(tmp_path / "a.csv", ReadOptions(**options))

    return run


def table(header, *columns):
    return header + "\n" + "".join(",".join(map(str, r)) + "\n" for r in zip(*columns, strict=True))


def quoted(text):
    return "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())


SAME = {
    "wide brackets": "时间\uff08s\uff09,压力\uff08bar\uff09\n" + ROWS,
    "millis": table("millis,p [bar]", range(700, 760), BAR),
    "oscilloscope": table(
        "X,p,Start,Increment,\nSequence,bar,-5e-2,1e-3", range(60), BAR, [""] * 60
    ),
    "step in the title": table("Sample Interval,1.000e-03\np [bar]", BAR),
    "tagged header": ";Title, logger\n;SampleRate, 1000,Hz\n;Headers, time,p [bar]\n" + ROWS,
    "date last": "Time\tp (bar)\n"
    + "".join(f"09:10:00.{i:03} 3-2-2025\t{p}\t\n" for i, p in enumerate(BAR)),
    "labels": table(
        "time,p [bar],anomaly,is_faulty", np.arange(60) / 1000, BAR, [0] * 60, [1] * 60
    ),
    "clean": CLEAN,
    "crlf and bom": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal comma": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces and decimal comma": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal comma": quoted(CLEAN).replace(".", ","),
    "title": "Pump 7, test of 2024-03-01\n\n" + CLEAN,
    "facts": "Operator,Ann\nSamples,60\nStarted,12:00:01\n" + CLEAN,
    "units row": "Log\ntime,p\ns,bar\n" + ROWS,
    "bracketed units row": "Time,Channel A\n(s),(BAR)\n\n" + ROWS,
    "units as suffixes": "time_s,p_bar\n" + ROWS,
    "units after slashes": "t/s,p/bar\n" + ROWS,
    "other language": "Czas,Ciśnienie [bar]\n" + ROWS,
    "empty rows": CLEAN.replace("0.010", "\n  \n,\n0.010") + ",\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "padding": CLEAN.replace(",", " , "),
    "footer": CLEAN + "End of data\n",
    "comment header": "# probe 0\n# time [s]   p [bar]\n" + SPACED,
    "wide gaps": "Time (s)    Outlet pressure (bar)\n" + SPACED,
    "rate in the title": table("# Sample rate: 1 kHz\np [bar]", BAR),
    "rate as a fact": table("Sampling frequency [Hz];1000\np [bar]", BAR),
    "three header rows": table(
        "TIMESTAMP,RECORD,P\nTS,RN,bar\n,,Smp",
        [f"0:00:00.{i:03}" for i in range(60)],
        range(60),
        BAR,
    ),
    "padded tabs": "# time [s] p [bar]\n" + ROWS.replace(",", "  \t"),
    "text column": "time,p [bar],note\n" + ROWS.replace("\n", ",ok\n"),
    "reversed": table("p [bar],time", BAR, np.arange(60) / 1000),
    "row numbers": table(",time,p [bar]", range(60), np.arange(60) / 1000, BAR),
    "milliseconds": table("Sample,Time (ms),p [bar]", range(1, 61), range(500, 560), BAR),
    "kilopascals": table("time,p [kPa]", np.arange(60) / 1000, BAR * 100),
    "epoch": table("timestamp,p [bar]", [f"{1.7e9 + i / 1000:.3f}" for i in range(60)], BAR),
    "midnight": table(
        "timestamp,p [bar]",
        np.datetime64("2024-02-29T23:59:59.970") + np.arange(60).astype("m8[ms]"),
        BAR,
    ),
    "labview": "LabVIEW Measurement\t\nChannels\t1\t\nDate\t2024/01/02\t\nDelta_X\t0.001\t\n"
    "***End_of_Header***\t\t\nX_Value\tp [bar]\tComment\n" + ROWS.replace(",", "\t"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_clean_result(read, name):
    (channel,) = read(SAME[name]).channels
    assert (channel.rate, channel.unit) == (1000, "MPa")
    np.testing.assert_allclose(channel.samples, BAR / 10)


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        SPACED,
        "Logger v1.2\n" + ROWS,
        "\n".join(map(str, BAR)),
        "p\n" + "\n".join(map(str, BAR)).replace(".", ","),
        "Druck, bar\n" + "\n".join(map(str, BAR)).replace(".", ","),
        table(",0", range(60), BAR),
        table("0", BAR),
        "My first pump test\n" + SPACED,
    ],
)
def test_bare_tables(read, text):
    (channel,) = read(text, rate=1000, unit="bar").channels
    np.testing.assert_allclose(channel.samples, BAR / 10)


def test_spreadsheet_dates_are_not_taken_for_seconds(read):
    days = 45352.5 + np.arange(60) / 86400
    with pytest.raises(InputError, match="seconds or a date in days"):
        read(table("time,p", days, BAR))
    assert read(table("time [days],p", days, BAR)).rate == 1
    assert read(table("time,p", 45352 + np.arange(60) / 1000, BAR), rate=1000).rate == 1000


def test_a_time_in_an_unknown_unit_is_no_signal(read):
    (channel,) = read(table("time [ticks],p", range(0, 600, 10), BAR), rate=1e5).channels
    np.testing.assert_allclose(channel.samples, BAR)


def test_a_legacy_encoding_leaves_the_numbers_alone(read):
    recording = read("Prüfstand\n" + CLEAN, "cp1252")
    np.testing.assert_allclose(recording.channels[0].samples, BAR / 10)


@pytest.mark.parametrize("cell", ["NaN", "inf", "n/a", "#DIV/0!", "", "12 bar", "1e999"])
@pytest.mark.parametrize("line", [2, 30, 61])
@pytest.mark.parametrize("column", [0, 1])
def test_a_bad_cell_is_named_by_its_line(read, cell, line, column):
    rows = [row.split(",") for row in CLEAN.splitlines()]
    rows[line - 1][column] = cell
    with pytest.raises(InputError, match=rf"a\.csv: line {line} "):
        read("\n".join(map(",".join, rows)))


def test_line_numbers_count_titles_and_empty_rows(read):
    with pytest.raises(InputError, match="line 705 has 'nan'"):
        read("Title\n\np\n" + "1.5\n" * 700 + "\nnan\n2.5\n", rate=1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("time,p\n", "no rows of numbers"),
        ("12,5\n13,75\n11,25\n", "decimal comma or two columns"),
        ("a\tb\n1,200\t3\n1,350\t4\n", "decimals or thousands"),
        ("time,p\n" + ROWS.replace(".", ","), "line 2 has more cells"),
        ("a,b\n" + "1.5,2.5\n" * 600 + "1,2,3\n", "line 602 has more cells"),
        ("a;b\n" + "0,5;1.200,5\n" * 9, "line 2 has '1.200,5'"),
        ("a,b\n" + "0.5,(3.1)\n" * 9, r"line 2 has '\(3.1\)'"),
        ("a;b\n1.200;3\n1.350;4\n", "decimals or thousands"),
        ("time,p\n12:00:00,n/a\n" + "".join(f"12:00:0{i},1.5\n" for i in (1, 2, 3)), "line 2 has"),
        ("p,p\n" + "1.5,2.5\n" * 9, "same name"),
        ("1.5,2.5\n" * 9, "several signals: 1, 2"),
        (",".join(["1.5"] * 300), "over 256 columns"),
        (CLEAN + CLEAN, "line 62 has"),
    ],
)
def test_what_cannot_be_read_names_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, rate=1000)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(read, encoding):
    (channel,) = read(table("time [µs],a [m/s²]", range(0, 600, 10), BAR), encoding).channels
    assert (channel.rate, channel.unit) == (1e5, "m/s²")


def test_a_fault_in_an_unused_column_does_not_matter(read):
    text = table("a,b", BAR, ["nan", *BAR[1:]])
    np.testing.assert_allclose(read(text, rate=5, signal=("A",)).channels[0].samples, BAR)


@pytest.mark.parametrize("digits", [4, 5, 6, 9])
def test_rounded_times_give_the_true_rate(read, digits):
    times = [f"{i / 51200:.{digits}f}" for i in range(20000)]
    assert read(table("time,p", times, np.resize(BAR, 20000))).rate == 51200


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (np.r_[0:30, 31:61], r"from 0\.029 s to 0\.031 s"),
        (np.r_[0:30, 0:30], r"from 0\.029 s to 0 s"),
        (np.r_[0:30, 29:59], r"from 0\.029 s to 0\.029 s"),
        (np.r_[0:30, 30:90:2], "one rate"),
        (np.zeros(60), "one rate"),
    ],
)
def test_uneven_times_are_refused(read, times, cause):
    with pytest.raises(InputError, match=cause):
        read(table("time,p", times / 1000, BAR))


def test_a_given_rate_must_agree_with_the_file(read):
    assert read(CLEAN, rate=1000).rate == 1000
    with pytest.raises(InputError, match="1000 Hz, not the 2000 Hz"):
        read(CLEAN, rate=2000)
    with pytest.raises(InputError, match="rate is unknown"):
        read(table("p", BAR))


def test_sensors_are_told_from_times_counters_and_labels(read):
    text = table("index,time,T [°C],p_s,label", range(60), np.arange(60) / 10, BAR, BAR, [2] * 60)
    assert [(c.name, c.unit) for c in read(text).channels] == [("p_s", None), ("t", "°C")]


@pytest.mark.parametrize(
    ("title", "value"),
    [("rpm", 1500), ("Speed", 1500), ("speed [Hz]", 25), ("tacho", 1500), ("n [1/min]", 1500),
     ("shaft_speed (rad/s)", 50 * np.pi)],
)  # fmt: skip
def test_a_speed_column_becomes_the_tach_in_rpm(read, title, value):
    recording = read(table(f"p,{title}", BAR, [value] * 60), rate=1000)
    assert (len(recording.channels), recording.tach.unit, recording.tach.rate) == (1, "rpm", 1000)
    np.testing.assert_allclose(recording.tach.samples, 1500)


def test_a_speed_of_unclear_unit_is_refused(read):
    with pytest.raises(InputError, match="may not be in rpm"):
        read(table("p,speed", BAR, [25.0] * 60), rate=1000)


def test_pulses_are_preferred_and_tach_overrides(read):
    pulses = [5.0 * (i % 20 == 0) for i in range(60)]
    text = table("p,rpm,Tach [V],key", BAR, [3000] * 60, pulses, pulses[::-1])
    plain = read(text, rate=1000, signal=("*",))
    assert ([c.name for c in plain.channels], plain.tach.unit) == (["key", "p"], "V")
    np.testing.assert_array_equal(plain.tach.samples, pulses)
    named = read(text, rate=1000, tach="k*", pulses_per_rev=2)
    assert (len(named.channels), named.tach.name, named.pulses_per_rev) == (1, "key", 2)


@pytest.mark.parametrize("blank", ["", "NaN"])
def test_sparse_columns_keep_their_own_rates(read, blank):
    count = 3000
    speed = [1500 + i if i % 1000 == 700 else blank for i in range(count)]
    flow = [i + 0.5 if i % 10 == 0 else blank for i in range(count)]
    times = np.arange(count) / 1000
    recording = read(table("time,p,q,rpm", times, np.resize(BAR, count), flow, speed))
    assert [(c.rate, len(c.samples)) for c in recording.channels] == [(1000, 3000), (100, 300)]
    assert recording.tach.rate == pytest.approx(1)
    np.testing.assert_allclose(recording.tach.samples[:3], [2200, 2500, 3500])


def test_a_shorter_speed_column_has_its_own_time(read):
    pad, header = [""] * 54, "time,p,time,rpm"
    times, speed = np.arange(60) / 1000, [*range(900, 906), *pad]
    tach = read(table(header, times, BAR, [*np.arange(6) / 100, *pad], speed)).tach
    assert (tach.rate, list(tach.samples)) == (100, speed[:6])
    with pytest.raises(InputError, match=r"covers 0 to 0\.006 s"):
        read(table(header, times, BAR, [*np.arange(6) / 1000, *pad], speed))


def test_an_unevenly_logged_speed_is_put_on_a_grid(read):
    at, pad = np.array([0, 4, 9, 12, 40, 59]) / 1000, [""] * 54
    text = table("t,p,t2,rpm", np.arange(60) / 1000, BAR, [*at, *pad], [*(900 + 1e3 * at), *pad])
    tach = read(text).tach
    np.testing.assert_allclose(tach.samples[:6], 900 + 1e3 * np.arange(6) / tach.rate)


def test_a_table_may_be_unevenly_spaced(tmp_path):
    path = tmp_path / "probe.out"
    path.write_text('"report"\n("angle [rad]" "p [Pa]")\n0 1e6\n0.5 2e6\n\n3 4e6\n')
    angle, pressure = read_table(path)
    assert (angle.name, list(angle.values), to_base(angle.unit)[1]) == ("angle", [0, 0.5, 3], "deg")
    np.testing.assert_allclose(pressure.values * to_base(pressure.unit)[0], [1, 2, 4])
    path.write_text("angle,p\n0,1.5\n1,\n2,2.5\n3,3.5\n")
    with pytest.raises(InputError, match="line 3 has no value for 'p'"):
        read_table(path)


@pytest.mark.parametrize("blank", ["", "nan"])
def test_a_sensor_that_starts_late_is_not_a_slow_one(read, blank):
    with pytest.raises(InputError, match="line 2 has no value for 'p'"):
        read(table("time,p", np.arange(60) / 1000, [*[blank] * 40, *BAR[40:]]))


@pytest.mark.parametrize("name", ["oil_temp", "T", "t_oil", "h"])
def test_a_warming_sensor_is_no_clock(read, name):
    text = table(f"{name},p", 40 + np.arange(60) / 500, BAR)
    assert len(read(text, rate=500).channels) == 2
    with pytest.raises(InputError, match=r"rate is unknown.*--time"):
        read(text)


def test_a_bare_count_is_asked_for_its_unit(read):
    text = table("time,p", range(700, 820, 2), BAR)
    with pytest.raises(InputError, match='--time "time:ms"'):
        read(text)
    for options in ({"time": "time [ms]"}, {"time": "TIME:ms"}, {"rate": 500}):
        assert read(text, **options).rate == 500
    assert read(text, time="time [s]").rate == 0.5


def test_options_overrule_what_a_file_claims(read):
    text = table("Sample rate: 2 kHz\nclock [s],p [bar],speed", np.arange(60) / 1000, BAR, BAR / 9)
    with pytest.raises(InputError, match="states 2000 Hz, but its times give 1000"):
        read(text, tach="none")
    assert read(text, tach="none", time="clock").rate == 1000
    assert read(text, tach="none", time="clock:ms").rate == 1e6
    recording = read(text, time="none", rate=7, signal=("p", "speed"), unit="p=psi")
    assert (recording.rate, recording.tach, recording.channels[1].unit) == (7, None, None)
    np.testing.assert_allclose(recording.channels[0].samples, BAR / 145.03774)


@pytest.mark.parametrize(
    ("header", "row", "gap"),
    [("p", "1.5", '""'), ("p", "1.5", "\n\n"), ("p,q", "1.5,2", ",\n,\n,")],
)
def test_missing_samples_are_not_spliced(read, header, row, gap):
    rows = f"{row}\n" * 20
    with pytest.raises(InputError, match="line 22 "):
        read(f"{header}\n{rows}{gap}\n{rows}", rate=1000)


@pytest.mark.parametrize("cell", ["9.9e37", "-9.9E+37", "+9.91000000E+37"])
def test_an_overload_is_named_by_its_line(read, cell):
    with pytest.raises(InputError, match=r"line 32 has .* overload"):
        read(table("p", [*BAR[:30], cell, *BAR[30:]]), rate=1)


def test_a_header_longer_than_its_rows(read):
    with pytest.raises(InputError, match="differ in length"):
        read(table("Channels,a,b", BAR, BAR), rate=1)


def test_a_slow_log_keeps_its_rows_over_short_gaps(read):
    seconds = np.r_[0:20, 21:40, 100:121]
    (channel,) = read(table("time,p", seconds, BAR)).channels
    assert (channel.rate, list(channel.samples)) == (1, list(BAR))
    for times in (np.r_[0:30, 900:930], np.r_[0:35, 35:85:2], np.r_[0:30, 20:50]):
        with pytest.raises(InputError, match="evenly spaced"):
            read(table("time,p", times, BAR))


@pytest.mark.slow
def test_the_logs_of_skab(shared):
    for path in shared("data/skab").glob("valve2/*.csv"):
        recording, rows = read_recording(path), len(path.read_text().splitlines()) - 1
        assert (len(recording.channels), recording.rate, recording.duration) == (8, 1, rows)


def test_labels_are_inputs_only_by_their_exact_name(read):
    steps = np.arange(60) // 30
    text = table("p,target_pressure,Target,fault code,label", BAR, BAR, steps, 3 * steps, steps)
    for signal in ((), ("*",)):
        names = [c.name for c in read(text, rate=1, signal=signal).channels]
        assert names == ["p", "target_pressure"]
    assert list(read(text, rate=1, signal="target").channels[0].samples) == list(steps)


@pytest.mark.parametrize(
    ("unit", "mpa"),
    [
        ("Pascals", 1e-6),
        ("MPaG", 1),
        ("kgf/cm2", 0.0980665),
        ("kg/cm² G", 0.0980665),
        ("bar(a)", 0.1),
    ],
)
def test_spellings_of_pressure(read, unit, mpa):
    np.testing.assert_allclose(
        read(table(f"p [{unit}]", BAR), rate=1).channels[0].samples, BAR * mpa
    )


def test_text_with_any_extension(tmp_path):
    (path := tmp_path / "2004.03.01.09.15.20").write_text(CLEAN)
    assert read_recording(path).rate == 1000


def lvm(timed, second="", mark="\t"):
    """Two segments of 30 rows. `second` replaces a line in the second one's header."""
    lines = ["LabVIEW Measurement|", "Decimal_Separator|.", f"X_Columns|{'One' if timed else 'No'}"]
    lines.append("***End_of_Header***|")
    for first in (0, 30):
        fields = ["Time|07:08:09.5|", "Y_Unit_Label|bar|", f"X0|{first / 1000}|", "Delta_X|0.001|"]
        fields = [second if first and second[:2] == line[:2] else line for line in fields]
        lines += ["|", "Channels|1|", *fields, "***End_of_Header***||", "X_Value|p|Comment"]
        lines += [f"{i / 1000 if timed else ''}|{BAR[i]}" for i in range(first, first + 30)]
    return "\r\n".join(lines).replace("|", mark)


@pytest.mark.parametrize("timed", [True, False])
def test_labview_segments(read, timed):
    for text in (
        lvm(timed),
        lvm(timed, mark=",").replace("\r", " \r"),
        lvm(timed).replace(".", ","),
    ):
        (channel,) = read(text).channels
        assert (channel.rate, channel.unit) == (1000, "MPa")
        np.testing.assert_allclose(channel.samples, BAR / 10)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("Delta_X|0.002|", "Delta_X changes"),
        ("Y_Unit_Label|psi|", "Label changes"),
        ("X0|5|", "a gap"),
    ],
)
def test_labview_segments_that_do_not_continue(read, second, cause):
    with pytest.raises(InputError, match=cause):
        read(lvm(False, second))


def test_a_missing_day_is_a_gap(read):
    stamps = [f"2024-03-0{1 + i // 30} 09:00:{i:02}" for i in range(60)]
    with pytest.raises(InputError, match="evenly spaced"):
        read(table("time,p", stamps, BAR))


def test_quiet_axes_are_neither_times_nor_labels(read):
    counts = np.arange(60) // 20 - 1
    assert len(read(table("x,y,z", counts, counts, counts), rate=1).channels) == 3


@pytest.mark.parametrize("title", ["Sampling rate: 10 ms", "Sample interval: 100 Hz"])
def test_a_unit_tells_a_step_from_a_rate(read, title):
    assert read(table(f"{title}\np", BAR)).rate == 100


def test_a_given_unit_reaches_the_speed_channel(read):
    tach = read(table("p,speed [rpm]", BAR, [25.0] * 60), rate=1000, unit="speed=Hz").tach
    np.testing.assert_allclose(tach.samples, 1500)


def test_whole_seconds_on_a_faster_log_with_a_gap_are_not_1_hz(read):
    with pytest.raises(InputError, match="evenly spaced"):
        read(table("time [s],p", np.r_[0:30, 45:75] // 1.5, BAR))


def test_spaced_names_keep_their_units(read):
    rows = "".join(f"{i / 2} {p}\n" for i, p in enumerate(BAR))
    (channel,) = read("Time (ms) Outlet pressure (bar)\n" + rows).channels
    assert (channel.rate, channel.unit) == (2000, "MPa")
    with pytest.raises(InputError, match="differ in length"):
        read("Run time Outlet pressure (bar)\n" + rows)


def test_titles_in_another_code_page_leave_the_numbers_alone(read):
    recording = read("時間、圧力\n" + CLEAN, "shift_jis")
    np.testing.assert_allclose(recording.channels[0].samples, BAR / 10)


@pytest.mark.parametrize("title", ["timeMs", "TimeInMs", "time-ms", "Time..ms.", "time [msecs]"])
def test_a_time_named_with_its_unit(read, title):
    assert read(table(f"{title},p", np.arange(60) / 2, BAR)).rate == 2000


def test_a_counter_shows_missing_samples_and_summaries(read):
    skipping = table("Sample,p", np.r_[0:30, 50:80], BAR)
    with pytest.raises(InputError, match=r"'Sample' skips samples after 29\..*--time none"):
        read(skipping, rate=1)
    with pytest.raises(InputError, match="line 62 has 'Mean'"):
        read(table("Sample,p", range(60), BAR) + "Mean,120.1\n", rate=1)
    assert read(skipping, rate=1, time="none").duration == 60
    for sound in (np.arange(60) % 32, range(0, 600, 10)):
        assert read(table("index,p", sound, BAR), rate=1).duration == 60


def test_a_slow_log_whose_rate_changes_by_a_quarter(read):
    with pytest.raises(InputError, match="evenly spaced"):
        read(table("time [s],p", np.r_[0:35, 35 + 1.25 * np.arange(25)], BAR))


@pytest.mark.parametrize(("day", "offset"), [(5, 0), (6, 0), (6, 0.03)])
def test_labview_segments_count_their_dates(read, day, offset):
    text = lvm(False, f"X0|{offset}|")
    text = text.replace("Time\t07:08:09.5", "Date\t2025/03/04\t\r\nTime\t23:59:59.98", 1)
    text = text.replace("Time\t07:08:09.5", f"Date\t2025/03/0{day}\t\r\nTime\t00:00:00.01")
    if day == 5:
        assert read(text).duration == 0.06
    else:
        with pytest.raises(InputError, match="a gap"):
            read(text)


def test_labview_files_name_their_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "lvm_read", None)
    with pytest.raises(InputError, match=r"jaxpump\[lvm\]"):
        read(lvm(True))
