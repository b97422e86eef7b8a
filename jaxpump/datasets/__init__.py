"""The public rigs that the manual's figures use: where they come from, and where they are kept."""

from typing import TYPE_CHECKING

from jaxpump.lazy import lazy_names

if TYPE_CHECKING:
    from jaxpump.datasets.catalogue import RIGS as RIGS
    from jaxpump.datasets.catalogue import data_home as data_home
    from jaxpump.datasets.catalogue import rig_folder as rig_folder
    from jaxpump.datasets.fetching import download as download

__getattr__, __dir__, __all__ = lazy_names(__name__)
