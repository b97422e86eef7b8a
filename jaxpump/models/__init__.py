"""The built-in extractors and the classifier heads.

Only `Extractor` and `Heads` need JAX, so they load on first use.
"""

from typing import TYPE_CHECKING

from jaxpump.lazy import lazy_names
from jaxpump.models.geometry import BlockGeometry, averaging_matrix, block_geometry
from jaxpump.models.spec import (
    DEFAULT_NETWORK,
    DENSE_NETWORK,
    PAPER_NETWORK,
    WAVEFORM_NETWORK,
    Block,
    Network,
    choose_network,
    network_from_json,
    network_to_json,
)

if TYPE_CHECKING:
    from jaxpump.models.network import Extractor, Heads

__all__ = [
    "DEFAULT_NETWORK",
    "DENSE_NETWORK",
    "PAPER_NETWORK",
    "WAVEFORM_NETWORK",
    "Block",
    "BlockGeometry",
    "Extractor",
    "Heads",
    "Network",
    "averaging_matrix",
    "block_geometry",
    "choose_network",
    "network_from_json",
    "network_to_json",
]
__getattr__ = lazy_names(__name__, dict.fromkeys(("Extractor", "Heads"), "network"))
