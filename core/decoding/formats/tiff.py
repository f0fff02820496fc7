"""TIFF through tifffile, with the codecs of imagecodecs.

tifffile gives the samples as they are stored. What they mean is worked out here, from the tags.
"""

import math
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from imagecodecs import tiff_decode
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from ...arrays import Array, Bytes
from ...errors import ImageError
from ..metadata import ORIENTATION_TAG, utc_time, xmp_orientation
from ..orientation import apply_orientation, upright_size
from ..samples import alpha_to_uint8, to_uint8
from .base import MAX_PIXELS, TRUNCATED, Decoder, require_within_limit
from .quiet import quietly

_MAX_SAMPLE_BYTES = 32 * MAX_PIXELS
_READ_BYTES = 1 << 22
_XMP_TAG, _EXIF_TAG, _PROFILE_TAG, _NO_DATA_TAG, _DNG_VERSION_TAG = 700, 34665, 34675, 42113, 50706
_RAW_PHOTOMETRICS = {PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW}
_RAW_COMPRESSIONS = {32767, 32769, 32770, 32772, 34713, 65535}  # The camera makers' own.
_JPEG_COMPRESSIONS = {COMPRESSION.JPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG}
_LIBTIFF_COMPRESSIONS = {
    COMPRESSION.OJPEG,
    COMPRESSION.THUNDERSCAN,
    COMPRESSION.SGILOG,
    COMPRESSION.SGILOG24,
}
_LAB = {PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB}
_GREY = {PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE}
_ALPHAS = {EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA}


@quietly()
def open_tiff(file: BinaryIO) -> Decoder:
    """Read the header of a TIFF file, which may turn out to hold a camera's raw data."""
    # For these kinds of microscopy file, tifffile would go through every page at once.
    tiff = TiffFile(file, name="", is_lsm=False, is_scanimage=False, is_ndpi=False)
    if not tiff.pages:
        raise ImageError("the TIFF header is damaged, cut short or unsupported")
    first = tiff.pages.first
    raw_pages = [page for page in (first, *_sub_ifds(first)) if _is_raw(page)]
    if not raw_pages:
        return Tiff(file, tiff)
    from .raw import CameraRaw

    for page in raw_pages:
        _require_complete(page, tiff.filehandle.size)
    file.seek(0)
    return CameraRaw(file)


