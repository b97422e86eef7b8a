from datetime import UTC, datetime

import numpy as np
import pytest

from jaxpump.data import read_dataset
from jaxpump.data.dates import parse_date
from jaxpump.errors import InputError


def dataset(folder, header, *rows):
    for index in range(len(rows)):
        np.save(folder / f"{index}.npy", np.arange(50.0) % 7)
    lines = [f"file,rate,{header}", *(f"{i}.npy,100,{row}" for i, row in enumerate(rows))]
    (folder / "manifest.csv").write_text("\n".join(lines))
    return read_dataset(folder)


def test_labels_are_text(tmp_path):
    labels = ["1.1", "1.10", "01", "1", "1 1", "11", "1e1", "10"]
    assert [r.label for r in dataset(tmp_path, "label", *labels)] == labels


def test_time_and_machine(tmp_path):
    first, second = dataset(tmp_path, "time,machine", "2024-03-01 14:30,Pump A", ",")
    assert (first.time, first.machine) == (datetime(2024, 3, 1, 14, 30), "Pump A")
    assert (first.conditions, first.given_rate) == ({"machine": "pump a"}, 100)
    assert (second.time, second.machine) == (None, None)
    [parted] = dataset(tmp_path, "date,time", "2024-03-01,14:30")
    assert (parted.time, parted.conditions) == (first.time, {})


@pytest.mark.parametrize(
    "text", ["2024/03/13 14:30", "13.03.2024 14:30", "3/13/2024 2:30 PM", "2024-03-13_14-30-00"]
)
def test_dates(text):
    assert parse_date(text) == datetime(2024, 3, 13, 14, 30)


def test_time_zone():
    assert parse_date("2024-03-01T14:30+01:00") == datetime(2024, 3, 1, 13, 30, tzinfo=UTC)


@pytest.mark.parametrize("text", ["01/02/2024", "12:30", "2024-03", "45352", "13/03/24", "noon"])
def test_unclear_dates_name_the_line_and_the_fix(tmp_path, text):
    with pytest.raises(InputError, match=f"line 2: the time '{text}' .* Write it"):
        dataset(tmp_path, "time", text)


@pytest.mark.parametrize(
    "text",
    ["13.03.2024 14-15", "13-Mar-2024 14-15-00", "2024-3-13 14-15", "20240313T1415",
     "202403131415", "Wednesday, March 13th, 2024 2:15 pm", "2024-03-13 14.15"],
)  # fmt: skip
def test_the_minutes_are_never_taken_for_a_zone(text):
    assert parse_date(text) == datetime(2024, 3, 13, 14, 15)


@pytest.mark.parametrize(
    "time", ["15:30 UTC+1", "15-30+01", "09:00 GMT-5:30", "14:30Z", "14:30 UTC"]
)
def test_a_zone_counts_east_of_greenwich(time):
    assert parse_date(f"2024-03-01 {time}") == datetime(2024, 3, 1, 14, 30, tzinfo=UTC)


@pytest.mark.parametrize("time", ["14:30 CST", "14:30-30", "25:00", "14"])
def test_a_time_of_day_is_read_whole_or_refused(time):
    with pytest.raises(InputError, match="Write it as"):
        parse_date(f"2024-03-01 {time}")
