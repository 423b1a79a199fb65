"""One small file of each kind, each with a name planted in its metadata."""

import io
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import tifffile
from PIL import Image, PngImagePlugin
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate

from coding.imaging.prepare import prepare
from coding.imaging.stored import StoredScan
from testbed.dicom_factory import make_dicom

NAME = "Zebrowood"
PIXELS = np.random.default_rng(0).integers(0, 256, (24, 32)).astype(np.uint8)


def imported(data, folder):
    (folder / "source").write_bytes(data)
    prepared = prepare(folder / "source", folder / "scan")
    return prepared, StoredScan(io.BytesIO((folder / "scan").read_bytes()))


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def saved(image, kind, **options):
    return written(lambda file: image.save(file, kind, **options))


def tiff(pixels, **options):
    return written(lambda file: tifffile.imwrite(file, pixels, **options))


def named_dicom(**tags):
    keywords = "PatientName PatientID Modality BodyPartExamined ViewPosition PatientSex VOILUTFunction ShutterShape"
    return make_dicom(PIXELS, **dict.fromkeys(keywords.split(), NAME.upper()), **tags)


def compressed(syntax, stream=None):
    dataset = dcmread(io.BytesIO(named_dicom()))
    if stream is None:
        dataset.compress(syntax)
    else:
        dataset.PixelData, dataset.file_meta.TransferSyntaxUID = encapsulate([stream]), syntax
    return written(dataset.save_as)


_text = PngImagePlugin.PngInfo()
_text.add_text("Author", NAME)
STREAMS = {
    uid.JPEGBaseline8Bit: saved(Image.fromarray(PIXELS), "JPEG", comment=NAME),
    uid.JPEGLosslessSV1: imagecodecs.jpeg8_encode(PIXELS, lossless=True),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode(PIXELS),
    uid.JPEG2000Lossless: imagecodecs.jpeg2k_encode(PIXELS, reversible=True, codecformat="j2k"),
}
FILES = {
    "explicit": named_dicom(),
    "implicit": named_dicom(TransferSyntaxUID=uid.ImplicitVRLittleEndian),
    "no preamble": named_dicom()[132:],
    "deflated": named_dicom(TransferSyntaxUID=uid.DeflatedExplicitVRLittleEndian),
    "rle": compressed(uid.RLELossless),
    **{syntax.keyword: compressed(syntax, stream) for syntax, stream in STREAMS.items()},
    "png": saved(Image.fromarray(PIXELS), "PNG", pnginfo=_text),
    "jpeg": STREAMS[uid.JPEGBaseline8Bit],
    "bmp": saved(Image.fromarray(PIXELS), "BMP"),
    "tiff": tiff(PIXELS, description=NAME, compression="lzw"),
    "tiff pages": tiff(np.stack([PIXELS // 2, PIXELS]), description=NAME),
    "pgm": f"P5\n# {NAME}\n32 24\n255\n".encode() + PIXELS.tobytes(),
}


def pydicom_sample(name):
    """A file that ships inside pydicom. Asking pydicom for one could start a download."""
    return Path(pydicom.__file__).parent / "data" / "test_files" / name