class Tiff(Decoder):
    """The first page of a file."""

    format = "TIFF"

    def __init__(self, file: BinaryIO, tiff: TiffFile) -> None:
        self._file, self._tiff = file, tiff
        self.page = page = tiff.pages.first
        stated = self._tag(ORIENTATION_TAG)
        self._orientation = stated if isinstance(stated, int) else xmp_orientation(self.xmp())
        self.size = upright_size((page.imagewidth, page.imagelength), self._orientation)
        require_within_limit(*self.size)
        if page.dtype is None or page.dtype.kind not in "buif":
            raise ImageError("its samples are not integers or floats of a supported size")
        self.is_deep = page.dtype.itemsize > 1
        tile_bytes = math.prod(page.chunks) * page.dtype.itemsize
        if max(page.nbytes, tile_bytes) > _MAX_SAMPLE_BYTES:
            raise ImageError(f"its samples are over the limit of {_MAX_SAMPLE_BYTES:,} bytes")

    def load(self, scale: int) -> Image.Image:
        picture = self._load_with_libtiff() if self.needs_libtiff() else self._load_samples()
        return apply_orientation(picture, self._orientation)

    def deep_samples(self) -> Array | None:
        return self._samples()[..., : self.colour_count()] if self.is_deep else None

    def memory(self, scale: int) -> int:
        copies = 3 if self.is_deep else 1  # Scaling works on copies.
        return copies * self.page.nbytes + super().memory(scale)

    @quietly()
    def frame_count(self) -> int:
        return len(self._tiff.pages)

    def xmp(self) -> bytes:
        value = self._tag(_XMP_TAG)
        return value.encode() if isinstance(value, str) else _as_bytes(value)

    def profile(self) -> bytes:
        return _as_bytes(self._tag(_PROFILE_TAG))

    def orientation(self) -> int:
        return 1

    def taken(self) -> str | None:
        exif = self._tag(_EXIF_TAG)
        if not isinstance(exif, dict):
            return None
        return utc_time(exif.get("DateTimeOriginal"), exif.get("OffsetTimeOriginal"))

    def no_data(self) -> float | None:
        """Return the value that GDAL declares to mean "nothing was measured here"."""
        with suppress(ValueError):
            return float(str(self._tag(_NO_DATA_TAG)).replace(",", "."))
        return None

    def colour_count(self) -> int:
        """How many of a pixel's samples, from the first, make up its colour."""
        page = self.page
        if page.photometric == PHOTOMETRIC.SEPARATED:
            return 4
        if page.photometric == PHOTOMETRIC.PALETTE or page.samplesperpixel < 3:
            return 1
        if page.photometric not in _GREY:
            return 3
        # GDAL marks the bands of any picture deeper than 8 bits as grey with extra samples.
        return 3 if self.is_deep and not _ALPHAS & set(page.extrasamples[:2]) else 1

    def alpha(self) -> tuple[int, bool] | None:
        """Which sample is the opacity, if any, and whether the colours are multiplied by it."""
        page = self.page
        first_extra = page.samplesperpixel - len(page.extrasamples)
        for place, meaning in enumerate(page.extrasamples, first_extra):
            if meaning != EXTRASAMPLE.UNSPECIFIED and place >= self.colour_count():
                return place, meaning == EXTRASAMPLE.ASSOCALPHA
        # Many programs write RGBA without saying what the fourth sample is.
        return (3, False) if page.photometric == PHOTOMETRIC.RGB and first_extra == 4 else None

    @quietly()
    def _tag(self, code: int) -> Any:
        """Return a tag's value: None if it is absent or damaged."""
        return self.page.tags.valueof(code)

    def needs_libtiff(self) -> bool:
        """Whether the page has one of the rare codings that tifffile does not turn into RGB."""
        page = self.page
        if page.compression in _JPEG_COMPRESSIONS:
            return page.shaped[0] > 1 and page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
        is_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and page.samplesperpixel > 1
        return is_ycbcr or page.compression in _LIBTIFF_COMPRESSIONS

    @quietly()
    def _load_with_libtiff(self) -> Image.Image:
        _require_complete(self.page, self._tiff.filehandle.size)
        self._file.seek(0)
        picture = Image.fromarray(tiff_decode(self._file.read(), asrgb=True)[..., :3])
        # libtiff mirrors the picture, but never turns it: it takes orientations 5 to 8 for 1 to 4.
        # Mirroring again gives the picture as it is stored.
        stated = self._tag(ORIENTATION_TAG)
        return (
            apply_orientation(picture, (stated - 1) % 4 + 1) if stated in range(1, 9) else picture
        )

    @quietly()
    def _samples(self) -> Array:
        """Decode to the shape (rows, columns, samples). Of a volume, take the first slice."""
        _require_complete(self.page, self._tiff.filehandle.size)
        planes = self.page.asarray(squeeze=False, maxworkers=1, buffersize=_READ_BYTES)[:, 0]
        return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)

    def _load_samples(self) -> Image.Image:
        samples = self._samples()
        picture = self._colours(samples[..., : self.colour_count()])
        if (alpha := self.alpha()) is None:
            return picture
        place, premultiplied = alpha
        if picture.mode not in ("L", "RGB"):
            picture = picture.convert("RGB")
        levels = alpha_to_uint8(self._expand_to_byte(samples[..., place]))
        mode = picture.mode + ("a" if premultiplied else "A")
        return Image.merge(mode, [*picture.split(), Image.fromarray(levels)])

    def _colours(self, samples: Array) -> Image.Image:
        page = self.page
        rows, columns, count = samples.shape
        if page.photometric == PHOTOMETRIC.PALETTE:
            return _from_palette(samples[..., 0], page.colormap)
        if page.photometric == PHOTOMETRIC.SEPARATED:
            if count < 4:
                raise ImageError("its inks are not cyan, magenta, yellow and black")
            return Image.frombytes("CMYK", (columns, rows), _high_bytes(samples).tobytes())
        if page.photometric in _LAB and count == 3:
            # Pillow takes a* and b* as signed bytes. ICC's form of them is offset by 128.
            offset = 128 if page.photometric == PHOTOMETRIC.ICCLAB else 0
            levels = _high_bytes(samples) ^ np.array([0, offset, offset], np.uint8)
            return Image.frombytes("LAB", (columns, rows), levels.tobytes())
        levels = to_uint8(self._expand_to_byte(samples), self.no_data())
        if count == 3:
            return Image.fromarray(levels)
        white_is_zero = page.photometric == PHOTOMETRIC.MINISWHITE
        return Image.fromarray(~levels[..., 0] if white_is_zero else levels[..., 0])

    def _expand_to_byte(self, samples: Array) -> Array:
        """Spread samples of fewer than 8 bits over the whole range of a byte."""
        bits = self.page.bitspersample
        if not isinstance(bits, int) or bits >= 8:
            return samples
        levels = np.linspace(0, 255, 1 << bits).round().astype(np.uint8)
        return levels[samples.view(np.uint8)]


def _sub_ifds(page: TiffPage) -> list[TiffPage]:
    with suppress(Exception):  # Damage to them does not concern the picture in `page`.
        return [each.aspage() for each in page.pages or ()]
    return []


def _is_raw(page: TiffPage) -> bool:
    return (
        _DNG_VERSION_TAG in page.tags
        or page.photometric in _RAW_PHOTOMETRICS
        or page.compression in _RAW_COMPRESSIONS
    )


def _require_complete(page: TiffPage, file_size: int) -> None:
    """Refuse a page whose strips or tiles are not all in the file: some codecs would fill in."""
    places = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    # tifffile measures uncompressed pixels itself, and their stated size is often wrong.
    if page.is_contiguous:
        places = [(page.dataoffsets[0], page.nbytes)]
    # GDAL leaves out the tiles that hold no data. A file with no tiles at all was never finished.
    is_empty = not any(offset and length for offset, length in places)
    if is_empty or any(offset + length > file_size for offset, length in places):
        raise ImageError(TRUNCATED)


def _from_palette(indices: Array, colours: Array | None) -> Image.Image:
    if colours is None:
        raise ImageError("its palette is missing")
    # Palettes have 16 bits, but some programs fill only the lower 8.
    palette = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8).T
    if indices.itemsize > 1:
        return Image.fromarray(palette[indices])
    picture = Image.fromarray(indices.view(np.uint8))
    picture.putpalette(palette[:256].tobytes())
    return picture


def _high_bytes(samples: Array) -> Bytes:
    """Reduce CMYK or L*a*b* samples to 8 bits. They always use the full range of their type."""
    if samples.dtype.kind == "f":
        return to_uint8(samples)
    return (samples >> 8 * (samples.itemsize - 1)).astype(np.uint8)


def _as_bytes(value: object) -> bytes:
    return value if isinstance(value, bytes) else b""
