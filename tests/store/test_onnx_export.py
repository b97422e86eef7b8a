import json
import re
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import flax.linen as nn
import numpy as np
import pytest
from typer.testing import CliRunner

import jaxpump
from jaxpump.cli import app
from jaxpump.models import Network
from jaxpump.signals import Channel, Recording

pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

RATE = 4000
ORDERS = {"healthy": 3, "磨损": 5, "worn": 7}
FORMAT_1 = Path(__file__).parent / "released/sweep_1/best"


def record(label, rpm, seed=0, seconds=12, noise=0.3):
    """A ripple and ringing at the class's order, from a steady shaft with a speed channel."""
    time = np.arange(round(seconds * RATE)) / RATE
    ripple = np.sin(2 * np.pi * ORDERS[label] * rpm / 60 * time)
    signal = 5 + ripple + (1 + ripple) * np.sin(2 * np.pi * 1100 * time)
    signal += noise * np.random.default_rng([seed, rpm, ORDERS[label]]).normal(size=len(time))
    return wrap(signal, rpm, label=label, conditions={"rpm": str(rpm)})


def wrap(signal, rpm, **facts):
    tach = Channel("speed", np.full(len(signal), float(rpm)), RATE, "rpm")
    return Recording.from_array(signal, RATE, rpm=rpm, tach=tach, **facts)


@cache
def fitted(kind):
    """The fused model trains a network. Health models, in the view `kind`, train nothing."""
    if kind != "fused":
        return jaxpump.fit([[record("healthy", rpm)] for rpm in (500, 600, 700)], view=kind)
    *sources, target = ([record(c, rpm) for c in ORDERS] for rpm in (900, 1200, 600))
    return jaxpump.fit(sources, target, steps=20, network=Network((), features=8), rehearse=False)


class Exported:
    def __init__(self, path):
        self.session = onnxruntime.InferenceSession(path)
        found = self.session.get_modelmeta().custom_metadata_map
        self.metadata = {key: json.loads(value) for key, value in found.items()}
        self.inputs = [each.name for each in self.session.get_inputs()]

    def __call__(self, *inputs):
        return self.session.run(None, dict(zip(self.inputs, map(np.float32, inputs), strict=True)))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def export(model, path, **options):
    model.export(path, force=True, **options)
    return Exported(path)


def varied_rows(samples):
    """Each class as trained, noisier, louder and at other speeds, and then noise and a hum."""
    rows, speeds = [], []
    for label in ORDERS:
        for seed, (rpm, noise, gain) in enumerate(
            [*[(600, 0.3, 1)] * 3, (600, 0.5, 1), (600, 0.3, 300), (590, 0.3, 1), (800, 0.3, 1)], 1
        ):
            rows.append(gain * record(label, rpm, seed, samples / RATE, noise).channels[0].samples)
            speeds.append(rpm)
    noise = np.random.default_rng(0).normal(size=samples)
    rows += [5 + 1.2 * noise, 5 + 1.7 * np.sin(np.arange(samples) / 13) + 0.01 * noise]
    return np.float32(rows)[..., None], [*speeds, 600, 600]


@pytest.mark.parametrize("kind", ["fused", "auto", "order", "spectrum"])
def test_a_raw_graph_says_what_predict_says_of_each_window(kind, path):
    model = fitted(kind)
    graph = export(model, path, raw=True)
    rows, speeds = varied_rows(graph.metadata["samples"])
    probs, uncertain, deviation, alarm = graph(rows, speeds)
    for index, (row, rpm) in enumerate(zip(rows, speeds, strict=True)):
        length = round(model.spec.length * RATE * (60 / rpm if model.spec.by_angle else 1))
        found = model.diagnose(wrap(row[: length + 64], rpm), source=model.domains[-1].name)
        assert len(found.probs) == 1 and uncertain[index] == found.uncertain
        assert alarm[index] == found.alarm
        np.testing.assert_allclose(
            probs[index], found.probs[0], atol=0.05 if kind == "order" else 2e-3
        )
        assert deviation[index] == pytest.approx(found.deviation, rel=0.03)
    assert uncertain[-2] and uncertain[:3].mean() < 0.5


