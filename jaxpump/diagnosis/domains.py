"""The operating conditions that a model knows, and which of them a recording is at."""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from jaxpump.data import matches
from jaxpump.errors import InputError
from jaxpump.signals import Recording


class Domain(NamedTuple):
    """An operating condition that the model knows.

    Attributes:
        name: Such as `rpm=600`; empty for any other condition, in a model without a target.
        role: `source` or `target`.
        conditions: Those that tell it from the other domains.
        speeds: The lowest and highest rpm at which the model holds there, if speeds were known.
    """

    name: str
    role: str
    conditions: Mapping[str, str]
    speeds: tuple[float, float] | None = None

    def is_at(self, recording: Recording) -> bool:
        """Whether `recording` states this domain's conditions."""
        return matches(recording, self.conditions)

    def is_near(self, recording: Recording) -> bool:
        """The same, but for a speed that may be a little off."""
        if not (self.speeds and "rpm" in self.conditions):
            return False
        return matches(recording, {**self.conditions, "rpm": "{:f}..{:f}".format(*self.speeds)})


def find_domain(domains: Sequence[Domain], name: str | None, recording: Recording | None) -> int:
    """The index of the domain `name`, or else of that of `recording`, or of the target."""
    names = [domain.name for domain in domains]
    if name is not None:
        if name not in names:
            known = ", ".join(filter(None, names))
            raise InputError(f"Unknown source '{name}'. Use one of {known}.")
        return len(names) - 1 - names[::-1].index(name)
    if recording is not None:
        if at := [index for index, domain in enumerate(domains) if domain.is_at(recording)]:
            return at[-1]
        if near := [index for index, domain in enumerate(domains) if domain.is_near(recording)]:
            rpm = recording.rpm or 0
            gaps = {index: abs(geometric_mean(domains[index].speeds or ()) - rpm) for index in near}
            return min(reversed(near), key=gaps.__getitem__)
    targets = [domain.name for domain in domains if domain.role == "target"]
    if len(targets) > 1:
        subject = f"{recording.name} matches none" if recording else "Windows may be of any"
        raise InputError(
            f"{subject} of the model's targets: {', '.join(targets)}. Name one with --source."
        )
    return len(names) - 1
