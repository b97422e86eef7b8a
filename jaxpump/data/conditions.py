"""Operating conditions as canonical text, and choosing recordings by them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

from jaxpump.errors import InputError
from jaxpump.signals.recording import Recording

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
"""A number whose point or comma may mark decimals or thousands."""
MISSING = re.compile(r"[+-]?(nan|inf|infinity|∞)|n/?a|null|#[a-z/0]+[!?]?", re.IGNORECASE)
"""What programs write in place of a number."""
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\u200b\ufeff]")


def tidy(text: object) -> str:
    """Drop stray spaces and compose accents, so that text that looks equal is equal."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", str(text))).split())


def canonical(value: object) -> str:
    """One spelling for a condition's key or value: `600.0` is `600` and `Hot` is `hot`."""
    text = unicodedata.normalize("NFKC", tidy(value)).lower()
    return f"{Decimal(text).normalize() + 0:f}" if NUMBER.fullmatch(text) else text


def natural_key(text: str) -> tuple[float, list[tuple[str, int]]]:
    """Sort key that puts 900 before 1200, and `ch2` before `ch10`."""
    parts = re.findall(r"(\D*)(\d{0,18})", text.casefold())
    value = float(text) if NUMBER.fullmatch(text) else float("inf")
    return value, [(word, int(digits or 0)) for word, digits in parts]


def listing(names: Iterable[str], limit: int = 20) -> str:
    """Distinct names in natural order, shortened for a message."""
    ordered = sorted(set(names), key=natural_key)
    more = f" and {len(ordered) - limit} more" if len(ordered) > limit else ""
    return (", ".join(ordered[:limit]) or "none") + more


def parse_conditions(text: str) -> dict[str, str]:
    """Turn `rpm=500,pressure=10` into `{"rpm": "500", "pressure": "10"}`."""
    conditions: dict[str, str] = {}
    for part in text.split(","):
        key, _, value = map(canonical, part.partition("="))
        if not key or not value or "=" in value or key in conditions:
            raise InputError(
                f"Cannot read the conditions '{text}'. "
                "Give each name once with one value, as in rpm=500,pressure=10.5."
            )
        conditions[key] = value
    return conditions


def select(recordings: Sequence[Recording], conditions: Mapping[str, object]) -> list[Recording]:
    """The recordings that match all of `conditions`; an error if there are none."""
    wanted = {canonical(key): canonical(value) for key, value in conditions.items()}
    found = [
        {canonical(key): canonical(value) for key, value in recording.conditions.items()}
        for recording in recordings
    ]
    known = {key for each in found for key in each}
    if unknown := wanted.keys() - known:
        raise InputError(
            f"The data has no condition named {listing(unknown)}. Its conditions: {listing(known)}."
        )
    chosen = [
        r for r, each in zip(recordings, found, strict=True) if wanted.items() <= each.items()
    ]
    if not chosen:
        existing = (",".join(f"{key}={each.get(key, '')}" for key in wanted) for each in found)
        asked = ",".join(f"{key}={value}" for key, value in wanted.items())
        raise InputError(f"No recording has {asked}. The data has {listing(existing)}.")
    return chosen
