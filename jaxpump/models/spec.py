"""The built-in networks as plain data, read by Flax, checkpoints and the ONNX export alike."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Block:
    """Convolution, ReLU and max-pool. `padded` keeps the length through the convolution."""

    channels: int
    kernel: int
    pool: int = 2
    padded: bool = True


@dataclass(frozen=True)
class Network:
    """A 1-D CNN extractor.

    Attributes:
        blocks: Convolution blocks, first to last.
        positions: How many stretches the last block is averaged over. One forgets where a
            feature was, which suits waveforms; spectra need several.
        features: Width of a final dense layer with ReLU, or `None` for no such layer.
    """

    blocks: tuple[Block, ...]
    positions: int = 1
    features: int | None = None


# The second block is unpadded because the DA-CNN paper takes 2 x 1024 to 32 x 254.
PAPER_NETWORK = Network((Block(16, 15), Block(32, 5, padded=False), Block(64, 3)))
DEFAULT_NETWORK = Network((Block(8, 9, 4), Block(16, 5, 2)), positions=32, features=64)


def default_network(points: int) -> Network:
    """The network for windows whose points have a fixed meaning. Short ones are pooled less."""
    if points >= 192:
        return DEFAULT_NETWORK
    first, second = DEFAULT_NETWORK.blocks
    blocks = (replace(first, pool=2), replace(second, pool=2 if points >= 96 else 1))
    return replace(DEFAULT_NETWORK, blocks=blocks)
