"""Refuse a setting that no run would read, since its user expects it to matter."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from jaxpump.errors import InputError
from jaxpump.methods import NAMES
from jaxpump.train.config import Config

_WITH_KERNELS = ("mssa", "dan", "da-cnn", "sk-mmd", "mfsan", "control")
_FOR_RECORDINGS = ("view", "window")
_FOR_HEALTH_MODELS = (*_FOR_RECORDINGS, "scale", "healthy", "learn_from_target", "seed")


class Need(NamedTuple):
    """What a run must have for a setting to matter: in words, and as a test."""

    words: str
    is_met: Callable[[Config], bool]


def _has_kernel(config: Config) -> bool:
    if config.discrepancy is not None:
        return False
    return str(config.method) in _WITH_KERNELS or str(config.method) not in NAMES


def _has_several_heads(config: Config) -> bool:
    return config.adapts and not config.row.merge_sources


def _has_terms(config: Config) -> bool:
    return bool(config.row.terms)


_SOFT_LABELS = Need("soft labels", lambda config: config.soft_labels is not None)
_SEVERAL_HEADS = Need("a head for each source, as in mssa", _has_several_heads)
_NEEDS = {
    "soft_k": _SOFT_LABELS,
    "soft_mu": _SOFT_LABELS,
    "gamma": Need("a method with a ramp, such as mssa", lambda c: _has_terms(c) and c.row.ramp),
    "bandwidth": Need("a built-in kernel, such as mssa's", _has_kernel),
    "target_gradient": Need("a method that adapts", lambda config: config.adapts),
    "vote_sharpness": Need(
        _SEVERAL_HEADS.words,
        lambda c: _has_several_heads(c) or c.vote_sharpness in (0, Config.vote_sharpness),
    ),
    "discrepancy_settings": Need("a discrepancy", lambda config: config.discrepancy is not None),
    "network": Need("the built-in extractor", lambda config: config.extractor is None),
}
_OWN_RATE = Need(
    "an optimizer that takes the rate from jaxpump, such as optax.adamw left uncalled",
    lambda config: isinstance(config.optimizer, str) or callable(config.optimizer),
)
# A single fit documents these as ignored, or as a control. Only sweeping them is a mistake.
_NEEDS_IN_A_SWEEP = {
    "trade_off": Need("a method that adapts", _has_terms),
    "weight_decay": Need("a built-in optimizer", lambda config: isinstance(config.optimizer, str)),
    "vote_sharpness": _SEVERAL_HEADS,
    "share_pseudo_labels": _SEVERAL_HEADS,
    "learning_rate": _OWN_RATE,
    "decay": _OWN_RATE,
    "decay_after": _OWN_RATE,
}


def refuse_unread(configs: Sequence[Config], swept: Collection[str] = ()) -> None:
    """Refuse a setting that was given or `swept`, and that none of `configs` reads."""
    given = {*swept, *(name for config in configs for name in config.given)}
    needs = _NEEDS | {name: need for name, need in _NEEDS_IN_A_SWEEP.items() if name in swept}
    for name, need in needs.items():
        if name in given and not any(need.is_met(c) or name in c.row.settings for c in configs):
            raise InputError(
                f"{name} changes nothing without {need.words}. Add that, or leave it out."
            )


def refuse_unread_by_arrays(config: Config) -> None:
    """Refuse a setting that only says how to cut recordings."""
    unread = (name for name in config.given if name in _FOR_RECORDINGS)
    _refuse(unread, "for windows that you have prepared", "Give recordings, or leave it out")


def refuse_unread_by_health_model(config: Config) -> None:
    """Refuse a setting of the network or its training, unless it only turns a part off."""
    wanted = [name for name in config.given if getattr(config, name) is not False]
    unread = (name for name in wanted if name not in _FOR_HEALTH_MODELS)
    fix = "Label a fault too, or leave it out"
    _refuse(unread, "in a health model, which is what healthy recordings alone give", fix)


def _refuse(names: Iterable[str], where: str, fix: str) -> None:
    for name in names:
        raise InputError(f"{name} changes nothing {where}. {fix}.")
