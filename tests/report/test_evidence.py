from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from jaxpump import Recording
from jaxpump.diagnosis.features import Feature
from jaxpump.report.contributions import Case, contributions
from jaxpump.report.evidence import explain
from jaxpump.report.findings import collect
from jaxpump.report.panels import panels, transform_panel
from jaxpump.signals import WindowSpec
from jaxpump.signals.fused import fused_view


def evidence_for(model, recording):
    [row], windows = collect(model, [model.diagnose(recording)])
    return explain(model, row, windows["0"])


def marked(exhibit, hertz):
    return any(low <= hertz <= high for low, high, _ in exhibit.chart.bands)


def alone(model, index):
    voters = SimpleNamespace(
        network=model.network, members=lambda _: ([model.members[index]], np.ones(1))
    )
    return replace(model, classifier=voters)


@pytest.mark.parametrize("index", [0, 3, 6])
def test_a_discriminants_contributions_sum_to_its_lead(model, index):
    member, examples = model.members[index], model.record.examples
    cases = Case(examples[2, 0], 0, 2), Case(examples[2, model.healthy], model.healthy, 2)
    logits = member.logits(np, np.stack([case.window for case in cases]), 2)
    leads = logits[:, 0] - logits[:, model.healthy]
    parts = contributions(alone(model, index), *cases, panels(model))
    assert parts.sum() == pytest.approx(leads[0] - leads[1], rel=1e-3)
    [panel] = (p for p in panels(model) if member.feature.start in [s.start for s in p.parts])
    assert sum(np.abs(parts[points]).sum() for points in panel.parts) > 0.99 * np.abs(parts).sum()


def test_the_networks_contributions_sum_to_its_lead(model):
    own = Case(model.record.examples[2, 0], 0, 2)
    other = Case(model.record.examples[2, model.healthy].copy(), model.healthy, 2)
    for part in model.spec.parts:
        if part.name in ("impulses", "low orders"):  # These are not drawn.
            other.window[part.points] = own.window[part.points]
    logits = model.network.logits(np, np.stack([own.window, other.window]), 2)
    leads = logits[:, 0] - logits[:, model.healthy]
    parts = contributions(alone(model, -1), own, other, panels(model))
    assert parts.sum() == pytest.approx(leads[0] - leads[1], rel=1e-3)


def test_the_network_gives_a_part_only_to_the_band_that_differs(model):
    other, views = Case(model.record.examples[2, model.healthy], model.healthy, 2), panels(model)
    own, fine = Case(other.window.copy(), 0, 2), views[1]
    own.window[fine.parts[0]][np.abs(fine.axis - 350).argmin()] += 5
    parts = contributions(alone(model, -1), own, other, views)
    weights = np.abs(fine.fold(parts)[:, 0])
    assert weights[np.abs(fine.axis - 350) < 25].sum() > 0.99 * np.abs(parts).sum()


@pytest.mark.parametrize(("kind", "hertz"), [("inner", 350), ("outer", 550)])
def test_the_marks_hold_the_pitch_of_the_fault(model, machine, kind, hertz):
    found = evidence_for(model, machine(kind, 1))
    assert (found.decided, found.reference, found.origin) == (True, "healthy", 2)
    assert any(marked(exhibit, hertz) for exhibit in found.exhibits)
    assert not any(marked(exhibit, 750) for exhibit in found.exhibits)
    assert found.exhibits[0].chart.y_title.endswith("[dB]")


def test_an_alarm_is_explained_by_the_windows_after_its_onset(health_model, machine):
    halves = [machine(kind, 1, s).channels[0].samples for kind, s in (("healthy", 9), ("cage", 3))]
    found = evidence_for(health_model, Recording.from_array(np.concatenate(halves), 2000))
    assert not found.decided
    assert any(marked(exhibit, 750) or marked(exhibit, 150) for exhibit in found.exhibits)


def test_a_healthy_recording_has_no_marks(health_model, machine):
    found = evidence_for(health_model, machine("healthy", 1))
    assert not any(exhibit.marks for exhibit in found.exhibits)


def test_panels_show_true_units(health_model):
    spec = WindowSpec("fused", 4096.0, 4096, "window", ("p",), ("MPa",), "pulse", ("both",))
    time, noise = np.arange(4096) / 4096, np.random.default_rng(0).normal(0, 0.01, 4096)
    pressure = 10 + 0.2 * np.sin(2 * np.pi * 2 * 16 * time + 1) + noise
    once, tenfold = fused_view(np, np.outer([1, 10], pressure), 4096, np.full(2, 16.0), pulsed=True)
    spectrum, *_, pistons = panels(replace(health_model, spec=spec))
    level, ripple = spectrum.curves[0].read, pistons.curves[0].read
    np.testing.assert_allclose(level(tenfold[:, None]) - level(once[:, None]), 20, atol=0.1)
    np.testing.assert_allclose(ripple(once[:, None])[:, 0], [0, 0.2, 0], atol=0.002)
    opposite = once[:, None].copy()
    opposite[pistons.parts[0].start : pistons.parts[1].stop] *= -1
    excess = panels(replace(health_model, spec=spec), opposite)[-1].curves[0].read(once[:, None])
    assert excess[1, 0] == pytest.approx(0.4, abs=0.004)


def test_the_spectrum_of_a_waveform_puts_a_tone_at_its_pitch():
    spec = WindowSpec("time", 2000.0, 1000, "window", ("",), ("",))
    panel = transform_panel(spec, Feature("spectrum", 0, 1000, "spectrum"), 1)
    tone = np.sin(2 * np.pi * 250 * np.arange(1000) / 2000)[:, None]
    assert panel.axis[panel.curves[0].read(tone).argmax()] == pytest.approx(250)
