"""Open a finished sweep's folder, of any released format."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jaxpump.diagnosis.model import Model
from jaxpump.errors import InputError
from jaxpump.fitting.resume import TRAINING_VERSION
from jaxpump.store.bundle import holds_bundle
from jaxpump.store.out_folder import CHECKPOINT, RANKING, RESULTS, best_folders
from jaxpump.store.run_folder import load
from jaxpump.sweeps import format_1
from jaxpump.sweeps.folder import SweepFolder, csv_table
from jaxpump.sweeps.result import SweepResult
from jaxpump.sweeps.text import SweepTables


def load_sweep(path: str | Path, *, extractor: Any = None) -> SweepResult:
    """Open the folder of a finished sweep: its tables, its report and its chosen models.

    It needs no data, trains nothing and changes nothing. A sweep of an extractor of your own
    needs that again, as `load` does.
    """
    folder = SweepFolder(Path(path))
    tables = tables_from(read_tables(folder))
    return SweepResult(**vars(tables), models=load_models(folder, tables, lambda _: extractor))


def read_tables(folder: SweepFolder) -> dict[str, Any]:
    """A finished sweep's tables, as JSON data that hosts can share."""
    header = folder.header()
    if header is None:
        raise InputError(f"{folder.path} holds no sweep. Give the folder that one wrote as --out.")
    if not folder.finished:
        raise InputError(
            f"The sweep in {folder.path} has no tables or no report: it is running, or stopped "
            f"after {len(folder.entries()):,} runs. Repeat its command to finish it."
        )
    rule = format_1.ranked_by(folder) if header["format_version"] == 1 else header
    return {
        "runs": folder.read(RESULTS),
        "ranking": folder.read(RANKING),
        "rule": rule["rule"],
        "rule_title": rule["rule_title"],
        "outdated": header["training"] != TRAINING_VERSION,
    }


def tables_from(stored: Mapping[str, Any]) -> SweepTables:
    """The tables that `read_tables` read."""
    runs, ranking = csv_table(stored["runs"]), csv_table(stored["ranking"])
    swept = list(runs.columns[2 : runs.columns.get_loc("seed")])
    return SweepTables(**{**stored, "runs": runs, "ranking": ranking}, swept=swept)


def load_models(
    folder: SweepFolder, tables: SweepTables, extractor_of: Callable[[int], Any]
) -> dict[str, Model]:
    """Each target's chosen model. `extractor_of` gives a setting's own extractor, or `None`."""
    firsts = tables.ranking[tables.ranking["rank"] == 1]
    targets = list(firsts["target"])
    return {
        target: load(run, extractor=extractor_of(setting))
        for target, setting, run in zip(
            targets, firsts["setting"], best_folders(folder.path, targets), strict=True
        )
        if holds_bundle(run / CHECKPOINT)
    }
