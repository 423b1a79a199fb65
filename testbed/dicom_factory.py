"""Small DICOM files for tests."""

import io

import numpy as np
from pydicom import DataElement, Dataset, FileMetaDataset, dcmread, dcmwrite, uid
from pydicom.encaps import encapsulate


def make_dicom(pixels, **tags) -> bytes:
    """`pixels` is ([frames,] rows, columns[, RGB]). Tags go by keyword; None leaves one out. UIDs are fresh."""
    pixels = np.asarray(pixels)
    colour = pixels.ndim > 2 and pixels.shape[-1] == 3
    *frames, rows, columns = pixels.shape[:-1] if colour else pixels.shape
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    syntax = uid.UID(tags.pop("TransferSyntaxUID", uid.ExplicitVRLittleEndian))
    dataset.file_meta.TransferSyntaxUID = syntax
    element = {"float32": "FloatPixelData", "float64": "DoubleFloatPixelData"}.get(pixels.dtype.name, "PixelData")
    defaults = {
        "SOPClassUID": uid.ComputedRadiographyImageStorage,
        "SOPInstanceUID": uid.generate_uid(),
        "StudyInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": uid.generate_uid(),
        "Modality": "CR",
        "Rows": rows,
        "Columns": columns,
        "NumberOfFrames": frames[0] if frames else None,
        "SamplesPerPixel": 3 if colour else 1,
        "PlanarConfiguration": 0 if colour else None,
        "PhotometricInterpretation": "RGB" if colour else "MONOCHROME2",
        "BitsAllocated": 8 * pixels.itemsize,
        "BitsStored": 8 * pixels.itemsize,
        "HighBit": (tags.get("BitsStored") or 8 * pixels.itemsize) - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        element: pixels.astype(pixels.dtype.newbyteorder("<" if syntax.is_little_endian else ">")).tobytes(),
    }
    for keyword, value in (defaults | tags).items():
        if value is not None:
            setattr(dataset, keyword, value)
    file = io.BytesIO()
    dcmwrite(file, dataset, enforce_file_format=True)
    return file.getvalue()


def make_compressed_dicom(pixels, syntax, streams, **tags) -> bytes:
    """A header for `pixels` around one compressed stream for each frame. pydicom need not know the transfer syntax."""
    dataset = dcmread(io.BytesIO(make_dicom(pixels, PixelData=None, **tags)))
    dataset.add(DataElement("PixelData", "OB", encapsulate(streams), is_undefined_length=True))
    dataset.file_meta.TransferSyntaxUID = syntax
    file = io.BytesIO()
    dcmwrite(file, dataset, implicit_vr=False, little_endian=True, force_encoding=True)
    return file.getvalue()


def with_overlay(dicom, mask, group=0x6000, origin=(1, 1), first_frame=None) -> bytes:
    """The file with one more overlay plane. `mask` is ([frames,] rows, columns)."""
    dataset, mask = dcmread(io.BytesIO(dicom)), np.asarray(mask, bool)
    bits = np.packbits(mask, bitorder="little").tobytes()
    words = np.frombuffer(bits + bytes(len(bits) % 2), "<u2").astype("<u2" if dataset.original_encoding[1] else ">u2")
    elements = [(0x10, "US", mask.shape[-2]), (0x11, "US", mask.shape[-1]), (0x40, "CS", "G")]
    elements += [(0x50, "SS", list(origin)), (0x100, "US", 1), (0x102, "US", 0), (0x3000, "OW", words.tobytes())]
    if mask.ndim == 3:
        elements += [(0x15, "IS", len(mask)), (0x51, "US", first_frame or 1)]
    for element, vr, value in elements:
        dataset.add_new((group, element), vr, value)
    file = io.BytesIO()
    dataset.save_as(file)
    return file.getvalue()


def make_rounded_dicom(values, kind=np.uint16, **tags) -> bytes:
    """As `make_dicom`, for computed values that must first be rounded to a pixel type."""
    return make_dicom(values.astype(kind) if kind == np.float32 else np.rint(values).astype(kind), **tags)
