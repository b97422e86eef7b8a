"""One adaptation problem, real or rehearsed, with all that is solved before a network trains."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxpump.diagnosis.discriminant import Discriminant
from jaxpump.diagnosis.examples import Examples
from jaxpump.diagnosis.scaling import Scaling
from jaxpump.fitting.alignment import aligned_scaling, plain_scaling
from jaxpump.fitting.panel import Panel, Transfer
from jaxpump.fitting.placement import Placement, place
from jaxpump.train import Config, Data, make_data


class Problem(NamedTuple):
    """Domains are numbered with the sources first, then the targets or else any other condition.

    Attributes:
        sources: Labelled windows.
        targets: Windows whose labels are the discriminants' guesses, or zeros if nothing adapts.
        placements: What each target is judged to hold; none if nothing may adapt to them.
        members: The discriminants, with an offset for each domain.
    """

    sources: Sequence[Examples]
    targets: Sequence[Examples]
    placements: Sequence[Placement]
    members: Sequence[Discriminant]

    @property
    def domains(self) -> int:
        """How many there are."""
        return len(self.sources) + max(len(self.targets), 1)

    @property
    def classes(self) -> int:
        """How many there are."""
        return len(self.members[0].centres)

    def votes(self, windows: np.ndarray, domain: int) -> np.ndarray:
        """Each discriminant's logits, `[members, n, classes]`."""
        return np.array([member.logits(np, windows, domain) for member in self.members])

    def scaling(self, points: int, *, aligned: bool, z_score: bool) -> Scaling:
        """The preprocessing of a network that reads the first `points` of each window."""
        sources, targets = (
            [each._replace(windows=each.windows[:, :points]) for each in group]
            for group in (self.sources, self.targets)
        )
        if not aligned:
            return plain_scaling(sources, self.domains, z_score=z_score)
        placed = list(zip(targets, self.placements, strict=False))
        return aligned_scaling(sources, placed, self.domains, self.classes)

    def data(
        self, scaling: Scaling, config: Config, heads: int, scored: Sequence[tuple[np.ndarray, int]]
    ) -> Data:
        """The network's data. `scored` has the windows that it should predict, with their domains.

        Sources are repeated to fill `heads`, so that a rehearsal shares the real run's program.
        """
        sources = [(scaling.apply(s.windows, i), s.labels) for i, s in enumerate(self.sources)]
        targets = [
            scaling.apply(t.windows, i) for i, t in enumerate(self.targets, len(self.sources))
        ]
        guided = config.align and self.placements
        held = [placement.classes(self.classes) for placement in self.placements]
        return make_data(
            [sources[head % len(sources)] for head in range(heads)],
            np.concatenate(targets) if targets else None,
            validation=np.concatenate([scaling.apply(*each) for each in scored]),
            balance=config.balance,
            target_clusters=np.concatenate([t.labels for t in self.targets]) if guided else None,
            target_classes=np.max(held, axis=0) if guided else None,
        )


def solve(
    panel: Panel,
    transfer: Transfer,
    sources: Sequence[Examples],
    targets: Sequence[Examples],
    *,
    adapts: bool,
    known: Sequence[int | None] = (),
) -> Problem:
    """Place the `targets`, without their labels. `known` has any source at each one's condition."""
    targets = [target._replace(labels=np.zeros_like(target.labels)) for target in targets]
    if not (adapts and targets):
        unknown = max(len(targets), 1)
        members = [m.with_domains([0 * m.origin] * unknown, [1] * unknown) for m in panel.plain]
        return Problem(sources, targets, [], members)
    classes, found = len(panel.centred[0].centres), []
    for target, source in zip(targets, known or [None] * len(targets), strict=True):
        whole = source is None or len(np.unique(sources[source].labels)) == classes
        found.append(place(panel, transfer, target, source, whole=whole))
    placements, offsets, gains = zip(*found, strict=True)
    members = [
        member.with_domains([each[index] for each in offsets], [each[index] for each in gains])
        for index, member in enumerate(panel.centred)
    ]
    guessed = [
        t._replace(labels=t.per_window(p.labels)) for t, p in zip(targets, placements, strict=True)
    ]
    return Problem(sources, guessed, placements, members)
