import weakref

from jaxpump.report.findings import MOST_EXPLAINED, collect, find, to_explain


def row(label, machine=None, time=None, **facts):
    plain = {"label": label, "confidence": 0.9, "uncertain": False, "reason": ""}
    return plain | {"machine": machine, "time": time} | facts


def summary(*rows, healthy="ok", total=100):
    found = find(dict(enumerate(rows)), healthy, total=total)
    return [(each.machine, each.status, each.number) for each in found]


def test_a_machine_is_judged_by_its_latest_recording_in_any_zone():
    found = summary(
        row("ok", "mended", "2026-03-02T09:00"),
        row("worn", "mended", "2026-03-02T10:00+02:00"),
        row("ok", "failing", "2026-03-01T08:00"),
        row("worn", "failing", "2026-03-02T08:00"),
    )
    assert found == [("failing", "fault", 3), ("mended", "healthy", 0)]


def test_recordings_without_a_machine_hide_no_fault():
    rows = row("worn", time="2026-03-01"), row("ok", time="2026-03-02"), row("ok", uncertain=True)
    assert summary(*rows) == [("", "fault", 0), ("", "uncertain", 2), ("", "healthy", 1)]


def test_the_worst_comes_first_and_leads_its_finding():
    rows = row("a", deviation=2), row("b", deviation=3), row("b", deviation=9)
    assert summary(*rows) == [("", "fault", 2), ("", "fault", 0)]
    assert [number for *_, number in summary(*rows, total=3)] == [2, 1, 0]


def test_a_fault_is_sure_though_its_name_is_not_unless_the_measurement_is_in_doubt():
    far = {"uncertain": True, "alarm": True, "deviation": 7}
    rows = row("a", "P1", reason="unfamiliar", **far), row("a", "P2", reason="unusual level", **far)
    assert summary(*rows) == [("P1", "fault", 0), ("P2", "uncertain", 1)]


def test_nothing_is_called_a_fault_without_a_healthy_class():
    assert summary(row("a"), healthy=None) == [("", "class", 0)]


def test_few_windows_are_held_and_the_most_pressing_are_explained(model, fleet):
    alive, most = [], []

    def watched():
        for _, diagnosis in fleet(80, 4):
            alive.append(weakref.ref(window := diagnosis.window.copy()))
            most.append(sum(each() is not None for each in alive))
            yield diagnosis._replace(window=window)

    rows, windows = collect(model, watched())
    assert len(rows) == 320 and max(most) <= 2 * MOST_EXPLAINED + 2
    shown = to_explain(find(dict(enumerate(rows)), "healthy", total=320))
    assert set(windows) == {str(finding.number) for finding in shown}
    assert shown[0].machine == "<i>P76"
