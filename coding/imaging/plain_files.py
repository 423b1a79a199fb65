"""Read picture files other than DICOM. Only pixels and orientation are read, so no metadata is carried over."""

import io
import os
import re
import struct
from collections.abc import Sequence
from itertools import islice
from typing import Any, BinaryIO

import cv2
import imagecodecs
import numpy as np
from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin, PpmImagePlugin, UnidentifiedImageError

from coding.imaging import codestreams, limits, stream_ends
from coding.imaging.bands import bands
from coding.imaging.errors import Unreadable
from coding.imaging.rendering import Rendering
from coding.imaging.source_image import Frame, SourceImage

_ORIENTATION = 274
# Pillow's formats are listed by name, since some must never be opened: EPS starts Ghostscript, IPTC can hold an EPS,
# and others only hand the file to an outside reader.
_WITH_SIGNATURE = "WEBP GIF AVIF JPEG2000 PSD QOI DDS ICNS FITS SUN XPM BLP DCX FTEX MSP PIXAR PPM XVTHUMB"
# These have a short signature or none, so a file that fails to decode was probably no picture.
_WITHOUT_SIGNATURE = "DIB ICO CUR PCX SGI XBM FLI GBR MCIDAS IM IMT PCD SPIDER TGA"
_USUAL_SIGNATURES = re.compile(rb"RIFF.{4}WEBP|GIF8[79]a|.{4}ftypavi[fs]|\0\0\0\x0cjP  |\xff\x4f\xff\x51", re.DOTALL)


def open_png(file: BinaryIO) -> SourceImage:
    image = _checked(PngImagePlugin.PngImageFile(file))
    file.seek(0)
    data = file.read()
    notes = []
    if data.rfind(b"IEND") < 0:
        data, notes = stream_ends.closed_png(data), [stream_ends.NO_END_MARKER]
    try:
        # imagecodecs decodes, because Pillow cuts 16-bit colour to 8 bits.
        pixels = imagecodecs.png_decode(data)
    except (imagecodecs.PngError, ValueError):
        if notes:
            raise Unreadable("file truncated") from None
        raise
    # Pillow's search for EXIF decodes as well, so it runs only if the file has an EXIF chunk.
    orientation = image.getexif().get(_ORIENTATION) if b"eXIf" in data else None
    return _single(_upright(_opaque(pixels), orientation), notes)


def open_jpeg(file: BinaryIO) -> SourceImage:
    data = file.read()
    precision, rows, columns = codestreams.jpeg_dimensions(data)
    limits.check_dimensions(rows, columns, 1, 8)
    notes: list[str] = []
    if precision != 8:
        return _single(codestreams.decode(data, rows, columns, "", notes).pixels, notes)
    pixels = codestreams.whole_jpeg(data, _jpeg_pixels, notes)
    orientation = JpegImagePlugin.JpegImageFile(io.BytesIO(data)).getexif().get(_ORIENTATION)
    return _single(_upright(pixels, orientation), notes)


def _jpeg_pixels(data: bytes) -> np.ndarray:
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
    return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))


def open_bitmap(file: BinaryIO) -> SourceImage:
    data = file.read()
    file.seek(0)
    if data.startswith(b"BM"):
        return _single(np.asarray(_checked(BmpImagePlugin.BmpImageFile(file)).convert("RGB")))
    _checked(PpmImagePlugin.PpmImageFile(file))
    # OpenCV decodes, because Pillow rescales values of more than 8 bits, and slowly.
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise Unreadable("file truncated")
    return _single(pixels[..., ::-1] if pixels.ndim == 3 else pixels)


def open_tiff(file: BinaryIO) -> SourceImage:
    import tifffile

    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    tiff = tifffile.TiffFile(file)
    pages: list[Any] = list(islice(tiff.pages, limits.MAX_FRAMES + 1))
    limits.check_dimensions(1, 1, len(pages) or 1, 1)
    # tifffile stops quietly at a page that lies past the end of the file.
    file.seek(tiff.pages.next_page_offset or 0)
    if not pages or struct.unpack(tiff.tiff.offsetformat, file.read(tiff.tiff.offsetsize))[0]:
        raise Unreadable("file truncated")
    pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages
    largest = max(pages, key=lambda page: page.size)
    frames = [page for page in pages if (page.shape, page.dtype) == (largest.shape, largest.dtype)]
    pixel_bytes = largest.samplesperpixel * largest.dtype.itemsize
    limits.check_dimensions(largest.imagelength * largest.imagedepth, largest.imagewidth, len(frames), pixel_bytes)
    for page in frames:
        blocks = list(zip(page.dataoffsets, page.databytecounts, strict=True))
        if not blocks or any(not 0 < offset < offset + length <= size for offset, length in blocks):
            raise Unreadable("file truncated")
    notes = ["pages of another size than the largest were left out"] if len(frames) < len(pages) else []
    return SourceImage(len(frames), lambda index: _tiff_frame(frames[index]), notes=notes)


