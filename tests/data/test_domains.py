from dataclasses import replace
from itertools import product

import pytest

from jaxpump.data.domains import domain_name, fixed_conditions, make_domains, varying_conditions
from jaxpump.errors import InputError
from jaxpump.signals import Recording


def record(label, **conditions):
    name = "_".join([str(label), *map(str, conditions.values())])
    return Recording(name, (), label, {key: str(value) for key, value in conditions.items()})


GRID = [record(c, rpm=n, pressure=p) for n, p, c in product((1500, 500, 1000), (5, 10), "NF")]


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
    domains = make_domains(GRID + unknown, target="rpm=700")
    assert sizes(domains) == [("rpm=500", 4), ("rpm=1000", 4), ("rpm=1500", 4)]
    assert domains.target == unknown[1:]


def test_conditions_name_a_group():
    assert varying_conditions(GRID[:4]) == {"pressure": ["5", "10"]}
    assert fixed_conditions(GRID[:4]) == {"rpm": "1500"}
    assert domain_name(GRID[:2], GRID[4:6]) == "rpm=1500"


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
        ([record("N", rpm=n) for n in range(500, 540)], {}, "39 sources, and the limit is 32"),
    ],
)
def test_impossible_domains(recordings, options, message):
    with pytest.raises(InputError, match=message):
        make_domains(recordings, **{"target": "rpm=500"} | options)
