"""The verdict on one recording."""

from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from jaxpump.diagnosis.indicator_value import IndicatorValue


class Leak(NamedTuple):
    """An estimated leak flow and the ends of its 90 % interval, in L/min."""

    flow: float
    low: float
    high: float


class Diagnosis(NamedTuple):
    """The verdict on one recording.

    Attributes:
        name: The recording's name.
        label: The most probable class.
        confidence: Its probability: the mean over the windows, or in a health model the one that
            `deviation` gives.
        uncertain: The label is likely to be wrong.
        novelty: Near 0 for a recording just like that class, and near 1 for one like none.
        probs: `[windows, classes]`.
        starts: The second at which each window starts.
        reason: Why it is uncertain, such as `other speed` or `unfamiliar`; otherwise empty.
        deviation: How far it is from healthy, where 1 is the alarm limit; with an `onset`, of the
            part in alarm. `None` if the model has no healthy class.
        deviations: The same for each window.
        onset: The second of its file at which an alarm begins, if it starts healthy.
        alarm: All or part of it is not healthy. Always false if the model has no healthy class.
        pooled: The probabilities of the whole recording, `[classes]`.
        leak: Given by a model that learnt its faults from simulation.
        machine: The machine that was recorded, if it is named.
        time: When its file began.
        domain: The index of the domain at which it was diagnosed.
        rpm: The shaft speed that was used, if any.
        indicator: The one that is furthest from healthy, with its value and the healthy one.
        window: A typical window of the recording, or of its part in alarm.
    """

    name: str
    label: Any
    confidence: float
    uncertain: bool
    novelty: float
    probs: np.ndarray
    starts: np.ndarray
    reason: str = ""
    deviation: float | None = None
    deviations: np.ndarray | None = None
    onset: float | None = None
    alarm: bool = False
    pooled: np.ndarray = np.zeros(0)
    leak: Leak | None = None
    machine: str | None = None
    time: datetime | None = None
    domain: int = -1
    rpm: float | None = None
    indicator: IndicatorValue | None = None
    window: np.ndarray | None = None

    def row(self) -> dict[str, Any]:
        """The verdict as JSON data, without what it holds for each window."""
        return {
            "file": self.name,
            "label": self.label,
            "confidence": self.confidence,
            "uncertain": self.uncertain,
            "reason": self.reason,
            "novelty": self.novelty,
            "deviation": self.deviation,
            "onset": self.onset,
            "alarm": self.alarm,
            "windows": len(self.probs),
            "leak": self.leak and list(self.leak),
            "domain": self.domain,
            "rpm": self.rpm,
            "machine": self.machine,
            "time": self.time and self.time.isoformat(),
            "indicator": self.indicator and self.indicator._asdict(),
        }
