"""The public rigs that the manual's figures use: where they come from, and where they are kept."""

from typing import TYPE_CHECKING

from jaxpump.lazy import lazy_names

if TYPE_CHECKING:
    from jaxpump.datasets.catalogue import RIGS as RIGS
    from jaxpump.datasets.fetching import download as download
    from jaxpump.datasets.folders import data_home as data_home
    from jaxpump.datasets.folders import rig_folder as rig_folder

__getattr__, __dir__, __all__ = lazy_names(__name__)