@pytest.mark.parametrize("kind", ["fused", "order"])
def test_rows_that_cannot_be_read_are_flagged_and_spoil_no_other(kind, path):
    graph = export(fitted(kind), path, raw=True)
    rows = np.repeat(varied_rows(graph.metadata["samples"])[0][:1], 10, axis=0)
    rows[1], rows[2], rows[3, 9], rows[4, 9], rows[5, 9] = 0, 5.1, np.nan, -np.inf, 9.9e37
    probs, uncertain, deviation, alarm = graph(rows, [600] * 6 + [0, -600, np.nan, 1e30])
    assert uncertain[1:].all() and np.isnan(deviation[1:]).all() and not alarm[1:].any()
    np.testing.assert_allclose(probs[1:], 1 / probs.shape[1], rtol=1e-6)
    np.testing.assert_allclose(probs[:1], graph(rows[:1], [600])[0], atol=1e-5)
    assert probs[0].argmax() == 0 and deviation[0] > 0


def test_each_limit_flags_a_window_as_it_flags_a_recording(path):
    model, flags = fitted("fused"), []
    recording = record("worn", 600, seed=1, seconds=model.spec.length)
    for distance, confidence in ((9, 0), (-9, 0), (9, 2)):
        limits = np.full_like(model.classifier.distance_limits, distance)
        changed = replace(
            model,
            classifier=model.classifier._replace(distance_limits=limits),
            checks=model.checks._replace(confidence=confidence),
        )
        flags += export(changed, path)(model.windows(recording))[1].tolist()
        assert flags[-1] == changed.diagnose(recording).uncertain
    assert flags == [False, True, True]


def test_a_graph_watches_one_machine_of_a_fleet(path):
    fleet = [
        replace(wrap(gain * record("healthy", 600).channels[0].samples, 600), label="ok", machine=m)
        for gain, m in ((1, "P1"), (3, "P2"))
    ]
    model = jaxpump.fit([fleet])
    with pytest.raises(jaxpump.InputError, match="--machine with one of p1, p2"):
        model.export(path)
    windows = model.windows(fleet[1])
    assert [export(model, path, machine=m)(windows)[3].mean() for m in ("P1", "P2")] == [1, 0]


def test_the_command_exports_windows_for_the_target_or_a_source(path):
    model = fitted("fused")
    model.save(path.parent / "run")
    windows = np.concatenate([model.windows(record(label, 700, seconds=2)) for label in ORDERS])
    command = ["export", str(path.parent / "run"), "--out", str(path), "--force"]
    results = []
    for options, source in (([], None), (["--source", "rpm=900"], "rpm=900")):
        assert CliRunner().invoke(app, command + options).exit_code == 0
        graph = Exported(path)
        results.append(model.predict_proba(windows, source=source))
        probs, _, deviation, _ = graph(windows)
        np.testing.assert_allclose(probs, results[-1], atol=1e-4)
        np.testing.assert_allclose(deviation, model.deviation(windows, source=source), rtol=1e-3)
        assert graph.metadata["condition"] == (source or "rpm=600")
    assert np.abs(results[0] - results[1]).max() > 1e-3
    assert graph.metadata["classes"] == ["healthy", "worn", "磨损"]
    said = CliRunner().invoke(app, [*command, "--raw"]).output
    assert f"signal [n, {model.spec.points}, 1], rpm [n] to " in said and "4000 Hz" in said


def test_a_health_model_takes_the_speed_with_its_windows(path):
    model = fitted("order")
    windows = model.windows(record("healthy", 500, seed=1))
    deviation = export(model, path)(windows, [500] * len(windows))[2]
    np.testing.assert_allclose(deviation, model.deviation(windows, rpm=500), rtol=1e-3)


