"""Name the formats that people try to import but that cannot be read, and say what to do with each."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

_START_BYTES = 2**16
_UNPACK = "unpack it and import the folder"
_SLICES = "convert it to DICOM, or save the slices to code as PNG"
_VIDEO = "a video cannot be read; save the frames to code as PNG"
_SHEET = "cannot be read; to use it as a code file, save it as CSV or .xlsx"
_REASONS = {
    rb"7z\xbc\xaf\x27\x1c": f"a 7z archive cannot be read; {_UNPACK}",
    rb"Rar!\x1a\x07": f"a RAR archive cannot be read; {_UNPACK}",
    rb"MSCF\0{4}": f"a CAB archive cannot be read; {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"a file packed with Zstandard cannot be read; {_UNPACK}",
    rb".{32769}CD001": "an ISO disc image cannot be read; mount it and import the folder",
    rb".{344}n[+i]1\0|.{4}n[+i]2\0\r\n": f"a NIfTI volume cannot be read; {_SLICES}",
    rb"(\x5c\x01\0\0|\0\0\x01\x5c).{34}r": f"an Analyze volume cannot be read; {_SLICES}",
    rb"NRRD000\d": f"a NRRD volume cannot be read; {_SLICES}",
    rb"ObjectType *= *Image|NDims *= *\d": f"a MetaImage volume cannot be read; {_SLICES}",
    rb"\x89HDF\r\n|\x93NUMPY|MATLAB \d": "an HDF5, NumPy or MATLAB array cannot be read; save its pictures as PNG",
    rb".{4}ftyp(hei[cxms]|hev[cxms]|m[is]f1)": "a HEIC picture cannot be read; save it as PNG or JPEG",
    rb"\xff\x0a|\0\0\0\x0cJXL ": "a JPEG XL picture is read only inside DICOM; save it as PNG",
    rb"%!PS|\xc5\xd0\xd3\xc6": "a PostScript (EPS) drawing cannot be read; save it as PNG",
    rb"\xd7\xcd\xc6\x9a|\x01\0\0\0.{36} EMF": "a Windows metafile cannot be read; save it as PNG",
    # MP4 and QuickTime; AVI; Matroska and WebM; MPEG; Windows Media; Flash; MPEG transport stream.
    rb"\0.{3}(ftyp(?!M4A)|moov|mdat|wide)|RIFF.{4}AVI |\x1a\x45\xdf\xa3|\0\0\x01[\xb3\xba]": _VIDEO,
    rb"\x30\x26\xb2\x75|FLV\x01|G\x40.{186}(G.{187}){4}": _VIDEO,
    rb"PK\x03\x04.{26}mimetypeapplication/vnd.oasis.opendocument.spreadsheet": f"an .ods spreadsheet {_SHEET}",
}
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"


class Packing(NamedTuple):
    name: str
    signature: bytes
    open: Callable[[Any], Any]


_PACKINGS = (
    Packing("gzip", b"\x1f\x8b\x08", gzip.open),
    Packing("bzip2", b"BZh", bz2.open),
    Packing("xz", b"\xfd7zXZ\0", lzma.open),
)


def packing_of(start: bytes) -> Packing | None:
    """How a file that starts with these bytes is compressed as a whole, if it is."""
    return next((packing for packing in _PACKINGS if start.startswith(packing.signature)), None)


def why_not_read(file: BinaryIO) -> str | None:
    """The reason for the report if the file has one of these formats, else None."""
    file.seek(0)
    start = file.read(_START_BYTES)
    file.seek(0)
    if packing := packing_of(start):
        with suppress(OSError, EOFError, zlib.error, lzma.LZMAError):
            inside = _reason_for(packing.open(file).read(512))
            return inside or f"a single file packed with {packing.name}; unpack it first"
        return f"a file packed with {packing.name} that is damaged or cut short"
    if start.startswith(_COMPOUND_FILE):
        return f"an .xls workbook {_SHEET}" if _is_workbook(file, start) else None
    return _reason_for(start)


def _reason_for(start: bytes) -> str | None:
    return next((reason for pattern, reason in _REASONS.items() if re.match(pattern, start, re.DOTALL)), None)


def _is_workbook(file: BinaryIO, start: bytes) -> bool:
    """Word's documents and the Thumbs.db in Windows folders are compound files too. Its directory tells them apart."""
    sector_bytes, directory = 1 << min(start[30:31] or b"\0", b"\x0c")[0], int.from_bytes(start[48:52], "little")
    file.seek((directory + 1) * sector_bytes)
    entries = start + file.read(_START_BYTES)
    return any(f"{name}\0".encode("utf-16-le") in entries for name in ("Workbook", "Book"))
