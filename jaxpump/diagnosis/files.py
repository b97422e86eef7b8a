"""Diagnose many files and data sets, one recording at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxpump.data import ReadOptions, parse_conditions, select
from jaxpump.data.dataset import list_dataset
from jaxpump.data.entries import Entry
from jaxpump.data.manifest import is_manifest
from jaxpump.diagnosis.diagnosis import Diagnosis
from jaxpump.diagnosis.model import Model
from jaxpump.errors import InputError, naming
from jaxpump.signals import Recording


def diagnose_all(
    model: Model,
    paths: Iterable[Path],
    *,
    where: str | None = None,
    source: str | None = None,
    machine: str | None = None,
    **options: Any,
) -> Iterator[tuple[Recording, Diagnosis] | InputError]:
    """Each recording with its diagnosis, or the error that it gave. The rest go on regardless.

    Args:
        model: A model that was fitted on recordings.
        paths: Recordings, manifests and the folders that `read_dataset` takes.
        where: Keeps the recordings of a data set that match, such as `cooler=3`.
        source: As for `Model.diagnose`.
        machine: Likewise.
        **options: `ReadOptions` that differ from the fit's.
    """
    given = ReadOptions(**{name: value for name, value in options.items() if value is not None})
    conditions = parse_conditions(where) if where else {}
    for path in _expanded(paths):
        try:
            with naming(path):
                listed = _listed(path, given, model.reading)
                items = _matching(listed, conditions) if conditions else listed
        except InputError as error:
            yield error
            continue
        for item in items:
            try:
                recording = item if isinstance(item, Recording) else model.read(item, **options)
                yield recording, model.diagnose(recording, source=source, machine=machine)
            except InputError as error:
                yield error


def _expanded(paths: Iterable[Path]) -> Iterator[Path]:
    """Windows' shells leave wildcards to the program. Brackets are part of a name there."""
    for path in paths:
        pattern = str(path.relative_to(path.anchor)).replace("[", "[[]")
        is_glob = not path.exists() and {"*", "?"} & set(pattern)
        yield from (is_glob and sorted(Path(path.anchor).glob(pattern))) or [path]


def _listed(
    path: Path, given: ReadOptions, fitted: ReadOptions
) -> Sequence[Path | Entry | Recording]:
    """What `path` holds. Files are left unread, so that a large data set takes little memory."""
    if not (path.is_dir() or is_manifest(path)):
        return [path]
    options = replace(
        given, signal=given.signal or fitted.signal, label=given.label or fitted.label
    )
    return list_dataset(path, options, usual_pattern=fitted.pattern)


def _matching(
    items: Sequence[Path | Entry | Recording], conditions: dict[str, str]
) -> list[Path | Entry | Recording]:
    def outline(item: Path | Entry | Recording) -> Recording:
        if isinstance(item, Path):
            raise InputError("a lone file has no conditions. Drop --where, or give a data set.")
        return Recording(item.name, (), conditions=item.fields) if isinstance(item, Entry) else item

    outlines = {outline(item): item for item in items}
    return [outlines[chosen] for chosen in select(list(outlines), conditions)]
