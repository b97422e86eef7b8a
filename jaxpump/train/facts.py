"""A config as JSON data, and back. Code of the user's own is only named."""

from dataclasses import dataclass, fields
from typing import Any, NoReturn

from jaxpump.errors import InputError
from jaxpump.methods import Method
from jaxpump.models import network_from_json, network_to_json
from jaxpump.train.config import Config


@dataclass(frozen=True)
class NotStored:
    """Stands for the user's code in a loaded config. Prediction never calls it."""

    name: str

    def __call__(self, *_arguments: Any, **_settings: Any) -> NoReturn:
        raise InputError(
            f"A saved model keeps only the name of your {self.name}. "
            "To train with its config, pass your own code again."
        )


def name_of(code: Any) -> str:
    """What results and saved models call a method, an optimiser or a function."""
    if isinstance(code, str | Method):
        return str(code)
    if isinstance(code, NotStored):
        return code.name
    return getattr(code, "__name__", type(code).__name__)


def config_facts(config: Config) -> dict[str, Any]:
    """`config` as JSON data."""
    facts = {field.name: getattr(config, field.name) for field in fields(config)}
    for name in ("extractor", "discrepancy", "optimizer"):
        facts[name] = facts[name] and name_of(facts[name])
    for name in ("discrepancy_settings", "method_settings"):
        facts[name] = _floats(facts[name])
    if isinstance(method := config.method, Method):
        facts["method"] = vars(method) | {
            "terms": list(method.terms),
            "weights": _floats(method.weights),
            "vote": method.vote is not None,
            "combine": method.combine is not None,
            "settings": _floats(method.settings),
        }
    return facts | {"network": config.network and network_to_json(config.network)}


def config_from_facts(facts: dict[str, Any], extractor: Any = None) -> Config:
    """The inverse of `config_facts`. `extractor` is used if the config had one of its own."""
    settings: dict[str, Any] = facts | {
        "network": facts["network"] and network_from_json(facts["network"]),
        "extractor": facts["extractor"] and extractor,
        "discrepancy": facts["discrepancy"] and NotStored(facts["discrepancy"]),
    }
    if facts["optimizer"] not in ("adam", "sgd"):
        settings["optimizer"] = NotStored(facts["optimizer"])
    if isinstance(method := facts["method"], dict):
        missing = NotStored(method["name"])
        code: dict[str, Any] = {
            "terms": dict.fromkeys(method["terms"], missing),
            "vote": missing if method["vote"] else None,
            "combine": missing if method.get("combine") else None,
        }
        settings["method"] = Method(**method | code)
    return Config(**settings)


def _floats(settings: Any) -> dict[str, float]:
    return {name: float(value) for name, value in settings.items()}
