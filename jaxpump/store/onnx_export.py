"""Write a model as one ONNX file, for a device without JAX."""

import json
from dataclasses import asdict
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jaxpump.diagnosis.model import Model
from jaxpump.errors import InputError
from jaxpump.models import Network
from jaxpump.names import listing
from jaxpump.new_files import new_files, refuse_stranger
from jaxpump.signals.steady import SteadyCutter
from jaxpump.signals.views import ORDER_FRAME_REVS, POINTS_PER_REV, SPECTRUM_FRAME

_SPEED_REACH = 1.1
_MOST_SAMPLES = 1 << 22


def export_onnx(
    model: Model,
    path: str | Path,
    *,
    force: bool = False,
    source: str | None = None,
    raw: bool = False,
    rpm: float | None = None,
    machine: str | None = None,
) -> str:
    """Write a graph that diagnoses each window by itself, and describe its inputs and outputs.

    Args:
        model: A model with a built-in network, or with none.
        path: The file to write.
        force: Replace an earlier export.
        source: The source at whose condition the device measures; by default it is the target.
        raw: The graph takes a signal's samples, and not what `Model.windows` gives.
        rpm: For a `raw` graph whose windows are counted in revolutions, the device's speed.
            By default it allows for every speed at which the model holds.
        machine: The one that the device watches, if the model knows several.
    """
    path, domain = Path(path), model.domain(source)
    _check_exportable(model)
    # A protobuf's second field names its producer.
    refuse_stranger(path, "\x08.\x12\x07jaxpump")
    monitor = model.monitor(domain, machine=machine)
    if model.health and monitor and not monitor.own_machine and (machine or not model.network):
        raise InputError(
            "This model measures each machine against itself. "
            f"Give --machine with one of {listing(model.health.names)}."
        )
    if rpm is not None and not (raw and model.spec and model.spec.by_angle):
        raise InputError(
            "--rpm sizes the input of a --raw graph whose view counts revolutions. "
            "This export does not need it, so leave it out."
        )
    from onnx import checker, helper

    from jaxpump.store.onnx.model_graph import from_signal, from_windows

    facts, advice = _metadata(model, domain), ""
    if raw:
        cutter = _cutter(model, domain, rpm)
        proto = from_signal(model, domain, machine, cutter)
        facts |= {"samples": cutter.samples, "starts_on_pulse": cutter.reads_phase}
        start = ", and start each row on the tachometer's pulse" if cutter.reads_phase else ""
        advice = f" Sample at {cutter.spec.rate:g} Hz{start}."
    else:
        proto = from_windows(model, domain, machine)
    proto.producer_name, proto.producer_version = "jaxpump", version("jaxpump")
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in facts.items()})
    checker.check_model(proto, full_check=True)
    with new_files(path.parent, [path.name], force=force) as scratch:
        (scratch / path.name).write_bytes(proto.SerializeToString())
    return f"{_shapes(proto.graph.input)} to {_shapes(proto.graph.output)}.{advice}"


def _check_exportable(model: Model) -> None:
    if model.faults:
        raise InputError(
            "This model names faults from simulation, which takes a whole recording, so it cannot "
            "be exported. For an alarm on a device, run jaxpump fit on the same healthy recordings "
            "and export that model."
        )
    if model.network and not isinstance(extractor := model.network.extractor, Network):
        raise InputError(
            f"Cannot export your own extractor, {type(extractor).__name__}. "
            "Fit with a built-in network, whose layers you can set with Config(network=...)."
        )
    if find_spec("onnx") is None:
        raise InputError("Exporting needs onnx. Run: pip install 'jaxpump[onnx]'")


def _cutter(model: Model, domain: int, rpm: float | None) -> SteadyCutter:
    spec, speeds = model.spec, model.domains[domain].speeds
    if spec is None:
        raise InputError(
            "This model was fitted on prepared windows, so it knows of no raw signal. "
            "Leave out --raw, or fit on recordings."
        )
    if not spec.by_angle:
        return SteadyCutter(spec, None)
    if rpm is None and not speeds and not (rpm := model.usual_rpm):
        raise InputError(
            f"A window is {spec.describe_window()}, and the model does not record the speed that "
            "makes those a number of samples. Give the device's speed with --rpm."
        )
    if rpm is not None:
        # From the speed whose window is too long for a device, to two samples a revolution.
        slowest = spec.length * 60 * spec.rate * _SPEED_REACH / _MOST_SAMPLES
        low, high = speeds or (slowest, 30 * spec.rate)
        if not low <= rpm <= high:
            raise InputError(f"--rpm is {rpm:g}. Give a speed from {low:.4g} to {high:.6g}.")
        speeds = rpm / _SPEED_REACH, rpm * _SPEED_REACH
    return SteadyCutter(spec, speeds)


def _metadata(model: Model, domain: int) -> dict[str, Any]:
    spec = None
    if model.spec:
        by_angle = model.spec.by_angle
        spec = asdict(model.spec) | {
            "points_per_rev": POINTS_PER_REV if by_angle else None,
            "frame": ORDER_FRAME_REVS * POINTS_PER_REV if by_angle else SPECTRUM_FRAME,
        }
    return {
        "classes": list(model.classes),
        "recipe": spec,
        "condition": model.domains[domain].name or None,
        "simulated": model.metrics["simulated"],
    }


def _shapes(values: Any) -> str:
    sizes = (
        [str(d.dim_param or d.dim_value) for d in v.type.tensor_type.shape.dim] for v in values
    )
    return ", ".join(f"{v.name} [{', '.join(own)}]" for v, own in zip(values, sizes, strict=True))
