"""The built-in extractors and the classifier heads.

Only `Extractor` and `Heads` need JAX, so they load on first use.
"""

from typing import TYPE_CHECKING

from jaxpump.lazy import lazy_names

if TYPE_CHECKING:
    from jaxpump.models.geometry import BlockGeometry as BlockGeometry
    from jaxpump.models.geometry import averaging_matrix as averaging_matrix
    from jaxpump.models.geometry import block_geometry as block_geometry
    from jaxpump.models.network import Extractor as Extractor
    from jaxpump.models.network import Heads as Heads
    from jaxpump.models.spec import DEFAULT_NETWORK as DEFAULT_NETWORK
    from jaxpump.models.spec import DENSE_NETWORK as DENSE_NETWORK
    from jaxpump.models.spec import PAPER_NETWORK as PAPER_NETWORK
    from jaxpump.models.spec import WAVEFORM_NETWORK as WAVEFORM_NETWORK
    from jaxpump.models.spec import Block as Block
    from jaxpump.models.spec import Network as Network
    from jaxpump.models.spec import choose_network as choose_network
    from jaxpump.models.spec import network_from_json as network_from_json
    from jaxpump.models.spec import network_to_json as network_to_json

__getattr__, __dir__, __all__ = lazy_names(__name__)
