"""One spelling and one order for the names that users write, and lists of them for messages."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?")
HEALTHY_NAMES = ("healthy", "health", "normal", "good", "ok", "baseline", "n", "h")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\u200b\ufeff]")


def tidy(text: object) -> str:
    """Drop stray spaces and compose accents, so that text that looks equal is equal."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", str(text))).split())


def canonical(value: object) -> str:
    """One spelling for a condition's key or value: `600.0` is `600` and `Hot` is `hot`."""
    return _canonical(str(value))


@lru_cache(maxsize=1 << 14)
def _canonical(written: str) -> str:
    text = unicodedata.normalize("NFKC", tidy(written)).lower()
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
