"""Parsing the segments of a JPEG file, and repairing a file whose headers are malformed."""

import re
from collections.abc import Iterator

from ...errors import ImageError
from .base import TRUNCATED

START_OF_SCAN, END_OF_IMAGE = 0xDA, 0xD9
APP0, APP1, APP2, APP14 = 0xE0, 0xE1, 0xE2, 0xEE
FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
"""The markers of a frame header, one for each way of coding the pixels."""
PROGRESSIVE_MARKERS = frozenset({0xC2, 0xCA})
END = bytes([0xFF, END_OF_IMAGE])

_FIRST_ARITHMETIC_MARKER = 0xC9
# Huffman tables, arithmetic conditioning, quantisation tables and the restart interval.
_TABLE_MARKERS = {0xC4, 0xCC, 0xDB, 0xDD}
# What may follow 0xFF without starting a segment: a stuffed zero, a restart, padding.
_NOT_SEGMENTS = frozenset({0x00, 0x01, *range(0xD0, 0xD9), 0xFF})
_SEGMENT_START = re.compile(rb"\xff[^%b]" % bytes(_NOT_SEGMENTS))
_JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
_COEFFICIENTS = 64
_FEW_ZEROS = 8


def segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield each segment's marker, and where its content starts and ends.

    Whatever lies between two segments is passed over, be it a scan's pixels or stray bytes.
    """
    start, size = 2, len(data)
    while start + 1 < size:
        marker = data[start + 1]
        if data[start] != 0xFF or marker in _NOT_SEGMENTS:
            found = _SEGMENT_START.search(data, start)
            start = found.start() if found else size
        elif marker == END_OF_IMAGE:
            yield marker, start + 2, start + 2
            return
        elif start + 3 < size:
            end = start + 2 + (data[start + 2] << 8 | data[start + 3])
            yield marker, start + 4, end
            start = end
        else:
            return


def repaired(data: bytes, frame_marker: int, components: int) -> tuple[bytes, bool]:
    """Copy the segments that the pixels depend on, mending the fields that cameras get wrong.

    Return the copy, which has no end marker, and whether the file had one after its last scan.
    """
    parts: list[bytes] = [data[:2]]
    finished: set[tuple[int, int]] = set()  # (component, coefficient) pairs fully coded so far.
    for marker, start, end in segments(data):
        segment = data[start - 4 : end]
        if marker == END_OF_IMAGE:
            return b"".join(parts), True
        if marker in FRAME_MARKERS or marker in _TABLE_MARKERS:
            parts.append(segment)
        elif marker == APP0 and data.startswith(b"JFIF\0", start):
            parts.append(_JFIF)  # A standard header, since libjpeg warns of odd versions.
        elif marker == APP14 and data.startswith(b"Adobe", start) and len(segment) >= 16:
            # Replace an invalid colour transform by the only one that fits: 1 (YCbCr) for three
            # components, and 2 (YCCK) for four. 0, which means no transform, stays.
            parts.append(segment[:15] + bytes([segment[15] and components // 2]) + segment[16:])
        elif marker == START_OF_SCAN:
            if frame_marker not in PROGRESSIVE_MARKERS:
                segment = segment[:-3] + bytes([0, _COEFFICIENTS - 1, 0])
            following = _SEGMENT_START.search(data, end)
            parts += segment, data[end : following.start() if following else None]
            finished |= _completed_coefficients(segment)
            if len(finished) == components * _COEFFICIENTS:
                if following and following[0] == END:
                    continue
                if frame_marker >= _FIRST_ARITHMETIC_MARKER and not following:
                    break  # Arithmetic decoding cannot tell whether its input stops early.
                return b"".join(parts[:-1]) + _without_padding(parts[-1]), False
    raise ImageError(TRUNCATED)


def _completed_coefficients(scan_header: bytes) -> set[tuple[int, int]]:
    """Return the (component, DCT coefficient) pairs whose least significant bit a scan codes."""
    first, last, bits = scan_header[-3:]
    if bits & 0x0F:
        return set()
    return {(name, index) for name in scan_header[5:-3:2] for index in range(first, last + 1)}


def _without_padding(scan: bytes) -> bytes:
    """Drop the zeros that fill a half-written file, since they would decode as pixels."""
    # A whole scan may itself end in a few zeros, and one of them may come before any padding.
    length = len(scan.rstrip(b"\0"))
    return scan if len(scan) - length <= _FEW_ZEROS else scan[: length + 1]
