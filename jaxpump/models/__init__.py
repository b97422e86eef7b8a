"""The 1-D CNN extractor and the classifier heads."""

from jaxpump.models.geometry import BlockGeometry, averaging_matrix, block_geometry
from jaxpump.models.network import Extractor, Heads
from jaxpump.models.spec import DEFAULT_NETWORK, PAPER_NETWORK, Block, Network

__all__ = [
    "DEFAULT_NETWORK",
    "PAPER_NETWORK",
    "Block",
    "BlockGeometry",
    "Extractor",
    "Heads",
    "Network",
    "averaging_matrix",
    "block_geometry",
]
