"""The two facts that are read from EXIF and XMP: which way up a picture is, and when it was taken.

Pillow's parser is not used. It reports damage as warnings, which one thread cannot silence for
itself, and it takes longer than decoding a small JPEG.
"""

import re
import struct
from datetime import UTC, datetime

ORIENTATION_TAG = 0x0112
_EXIF_DIRECTORY_TAG = 0x8769
_TAKEN_TAG, _TAKEN_ZONE_TAG = 0x9003, 0x9011
_ASCII, _SHORT = 2, 3
_DATE_AND_TIME = re.compile(r"(\d{4})[:/-](\d\d)[:/-](\d\d)[ T](\d\d:\d\d:\d\d)", re.ASCII)
_XMP_ORIENTATION = re.compile(rb"""tiff:Orientation\s*(?:=\s*["']|>)\s*([1-8])""")
_ZONE = re.compile(r"[+-]([01]\d|2[0-3]):[0-5]\d", re.ASCII)


def stated_orientation(exif: bytes, xmp: bytes) -> int:
    """Return the orientation that EXIF states, or else XMP, or else 1."""
    stated = exif_orientation(exif) if exif else None
    if stated is None:
        return xmp_orientation(xmp) if xmp else 1
    return stated


def exif_orientation(exif: bytes) -> int | None:
    """Return the orientation in an EXIF block: None if there is none, or it is unreadable."""
    value = _tag(exif.removeprefix(b"Exif\0\0"), ORIENTATION_TAG)
    return value if isinstance(value, int) else None


def xmp_orientation(xmp: bytes) -> int:
    """Return the orientation in an XMP packet, or 1."""
    match = _XMP_ORIENTATION.search(xmp)
    return int(match[1]) if match else 1


def exif_from_text(text: str) -> bytes:
    """Read EXIF as ImageMagick keeps it in a PNG: a name, a length, and lines of hexadecimal."""
    try:
        return bytes.fromhex("".join(text.split()[2:]))
    except ValueError:
        return b""


def exif_taken(exif: bytes) -> str | None:
    """Return DateTimeOriginal as RFC 3339 text in UTC: None if it is absent or damaged."""
    exif = exif.removeprefix(b"Exif\0\0")
    directory = _tag(exif, _EXIF_DIRECTORY_TAG)
    if not isinstance(directory, int):
        return None
    return utc_time(_tag(exif, _TAKEN_TAG, directory), _tag(exif, _TAKEN_ZONE_TAG, directory))


def utc_time(local: object, zone: object) -> str | None:
    """Join EXIF's time and its offset from UTC. A time with no offset is taken as UTC.

    >>> utc_time("2024:05:31 01:30:00", "+02:00")
    '2024-05-30T23:30:00Z'
    """
    if not (match := _DATE_AND_TIME.match(str(local))):
        return None
    offset = zone if _ZONE.fullmatch(str(zone)) else "Z"
    try:
        moment = datetime.fromisoformat("{}-{}-{}T{}{}".format(*match.groups(), offset))
        return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
    except (ValueError, OverflowError):  # A camera whose clock was never set writes zeros.
        return None


def _tag(exif: bytes, tag: int, directory: int | None = None) -> int | str | None:
    """Return a tag's number or text from the IFD at offset `directory`, by default the first."""
    if not exif:
        return None
    order = "<" if exif.startswith(b"II") else ">"
    try:
        start: int = directory or struct.unpack_from(order + "I", exif, 4)[0]
        (entries,) = struct.unpack_from(order + "H", exif, start)
        for entry in range(start + 2, start + 2 + 12 * entries, 12):
            found, kind, length = struct.unpack_from(order + "HHI", exif, entry)
            if found != tag:
                continue
            (value,) = struct.unpack_from(order + ("H" if kind == _SHORT else "I"), exif, entry + 8)
            if kind != _ASCII:
                return value
            # Only a text of up to four bytes lies in the entry itself.
            place = value if length > 4 else entry + 8
            return exif[place : place + min(length, 64)].partition(b"\0")[0].decode("latin-1")
    except struct.error:
        pass
    return None
