"""Files to recordings: manifests, pattern folders, the UCI rig and single files."""

from jaxpump.data.conditions import matches, parse_conditions, select
from jaxpump.data.dataset import read_dataset
from jaxpump.data.options import ReadOptions
from jaxpump.data.recordings import TableColumn, read_recording, read_table
from jaxpump.data.units import to_base
from jaxpump.names import canonical

__all__ = [
    "ReadOptions",
    "TableColumn",
    "canonical",
    "matches",
    "parse_conditions",
    "read_dataset",
    "read_recording",
    "read_table",
    "select",
    "to_base",
]
