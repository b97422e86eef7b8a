"""Write a model as one ONNX file, for a device without JAX."""

import json
from dataclasses import asdict
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jaxpump.errors import InputError
from jaxpump.inference.diagnoser import Diagnoser
from jaxpump.models import Extractor
from jaxpump.signals.views import ORDER_FRAME_REVS, POINTS_PER_REV, SPECTRUM_FRAME

# Old versions, because a device's runtime is seldom new.
_OPSET, _IR_VERSION = 13, 7


def export_onnx(
    model: Diagnoser, path: str | Path, *, force: bool = False, source: str | None = None
) -> None:
    """Write a graph from `Diagnoser.windows` to the probabilities of `predict_proba`.

    Args:
        model: A model with a built-in network.
        path: The file to write.
        force: Replace an existing file.
        source: The source at whose condition the device measures; by default it is the target.
    """
    path, extractor, domain = Path(path), model.network.extractor, model.domain(source)
    if type(extractor) is not Extractor:
        raise InputError(
            f"Cannot export your own extractor, {type(extractor).__name__}. "
            "Fit with a built-in network, whose layers you can set with Config(network=...)."
        )
    if find_spec("onnx") is None:
        raise InputError("Exporting needs onnx. Run: pip install 'jaxpump[onnx]'")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'model.onnx'}.")
    if path.exists() and not force:
        raise InputError(
            f"{path} already exists. Choose another file, or replace it with --force "
            "(force=True in Python)."
        )
    from onnx import checker, helper

    from jaxpump.store.onnx_graph import build_graph

    proto = helper.make_model(
        build_graph(model, extractor.network, domain),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="jaxpump",
        producer_version=version("jaxpump"),
    )
    facts = _metadata(model, source)
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in facts.items()})
    checker.check_model(proto, full_check=True)
    _write(path, proto.SerializeToString())


def _metadata(model: Diagnoser, source: str | None) -> dict[str, Any]:
    recipe = None
    if model.recipe:
        by_angle = model.recipe.by_angle
        recipe = asdict(model.recipe) | {
            "points_per_rev": POINTS_PER_REV if by_angle else None,
            "frame": ORDER_FRAME_REVS * POINTS_PER_REV if by_angle else SPECTRUM_FRAME,
        }
    target = next((d["name"] for d in model.metrics["domains"] if d["role"] == "target"), None)
    return {
        "classes": list(model.classes),
        "recipe": recipe,
        "condition": source or target,
        "simulated": model.metrics["simulated"],
    }


def _write(path: Path, content: bytes) -> None:
    """An old file stays whole until the new one is."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".jaxpump-", dir=path.parent) as scratch:
            Path(scratch, path.name).write_bytes(content)
            Path(scratch, path.name).replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Choose another.") from error
