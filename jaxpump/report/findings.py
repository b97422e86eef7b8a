"""Many diagnoses as a few findings: what is wrong with which machine, most pressing first."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from jaxpump.diagnosis.checks import BORDER, OF_THE_MEASUREMENT
from jaxpump.diagnosis.diagnosis import Diagnosis
from jaxpump.diagnosis.model import Model
from jaxpump.diagnosis.trend import Row, moment
from jaxpump.names import natural_key

MOST_EXPLAINED = 12
STATUSES = ("fault", "intermittent", "uncertain", "class", "healthy")
"""Most pressing first. A plain verdict is a `class` where no class is known to be healthy."""
_UNDATED = datetime.min.replace(tzinfo=UTC)


class Finding(NamedTuple):
    """Recordings of one machine that have one diagnosis.

    Attributes:
        status: One of `STATUSES`.
        rows: Their diagnoses. Of a machine with a name and times, only its latest count.
        number: The place of `lead` among all the diagnoses.
        lead: The latest of `rows`, or else the worst. The evidence shows this one.
    """

    status: str
    rows: list[Row]
    number: int
    lead: Row

    @property
    def machine(self) -> str:
        """Its name; empty if the recordings give none."""
        return self.lead.get("machine") or ""


def find(rows: Mapping[int, Row], healthy: Any, *, total: int) -> list[Finding]:
    """The findings among numbered diagnoses, most pressing first.

    Args:
        rows: The diagnoses, or at least the lead of each finding.
        healthy: The name of the healthy class, or `None`.
        total: How many there are in all. Of a few, each that names no machine stands by itself.
    """
    latest: dict[str, datetime] = {}
    for row in rows.values():
        if machine := row.get("machine"):
            latest[machine] = max(latest.get(machine, _UNDATED), moment(row))
    groups: dict[tuple[Any, ...], list[int]] = {}
    for index, row in rows.items():
        machine = row.get("machine") or ""
        if moment(row) in (_UNDATED, latest.get(machine, moment(row))):
            subject = machine or (index if total <= MOST_EXPLAINED else "")
            verdict = row["label"], row["uncertain"], row.get("alarm"), row.get("domain")
            key = status(row, healthy), subject, *verdict
            groups.setdefault(key, []).append(index)
    findings = []
    for (kind, *_), indices in groups.items():
        lead = max(indices, key=lambda i: (moment(rows[i]), *_severity(rows[i])))
        findings.append(Finding(kind, [rows[i] for i in indices], lead, rows[lead]))
    return sorted(findings, key=_urgency)


def status(row: Row, healthy: Any) -> str:
    """Which of `STATUSES` a diagnosis has. A fault may be sure although its name is not."""
    deviates = (row.get("deviation") or 0) > BORDER and row["reason"] not in OF_THE_MEASUREMENT
    if row["uncertain"] and not (deviates and row["alarm"]):
        return "uncertain"
    if healthy is None:
        return "class"
    return "fault" if row["label"] != healthy or row.get("alarm") else "healthy"


def healthy_label(model: Model) -> Any:
    """The name of the healthy class, or `None`."""
    return None if model.healthy is None else model.classes[model.healthy]


def to_explain(findings: list[Finding]) -> list[Finding]:
    """Those whose evidence is drawn: the most pressing, or a healthy one if all are."""
    return [each for each in findings if each.status != "healthy"][:MOST_EXPLAINED] or findings[:1]


def collect(
    model: Model, diagnoses: Iterable[Diagnosis]
) -> tuple[list[Row], dict[str, np.ndarray]]:
    """Each diagnosis as a row, and by its index the typical window of each that is explained.

    `diagnoses` is read once, and only a few windows are held at a time.
    """
    rows: list[Row] = []
    leads: dict[int, Row] = {}
    held: dict[int, Any] = {}

    def let_go() -> None:
        findings = find(leads, healthy_label(model), total=len(rows))
        for index in leads.keys() - {each.number for each in findings}:
            del leads[index]
        for index in held.keys() - {each.number for each in to_explain(findings)}:
            del held[index]

    for index, diagnosis in enumerate(diagnoses):
        rows.append(diagnosis.row())
        leads[index], held[index] = rows[index], diagnosis.window
        if len(held) > 2 * MOST_EXPLAINED:
            let_go()
    let_go()
    return rows, {str(index): window for index, window in held.items()}


def _severity(row: Row) -> tuple[float, float]:
    return row.get("deviation") or 0, row["confidence"]


def _urgency(finding: Finding) -> tuple[Any, ...]:
    lead = finding.lead
    worst = 0 if finding.status == "healthy" else lead.get("deviation") or 0
    return STATUSES.index(finding.status), -worst, natural_key(f"{finding.machine} {lead['label']}")
