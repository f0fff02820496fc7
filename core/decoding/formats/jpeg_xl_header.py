"""The header of a JPEG XL codestream (ISO/IEC 18181-1), which imagecodecs does not report.

The size has to be known before decoding, so that a picture over the limit is refused.
"""

from typing import NamedTuple

from ...errors import ImageError
from ..profiles import DISPLAY_P3_PRIMARIES, SRGB_PRIMARIES, SRGB_TRANSFER

_ASPECT_RATIOS = {1: (1, 1), 2: (12, 10), 3: (4, 3), 4: (3, 2), 5: (16, 9), 6: (5, 4), 7: (2, 1)}
# The standard's U32 coding: two bits select one of four pairs (offset, n), and the value is that
# offset plus the next n bits.
_SIDE = (1, 9), (1, 13), (1, 18), (1, 30)
_PREVIEW_SIDE = (1, 6), (65, 8), (321, 10), (1345, 12)
_PREVIEW_EIGHTHS = (16, 0), (32, 0), (1, 5), (33, 9)
_ENUMERATION = (0, 0), (1, 0), (2, 4), (18, 6)
_RGB, _GREY = 0, 1
_ALPHA, _SPOT_COLOUR, _COLOUR_FILTER = 0, 2, 5
_D65, _CUSTOM, _P3 = 1, 2, 11


class Header(NamedTuple):
    size: tuple[int, int]
    orientation: int = 1
    animated: bool = False
    primaries: int = SRGB_PRIMARIES
    """Numbered as in ITU-T H.273, as is the transfer function."""
    transfer: int = SRGB_TRANSFER


class _BitReader:
    """A stream of bits, each byte's lowest first."""

    def __init__(self, data: bytes) -> None:
        self._value, self._left = int.from_bytes(data, "little"), 8 * len(data)

    def take(self, count: int) -> int:
        if count > self._left:
            raise ImageError("the JPEG XL header is damaged, cut short or unsupported")
        taken = self._value & (1 << count) - 1
        self._value, self._left = self._value >> count, self._left - count
        return taken

    def flag(self) -> bool:
        return bool(self.take(1))

    def number(self, *choices: tuple[int, int]) -> int:
        offset, count = choices[self.take(2)]
        return offset + self.take(count)


def read_header(codestream: bytes) -> Header:
    """Read the first fields of a codestream, up to its colour encoding."""
    bits = _BitReader(codestream[2:])
    size = _size(bits)
    if bits.flag():  # Everything else has its default.
        return Header(size)
    orientation, animated = 1, False
    if bits.flag():
        orientation = 1 + bits.take(3)
        if bits.flag():
            _size(bits)  # The size at which to display it.
        if bits.flag():
            _skip_preview_size(bits)
        if animated := bits.flag():
            _skip_timing(bits)
    _skip_bit_depth(bits)
    bits.flag()  # Whether 16-bit buffers suffice.
    for _ in range(bits.number((0, 0), (1, 0), (2, 4), (1, 12))):
        _skip_extra_channel(bits)
    bits.flag()  # Whether the samples are stored as XYB.
    return Header(size, orientation, animated, *_colour_encoding(bits))


def _size(bits: _BitReader) -> tuple[int, int]:
    in_eighths = bits.flag()

    def side() -> int:
        return 8 * (1 + bits.take(5)) if in_eighths else bits.number(*_SIDE)

    height = side()
    if ratio := _ASPECT_RATIOS.get(bits.take(3)):
        return height * ratio[0] // ratio[1], height
    return side(), height


def _skip_preview_size(bits: _BitReader) -> None:
    side = _PREVIEW_EIGHTHS if bits.flag() else _PREVIEW_SIDE
    bits.number(*side)
    if bits.take(3) not in _ASPECT_RATIOS:
        bits.number(*side)


def _skip_timing(bits: _BitReader) -> None:
    bits.number((100, 0), (1000, 0), (1, 10), (1, 30))  # Ticks per second, as a fraction.
    bits.number((1, 0), (1001, 0), (1, 8), (1, 10))
    bits.number((0, 0), (0, 3), (0, 16), (0, 32))  # Loops.
    bits.flag()  # Whether frames have time codes.


def _skip_bit_depth(bits: _BitReader) -> None:
    is_float = bits.flag()
    bits.number((0, 0), (0, 0), (0, 0), (1, 6))
    bits.take(4 if is_float else 0)  # The bits of the exponent.


def _skip_extra_channel(bits: _BitReader) -> None:
    if bits.flag():  # Plain 8-bit opacity.
        return
    kind = bits.number(*_ENUMERATION)
    _skip_bit_depth(bits)
    bits.number((0, 0), (3, 0), (4, 0), (1, 3))  # Its subsampling.
    bits.take(8 * bits.number((0, 0), (0, 4), (16, 5), (48, 10)))  # Its name.
    bits.take({_ALPHA: 1, _SPOT_COLOUR: 64}.get(kind, 0))
    if kind == _COLOUR_FILTER:
        bits.number((1, 0), (0, 2), (3, 4), (19, 8))


def _colour_encoding(bits: _BitReader) -> tuple[int, int]:
    """Return the primaries and the transfer function: sRGB's unless they have standard names."""
    srgb = SRGB_PRIMARIES, SRGB_TRANSFER
    if bits.flag() or bits.flag():  # The default, or else an ICC profile follows.
        return srgb
    space = bits.number(*_ENUMERATION)
    if space not in (_RGB, _GREY) or bits.number(*_ENUMERATION) != _D65:
        return srgb
    primaries = bits.number(*_ENUMERATION) if space == _RGB else SRGB_PRIMARIES
    if primaries == _CUSTOM:
        return srgb
    is_plain_gamma = bits.flag()
    transfer = SRGB_TRANSFER if is_plain_gamma else bits.number(*_ENUMERATION)
    return DISPLAY_P3_PRIMARIES if primaries == _P3 else primaries, transfer
