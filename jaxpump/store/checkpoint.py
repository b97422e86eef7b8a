"""A model as plain data in an Orbax bundle, and back."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from jaxpump.data import ReadOptions
from jaxpump.diagnosis.checks import Checks
from jaxpump.diagnosis.classifier import Blend, FaultClassifier, SpeedCheck
from jaxpump.diagnosis.domains import Domain
from jaxpump.diagnosis.features import Feature
from jaxpump.diagnosis.health import Expectation, Health, HealthyMachine, Indicator
from jaxpump.diagnosis.lda import Discriminant, Ensemble, Mixture, Whitener
from jaxpump.diagnosis.model import Model
from jaxpump.diagnosis.network import Scaling, TrainedNetwork
from jaxpump.diagnosis.record import Record
from jaxpump.errors import InputError
from jaxpump.pump.fault_model.model import STORED_TYPES
from jaxpump.signals import WindowSpec
from jaxpump.store import frozen
from jaxpump.store.bundle import load_bundle, save_bundle
from jaxpump.store.plain_data import from_plain, to_plain
from jaxpump.train.facts import config_facts, config_from_facts

# The names of these types and of their fields are part of the format.
_TYPES = (
    *(Blend, Checks, Discriminant, Domain, Ensemble, Expectation, FaultClassifier, Feature),
    *(Health, HealthyMachine, Indicator, Mixture, Record, Scaling, SpeedCheck, TrainedNetwork),
    Whitener,
    *STORED_TYPES,
    *frozen.TYPES,
)
_FITTED = ("domains", "classifier", "health", "checks", "record", "faults")


def save_checkpoint(model: Model, folder: Path) -> None:
    """Save everything that `load_checkpoint` needs.

    The network's `params`, `statistics` and `source_weights` stand at the top of the tree.
    """
    parts: dict[str, Any] = {name: getattr(model, name) for name in _FITTED}
    parts["record"] = model.record._replace(metrics={})
    if model.classifier:
        # The config holds the network's layers.
        network = model.classifier.network
        parts["classifier"] = parts["classifier"]._replace(network=None)
        parts |= {"scaling": network.scaling, "params": network.params}
        parts |= {"statistics": network.statistics, "source_weights": network.head_weights}
    tree: dict[str, Any] = {}
    facts = {
        "classes": list(model.classes),
        "config": config_facts(model.config),
        "reading": asdict(model.reading),
        "window_spec": model.spec and asdict(model.spec),
        "metrics": model.metrics,
        "fitted": {name: to_plain(value, (name,), tree) for name, value in parts.items()},
    }
    save_bundle(folder, tree, facts)


def load_checkpoint(folder: Path, extractor: Any = None) -> Model:
    """Open a checkpoint. `extractor` is needed if the model had one of its own."""
    tree, facts = load_bundle(folder)
    if facts["config"]["extractor"] and extractor is None:
        raise InputError(
            f"{folder} was fitted with your own extractor, {facts['config']['extractor']}. "
            "Open it in Python with jaxpump.load(path, extractor=...)."
        )
    config = config_from_facts(facts["config"], extractor)
    types = {each.__name__: each for each in _TYPES}
    if facts["format_version"] < 3:
        parts = frozen.convert(tree, facts, types)
    else:
        parts = {name: from_plain(data, tree, types) for name, data in facts["fitted"].items()}
    if parts["classifier"]:
        trained = parts["params"], parts["statistics"], parts["source_weights"]
        network = TrainedNetwork(parts["scaling"], config.extractor or config.network, *trained)
        parts["classifier"] = parts["classifier"]._replace(network=network)
    parts["record"] = parts["record"]._replace(metrics=facts["metrics"])
    spec = facts.get("window_spec", facts.get("recipe"))
    return Model(
        classes=tuple(facts["classes"]),
        config=config,
        reading=ReadOptions(**facts["reading"]),
        spec=spec and WindowSpec(**{key: from_plain(v, {}, {}) for key, v in spec.items()}),
        **{name: parts[name] for name in _FITTED},
    )
