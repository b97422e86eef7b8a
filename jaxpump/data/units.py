"""Units in column headers, and their conversion to MPa, seconds, rpm and degrees."""

import math
import re

from jaxpump.names import tidy

_PRESSURES = {
    **dict.fromkeys(("mpa", "megapascal", "megapascals", "n/mm2"), 1),
    **dict.fromkeys(("kpa", "kilopascal", "kilopascals", "kn/m2"), 1e-3),
    **dict.fromkeys(("hpa", "hectopascal", "mbar", "millibar", "millibars"), 1e-4),
    **dict.fromkeys(("pa", "pascal", "pascals", "n/m2"), 1e-6),
    **dict.fromkeys(("bar", "bars"), 0.1),
    **dict.fromkeys(("psi", "lbf/in2", "lb/in2"), 6.894757293168e-3),
    **dict.fromkeys(("kgf/cm2", "kg/cm2", "kp/cm2"), 0.0980665),
    **dict.fromkeys(("torr", "mmhg"), 1.333224e-4),
    **{"atm": 0.101325, "ksi": 6.894757293168, "inhg": 3.386389e-3, "inh2o": 2.490889e-4},
    **{"mh2o": 9.80665e-3, "mmh2o": 9.80665e-6},
}
_REFERENCES = {
    "": None,
    **dict.fromkeys(("g", "gauge", "rel", "(g)", "(gauge)"), "gauge"),
    **dict.fromkeys(("a", "abs", "(a)", "(abs)"), "absolute"),
}
_MEASURED_FROM = {unit + end: kind for unit in _PRESSURES for end, kind in _REFERENCES.items()}
_FACTORS: dict[str, dict[str, float]] = {
    "MPa": {unit + end: factor for unit, factor in _PRESSURES.items() for end in _REFERENCES},
    "s": {
        **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
        **dict.fromkeys(("ms", "msec", "msecs", "millis", "millisec", "milliseconds"), 1e-3),
        **{"millisecond": 1e-3, "millitm": 1e-3, "microsecond": 1e-6, "nsec": 1e-9, "nsecs": 1e-9},
        **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
        **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
        **dict.fromkeys(("min", "mins", "minute", "minutes"), 60),
        **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
        **dict.fromkeys(("day", "days"), 86400),
    },
    "rpm": {
        **dict.fromkeys(("rpm", "1/min", "r/min", "u/min", "rev/min", "min-1", "min^-1"), 1),
        **dict.fromkeys(("hz", "1/s", "rps", "rev/s"), 60),
        "rad/s": 30 / math.pi,
    },
    "deg": {**dict.fromkeys(("deg", "degree", "degrees", "°"), 1), "rad": 180 / math.pi},
}
_BASES = {unit: (float(f), base) for base, units in _FACTORS.items() for unit, f in units.items()}
_OTHERS = {"g", "v", "mv", "volt", "volts", "a", "ma", "w", "kw", "n", "nm", "k", "°c", "%", "-"}
_OTHERS |= {"m/s2", "m/s²", "m/s^2", "m/s", "mm/s", "mm", "μm", "l/min", "lpm", "m3/s", "khz"}
_BRACKETS = str.maketrans("\uff08\uff09\uff3b\uff3d\u3010\u3011", "()[][]")  # East Asian.
RATE_NAMES = {"fs", "sr", "rate", "samplerate", "samplingrate"}
RATE_NAMES |= {"samplefrequency", "samplingfrequency", "samplingfreq"}
STEP_NAMES = {"dt", "deltat", "deltax", "increment", "xincrement", "xincr", "tinc"}
STEP_NAMES |= {"sampleinterval", "samplinginterval", "sampleperiod", "samplingperiod"}
TIMING_NAMES = RATE_NAMES | STEP_NAMES
TIME_WORDS = {"time", "times", "timestamp", "timestamps", "elapsed", "zeit", "t", "czas", "čas"}
TIME_WORDS |= {"tiempo", "tempo", "tijd", "tid", "aika", "zaman", "время", "时间", "時間", "시간"}
TIME_NAMES = TIME_WORDS - {"t", "tempo"} | {"datetime", "seconds", "xvalue", "elapsedtime"}


def to_base(unit: str | None) -> tuple[float, str | None]:
    """The factor to `MPa`, `s`, `rpm` or `deg` and that unit; `(1, unit)` for any other."""
    if unit and unit.startswith("mPa"):  # Only here does the letter case matter.
        return 1e-9, "MPa"
    return _BASES.get(_spelling(unit or ""), (1.0, unit))


def pressure_reference(unit: str | None) -> str | None:
    """`gauge` or `absolute`, for a unit of pressure that says so."""
    return _MEASURED_FROM.get(_spelling(unit or ""))


def hertz(unit: str | None) -> float:
    """The factor from a rate's unit to Hz."""
    if unit == "mHz":
        return 1e-3
    prefix = re.fullmatch(r"([km])(hz|sa?/s)", (unit or "").casefold())
    return {"k": 1e3, "m": 1e6}[prefix[1]] if prefix else 1.0


def _spelling(unit: str) -> str:
    return re.sub(r" |\^(?=2)", "", unit.casefold().replace("²", "2"))


def is_unit(text: str) -> bool:
    """Whether a cell holds only a unit: a common one, or anything in brackets but a number."""
    known = _spelling(text) in _BASES or text.casefold() in _OTHERS
    return known or bool(re.fullmatch(r"[\[(](?![\d.,]+[\])]).*[\])]", text))


def split_unit(title: str) -> tuple[str, str | None]:
    """Part a header such as `p [bar]`, `p (bar)`, `p/bar` or `p_bar` into name and unit."""
    title = tidy(title).translate(_BRACKETS)
    if re.search(r"[\[(][\d, ]+[\])]$", title):  # An index, as in `p[0]`.
        return title, None
    if match := re.fullmatch(r"(.+?) ?(?:\[([^\[]*)\]|\(((?:[^()]|\([^()]*\))*)\))", title):
        return match[1], (match[2] or match[3] or "").strip() or None
    for mark in re.finditer(r" in |, ?| ?/ ?|[ _]", title):
        name, unit = title[: mark.start()], title[mark.end() :]
        _, base = _BASES.get(_spelling(unit), (1, None))
        # `p_s` and `p_atm` are pressures' names; neither `t_rpm` nor `run_600_rpm` is a speed.
        if unit.casefold() == "atm" or (base == "s") != bool(TIME_WORDS & set(words(name))):
            continue
        if name and base and not (base == "rpm" and name[-1].isdigit()):
            return name, unit
    return title, None


def name_key(name: str) -> str:
    """A name without its spaces, marks and digits: `Sample rate` is `samplerate`."""
    return "".join(words(name))


def words(name: str) -> list[str]:
    """The lower-case words of a name: `ShaftSpeed_2` has `shaft` and `speed`."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