def _tiff_frame(page: Any) -> Frame:
    pixels, kind = page.asarray(maxworkers=1, buffersize=2**24), page.photometric.name
    if page.axes.startswith("S"):
        pixels = np.moveaxis(pixels, 0, -1)
    if kind == "PALETTE":
        pixels = page.colormap.T[pixels.astype(np.intp)]
    elif kind == "SEPARATED":
        full = np.iinfo(pixels.dtype).max
        pixels = ((full - pixels[..., :3]) * (1 - pixels[..., 3:4] / full)).astype(pixels.dtype)
    elif kind == "YCBCR" and page.compression.name not in ("JPEG", "OJPEG"):
        pixels = cv2.cvtColor(pixels[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
    elif kind not in ("MINISWHITE", "MINISBLACK", "RGB", "YCBCR"):
        raise Unreadable("the TIFF colour space is not supported; save it as grey or RGB")
    if page.extrasamples and page.extrasamples[0] == 0 and kind != "SEPARATED":
        pixels = pixels[..., :3] if kind == "RGB" else pixels[..., 0]
    pixels = _upright(_opaque(pixels), page.tags.valueof(_ORIENTATION))
    return Frame(_grey_if_colourless(pixels), Rendering(inverted=kind == "MINISWHITE"))


def open_other_picture(file: BinaryIO) -> SourceImage | None:
    """Any other picture that Pillow decodes by itself, such as WebP or GIF. None if the file is no such picture."""
    Image.init()
    try:
        image = Image.open(file, formats=[name for name in _WITH_SIGNATURE.split() if name in Image.OPEN])
    except Image.DecompressionBombError:
        raise Unreadable(limits.FRAME_TOO_LARGE) from None
    except UnidentifiedImageError:
        file.seek(0)
        if _USUAL_SIGNATURES.match(file.read(16)):
            raise
        try:
            image = Image.open(file, formats=_WITHOUT_SIGNATURE.split())
            _checked(image).load()
        except Exception:
            return None
    # The frames of a Photoshop file are its layers, and it opens on the finished picture.
    frames = 1 if image.format == "PSD" else getattr(image, "n_frames", 1)
    limits.check_dimensions(image.height, image.width, frames, 4)

    def read_frame(index: int) -> Frame:
        if frames > 1:
            image.seek(index)
        is_plain = _checked(image).mode in ("1", "L", "LA", "RGB", "RGBA", "F") or image.mode.startswith("I")
        pixels = _opaque(np.asarray(image if is_plain else image.convert("RGBA")))
        return Frame(_grey_if_colourless(_upright(pixels, image.getexif().get(_ORIENTATION))), Rendering())

    return SourceImage(frames, read_frame)


def _checked(image: Image.Image) -> Image.Image:
    limits.check_dimensions(image.height, image.width, 1, 8)
    return image


def _single(pixels: np.ndarray, notes: Sequence[str] = ()) -> SourceImage:
    frame = Frame(np.ascontiguousarray(_grey_if_colourless(pixels)), Rendering())  # A view would keep the alpha alive.
    return SourceImage(1, lambda _: frame, notes=list(notes))


def _opaque(pixels: np.ndarray) -> np.ndarray:
    """Remove the alpha channel by laying the picture over black, so that transparent areas stay invisible."""
    if pixels.shape[2:] not in ((2,), (4,)):
        return pixels
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    if alpha.min() != (most := alpha.max()):
        colour = colour if colour.flags.writeable else colour.copy()
        for band in bands(colour):
            colour[band] = colour[band] * (alpha[band] / np.float32(most))
    return colour[..., 0] if colour.shape[2] == 1 else colour


def _grey_if_colourless(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2:] == (3,) and all(np.array_equal(pixels[..., 0], pixels[..., other]) for other in (1, 2)):
        return pixels[..., 0]
    return pixels


def _upright(pixels: np.ndarray, orientation: int | None) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