def test_a_run_of_format_1_exports_as_it_was_released_and_from_samples(path):
    model, index = jaxpump.load(FORMAT_1), np.arange(32 * 40)
    signal = 60.0 * (index % 10 < 5) * (index < 32 * 20) + (index**3 + 1954 * index) % 101
    found = [model.diagnose(Recording.from_array(x, 2000)) for x in signal.reshape(-1, 32)]
    windows = model.windows(Recording.from_array(signal, 2000))
    for raw, given in ((True, signal.reshape(-1, 32, 1)), (False, windows)):
        graph = export(model, path, raw=raw)
        probs, uncertain, _ = graph(given)
        np.testing.assert_allclose(probs, [each.probs[0] for each in found], atol=1e-4)
        assert uncertain.tolist() == [each.uncertain for each in found]
    assert 0 < uncertain.mean() < 1
    assert graph(windows[uncertain.argmin()] * np.float32([0, np.nan])[:, None, None])[1].all()
    recipe = {"view": "spectrum", "rate": 2000, "points": 32, "scale": "window", "frame": 2048}
    assert graph.inputs == ["windows"] and graph.metadata["condition"] == "load=2"
    assert graph.metadata["recipe"].items() >= (recipe | {"points_per_rev": None}).items()


def test_the_manuals_device_code(path):
    manual = (Path(__file__).parents[2] / "docs/deployment.md").read_text(encoding="utf-8")
    [code], device = re.findall(r"```python\n(.*?)```", manual, re.DOTALL), {}
    exec(code, device)
    fitted("fused").export(path, raw=True)
    recording = record("磨损", 600, seed=1)
    confidence = pytest.approx(fitted("fused").diagnose(recording).confidence, abs=1e-3)
    assert device["diagnose"](path, recording.channels[0].samples, 600) == (
        "磨损",
        confidence,
        False,
    )
    assert device["diagnose"](path, np.zeros(RATE), 600)[2]


def test_a_speed_sizes_the_rows_where_the_model_has_none(path):
    model = fitted("order")
    with pytest.raises(jaxpump.InputError, match=r"--rpm is 5000\. Give a speed from"):
        model.export(path, raw=True, rpm=5000)
    model = replace(model, domains=tuple(d._replace(speeds=None) for d in model.domains))
    with pytest.raises(jaxpump.InputError, match="Give the device's speed with --rpm"):
        model.export(path, raw=True)
    samples = export(model, path, raw=True, rpm=600).metadata["samples"]
    assert samples == pytest.approx(1.1 * model.spec.length * RATE / 10, abs=1)


def test_force_replaces_an_export_and_no_other_file(path):
    model = jaxpump.load(FORMAT_1)
    model.export(path)
    with pytest.raises(jaxpump.InputError, match=r"already holds.*--force"):
        model.export(path)
    assert export(model, path).metadata["simulated"] is False
    path.write_text("mine")
    with pytest.raises(jaxpump.InputError, match="not even --force"):
        model.export(path, force=True)
    with pytest.raises(jaxpump.InputError, match="is a folder"):
        model.export(path.parent, force=True)
    with pytest.raises(jaxpump.InputError, match="Cannot write"):
        model.export(path / "below.onnx")
    assert path.read_text() == "mine"
    assert list(path.parent.iterdir()) == [path]


def test_refusals_name_the_cause(path, monkeypatch):
    model = fitted("fused")
    own = model.classifier._replace(network=model.network._replace(extractor=nn.Dense(4)))
    for changes, options, message in [
        ({"classifier": own}, {}, "your own extractor, Dense"),
        ({"faults": object()}, {}, "names faults from simulation"),
        ({"spec": None}, {"raw": True}, "Leave out --raw"),
        ({}, {"raw": True, "rpm": 600}, "does not need it"),
        ({}, {"source": "rpm=1"}, "Use one of rpm=900, rpm=1200"),
    ]:
        with pytest.raises(jaxpump.InputError, match=message):
            replace(model, **changes).export(path, **options)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(jaxpump.InputError, match=r"jaxpump\[onnx\]"):
        model.export(path)
    assert not path.exists()
