from dataclasses import replace
from itertools import product

import pytest

from jaxpump.data import matches
from jaxpump.data.domains import domain_name, make_domains, varying_conditions
from jaxpump.errors import InputError
from jaxpump.signals import Recording


def record(label, **conditions):
    name = "_".join([str(label), *map(str, conditions.values())])
    return Recording(name, (), label, {key: str(value) for key, value in conditions.items()})


GRID = [record(c, rpm=n, pressure=p) for n, p, c in product((1500, 500, 1000), (5, 10), "NF")]


def at(text):
    """`N897 ?903` is a recording of class N at 897 rpm, and an unlabelled one at 903."""
    return [record(None if word[0] == "?" else word[0], rpm=word[1:]) for word in text.split()]


def sizes(domains):
    return [(name, len(group)) for name, group in domains.sources.items()]


def test_every_other_value_of_the_target_condition_is_a_source():
    domains = make_domains(GRID, target="RPM = 1e3")
    assert sizes(domains) == [("rpm=500", 4), ("rpm=1500", 4)]
    assert domains.target == GRID[8:]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"target": "rpm=500", "where": "pressure=10"}, [("rpm=1000", 2), ("rpm=1500", 2)]),
        ({"target": "rpm=500", "sources": ["rpm=1500.0"]}, [("rpm=1500", 4)]),
        ({"target": "rpm=500", "domain": ["Pressure"]}, [("pressure=5", 4), ("pressure=10", 4)]),
        ({"where": "rpm=500"}, [("pressure=5", 2), ("pressure=10", 2)]),
    ],
)
def test_chosen_sources_never_hold_the_target(options, expected):
    domains = make_domains(GRID, **options)
    assert sizes(domains) == expected
    assert (domains.target is None) == ("target" not in options)
    assert not {r for group in domains.sources.values() for r in group} & set(domains.target or ())


def test_unlabelled_recordings_serve_only_as_the_target():
    unknown = [record(None, rpm=500, pressure=5), record(None, rpm=700, pressure=5)]
    with pytest.warns(UserWarning, match="1 unlabelled .* None_500_5"):
        domains = make_domains(GRID + unknown, target="rpm=700")
    assert sizes(domains) == [("rpm=500", 4), ("rpm=1000", 4), ("rpm=1500", 4)]
    assert domains.target == unknown[1:]


def test_conditions_name_a_group():
    assert varying_conditions(GRID[:4]) == {"pressure": ["5", "10"]}
    assert domain_name(GRID[:2], GRID[4:6]) == "rpm=1500"
    assert domain_name(at("N897 F903"), at("N1200")) == "rpm=897..903"


@pytest.mark.parametrize(
    ("recordings", "options", "message"),
    [
        (GRID, {"target": "rpm=700"}, "No recording has rpm=700. The data has rpm=500, rpm=1000"),
        (GRID, {"target": "load=1"}, "no condition named load"),
        (GRID, {"target": "rpm"}, "Cannot read the conditions"),
        (GRID, {"sources": ["pressure=5"]}, "Source pressure=5 shares .* with the target"),
        (GRID, {"sources": ["rpm=1000", "rpm=1000,pressure=5"]}, "another source"),
        (GRID, {"where": "rpm=500"}, "Outside the target there is no labelled"),
        ([replace(r, label=None) for r in GRID], {"sources": ["rpm=1000"]}, "rpm=1000 has no lab"),
        ([*GRID, record("N", pressure=5)], {}, "N_5 has no value for rpm"),
        ([record(c, rpm=n) for n in range(500, 900, 10) for c in "NF"], {}, "39 sources, and"),
        (GRID, {"target": "rpm=900..400"}, "lower end first"),
        (GRID, {"target": "rpm=400...900"}, "Cannot read the range"),
        (GRID, {"target": ["rpm=500", "rpm=..1000"]}, "with another target"),
        (at("N497 F500 F503 N900 F901"), {}, "Give their range, rpm=497..503"),
    ],
)
def test_impossible_domains(recordings, options, message):
    with pytest.raises(InputError, match=message):
        make_domains(recordings, **{"target": "rpm=500"} | options)


@pytest.mark.parametrize(
    ("recordings", "expected"),
    [
        ("N897 F903 G899 N1198 F1204 G1198", "897..903 1198..1204"),
        ("N880 F925 N1190 F1230", "880..925 1190..1230"),
        ("N998 F1002 N1048 F1052", "998..1002 1048..1052"),
        ("N1797 F1796 N1772 F1774 N1750 F1748", "1748..1750 1772..1774 1796..1797"),
        ("N1000 F1000 N1010 F1010 N1020 F1020", "1000 1010 1020"),
        ("N1000 F1000 N1010 N1020 F1020", "1000 1010 1020"),
        ("N899 F899 N900 F900 N901 F901 N1200 F1200", "899..901 1200"),
        ("N600 F900 N1200", "600 900 1200"),
        ("N897 N903 N1198 N1204", "897..903 1198..1204"),
        ("N1500 N1600 N1700", "1500 1600 1700"),
        ("N-0.1 F0.05 N9.9 F10.1", "-0.1..0.05 9.9..10.1"),
    ],
)
def test_measured_values_group_and_set_points_stay_apart(recordings, expected):
    sources = make_domains(at(recordings)).sources
    assert set(sources) == {f"rpm={name}" for name in expected.split()}
    for name, group in sources.items():
        assert [r.name for r in at(recordings) if matches(r, name)] == [r.name for r in group]


def test_ranges_and_several_targets():
    domains = make_domains(GRID, target=["rpm = 4e2 .. 600", "rpm=1500.."], where="pressure=..5")
    assert domains.target == {"rpm=400..600": GRID[4:6], "rpm=1500..": GRID[:2]}
    assert domains.sources == {"rpm=1000": GRID[8:10]}
    assert make_domains(GRID, target=["rpm=950..1050"]).target == GRID[8:]


def test_no_source_spans_the_target():
    sweep = [record("NF"[n % 2], rpm=n) for n in range(900, 1100)]
    assert list(make_domains(sweep, target="rpm=990..1010").sources) == [
        "rpm=900..989",
        "rpm=1011..1099",
    ]


def test_without_a_target_the_unlabelled_recordings_are_the_target():
    known, unknown = at("N897 F903 N1198 F1204"), [*at("?899 ?1499 ?1502"), record(None)]
    assert make_domains(known + unknown[1:3]).target == unknown[1:3]
    assert make_domains(known + unknown).target == {
        "rpm=897..903": unknown[:1],
        "rpm=1499..1502": unknown[1:3],
        "unlabelled": unknown[3:],
    }
    assert list(make_domains(at("N900 F900 ?600")).sources) == ["rpm=900"]


def test_one_class_without_conditions():
    healthy = [record("N"), record("N")]
    assert make_domains(healthy) == ({"": healthy}, None)


def test_a_name_without_conditions_matches_nothing():
    assert not any(matches(GRID[0], name) for name in ("", "source 1", {}, "load=1"))
    assert matches(Recording("file", (), rpm=899.5), {"rpm": "897..903"})
