"""The built-in networks as plain data, read by Flax, checkpoints and the ONNX export alike."""

from collections.abc import Collection
from dataclasses import MISSING, dataclass, fields, replace
from numbers import Integral
from typing import Any

from jaxpump.errors import InputError

PRECISIONS = ("float32", "bfloat16")
_LONGEST_FRAME = 4096
# Always written, so that a network of release 0.1.0 keeps the description in its saved sweeps.
_FORMAT_1_FIELDS = {"channels", "kernel", "pool", "padded", "blocks", "positions", "features"}


@dataclass(frozen=True)
class Block:
    """Convolution, ReLU and max-pool.

    Attributes:
        channels: Filters in the convolution.
        kernel: Taps of a filter.
        pool: Size and stride of the max-pool.
        padded: Pad the input, so that the convolution gives `points // stride` outputs.
        stride: Points between two outputs of the convolution.
    """

    channels: int
    kernel: int
    pool: int = 2
    padded: bool = True
    stride: int = 1

    def __post_init__(self) -> None:
        _check_counts(self, "channels", "kernel", "pool", "stride")

    def __repr__(self) -> str:
        return _as_call(self)


@dataclass(frozen=True)
class Network:
    """An extractor: convolution blocks, an average over time, and a dense layer.

    Attributes:
        blocks: Convolution blocks, first to last. With none, the window is only flattened, and
            the network takes windows of one length.
        positions: How many segments the last block is averaged over. One forgets where a
            feature was, which suits waveforms; spectra need several.
        features: Width of a final dense layer with ReLU, or `None` for no such layer.
        normalise: Batch norm ahead of the dense layer. Its statistics are those of all domains
            together, and are stored for prediction.
        precision: Type of the products' operands in training, `float32` or `bfloat16`. Weights
            and predictions are in float32 either way.
        envelope: Frame length of a fixed filter bank ahead of the blocks, which then see the
            envelopes of half as many bands, at two points a frame.
        spectrum: Frame length of a fixed filter bank beside the blocks. The level and steadiness
            of half as many bands go straight to the dense layer.
    """

    blocks: tuple[Block, ...]
    positions: int = 1
    features: int | None = None
    normalise: bool = False
    precision: str = "float32"
    envelope: int | None = None
    spectrum: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "blocks", tuple(self.blocks))
        optional = ("features", "envelope", "spectrum")
        _check_counts(self, "positions", *(n for n in optional if getattr(self, n) is not None))
        for frame in filter(None, (self.envelope, self.spectrum)):
            if frame % 2 or frame > _LONGEST_FRAME:
                raise InputError(
                    f"A filter bank has frames of {frame} points. "
                    f"Give an even number of at most {_LONGEST_FRAME}."
                )
        if not self.blocks and self.positions != 1:
            raise InputError("A network with no blocks keeps every point. Leave out positions.")
        if self.precision not in PRECISIONS:
            known = " or ".join(PRECISIONS)
            raise InputError(f"Unknown precision '{self.precision}'. Use {known}.")

    def __repr__(self) -> str:
        return _as_call(self)


def _check_counts(layer: Block | Network, *names: str) -> None:
    for name in names:
        value = getattr(layer, name)
        if not isinstance(value, Integral) or value < 1:
            owner = type(layer).__name__
            raise InputError(f"{owner}'s {name} is {value!r}. Give a whole number of at least 1.")
        object.__setattr__(layer, name, int(value))


def _changed(layer: Block | Network, always: Collection[str] = ()) -> dict[str, Any]:
    """The fields that do not have their default, and those named in `always`."""
    names = [
        f.name for f in fields(layer) if getattr(layer, f.name) != f.default or f.name in always
    ]
    return {name: getattr(layer, name) for name in names}


def _as_call(layer: Block | Network) -> str:
    required = [field.name for field in fields(layer) if field.default is MISSING]
    arguments = [repr(v) if k in required else f"{k}={v!r}" for k, v in _changed(layer).items()]
    return f"{type(layer).__name__}({', '.join(arguments)})"


def network_to_json(network: Network) -> dict[str, Any]:
    """`network` as JSON data. A later field with a default leaves the result as it is."""
    blocks = tuple(_changed(block, _FORMAT_1_FIELDS) for block in network.blocks)
    return _changed(network, _FORMAT_1_FIELDS) | {"blocks": blocks}


def network_from_json(data: dict[str, Any]) -> Network:
    """The inverse of `network_to_json`."""
    rest = {name: value for name, value in data.items() if name != "blocks"}
    return Network(tuple(Block(**block) for block in data["blocks"]), **rest)


# The second block is unpadded because the DA-CNN paper takes 2 x 1024 to 32 x 254.
PAPER_NETWORK = Network((Block(16, 15), Block(32, 5, padded=False), Block(64, 3)))
DEFAULT_NETWORK = Network((Block(8, 9, 4), Block(16, 5, 2)), positions=32, features=64)
# The fused view's parts have different axes, so nothing is gained by sliding a kernel along it.
DENSE_NETWORK = Network((), features=64)
WAVEFORM_NETWORK = Network(
    (Block(16, 5), Block(32, 5)), features=64, normalise=True, envelope=16, spectrum=256
)


def choose_network(points: int, *, fixed_points: bool) -> Network:
    """The built-in network for a kind of window.

    Args:
        points: Length of a window.
        fixed_points: A point means the same in every window, as in a spectrum or a machine's
            cycle. Otherwise the window is a raw waveform, which may start anywhere.
    """
    return _positional_network(points) if fixed_points else _waveform_network(points)


def _waveform_network(points: int) -> Network:
    """A short window gets shorter frames, and the blocks see its samples themselves."""
    frame = min(1 << max(points.bit_length() - 2, 0), 256)
    return replace(
        WAVEFORM_NETWORK,
        envelope=WAVEFORM_NETWORK.envelope if points >= 256 else None,
        spectrum=frame if frame >= 16 else None,
    )


def _positional_network(points: int) -> Network:
    """A short window is pooled less."""
    if points >= 192:
        return DEFAULT_NETWORK
    first, second = DEFAULT_NETWORK.blocks
    blocks = (replace(first, pool=2), replace(second, pool=2 if points >= 96 else 1))
    return replace(DEFAULT_NETWORK, blocks=blocks)
