"""The stored copy as a file that other programs read."""

import struct
from dataclasses import replace
from typing import BinaryIO

import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid
from pydicom.valuerep import format_number_as_ds

from coding.imaging import limits
from coding.imaging.errors import Unreadable
from coding.imaging.pictures import as_png, fit
from coding.imaging.rendering import Display, Lut, Rendering
from coding.imaging.stored import StoredScan
from coding.imaging.viewer_frame import as_uint16

_COPIED = ("Modality", "BodyPartExamined", "ImageLaterality", "PatientSex", "LossyImageCompression")
_EMPTY = ("PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "ReferringPhysicianName", "StudyID")
_EMPTY_TOO = ("AccessionNumber", "SeriesNumber", "Manufacturer", "PatientOrientation")


def to_png16(scan: StoredScan) -> bytes:
    """The default frame as it is shown, in 65,536 grey levels."""
    display = scan.display()
    return as_png(fit(display.grey(np.uint16), display.rendering.pixel_aspect))


def to_dicom(scan: StoredScan, *, patient: str, study_uid: str, series_uid: str, sop_uid: str, out: BinaryIO) -> None:
    """A Secondary Capture, written a frame at a time. The original class would need attributes that are not kept."""
    pixels, rendering = _exported_frame(scan, 0)
    length = pixels.nbytes * scan.frames
    if length >= limits.MAX_FILE_BYTES - 2:
        raise Unreadable("the image is too large for an uncompressed DICOM file")
    dataset = _described(scan, patient)
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID, dataset.SOPInstanceUID = study_uid, series_uid, sop_uid
    _describe_pixels(dataset, pixels, rendering)
    if scan.frames > 1:
        _describe_frames(dataset, scan, pixels)
    elif pixels.ndim == 2:
        dataset.update(_modality(rendering))
        dataset.update(_voi(rendering))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dcmwrite(out, dataset, enforce_file_format=True)
    out.write(struct.pack("<HH2sHI", 0x7FE0, 0x10, b"OB" if pixels.itemsize == 1 else b"OW", 0, length + length % 2))
    for index in range(scan.frames):
        out.write((_exported_frame(scan, index)[0] if index else pixels).tobytes())
    out.write(bytes(length % 2))


def _exported_frame(scan: StoredScan, index: int) -> tuple[np.ndarray, Rendering]:
    """Stored values wherever the class can carry them and their rendering."""
    pixels, rendering = scan.frame(index), scan.rendering(index)
    if pixels.ndim == 3:
        if pixels.dtype == np.uint8 and rendering.windows:
            return pixels, rendering
        # DICOM shows colour without a window, so the window goes into the values.
        return np.rint(Display(pixels, rendering).brightness(pixels) * 255).astype(np.uint8), rendering
    if pixels.dtype in (np.uint8, np.uint16, np.int16):
        return pixels, rendering
    display = Display(pixels, rendering)
    pixels, slope, intercept = as_uint16(display)
    return pixels, replace(rendering, slope=slope, intercept=intercept, modality_lut=None, padding=None)


def _described(scan: StoredScan, patient: str) -> Dataset:
    dataset, header = Dataset(), scan.header
    dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.SOPClassUID = uid.SecondaryCaptureImageStorage
    dataset.ImageType = ["DERIVED", "SECONDARY"]
    dataset.InstanceNumber = 1
    dataset.Modality, dataset.ConversionType = "OT", "WSD"
    for keyword in _EMPTY + _EMPTY_TOO:
        setattr(dataset, keyword, None)
    for keyword in (*_COPIED, "ViewPosition", "BurnedInAnnotation"):
        if keyword in header:
            setattr(dataset, keyword, header[keyword])
    if "ImageLaterality" not in header and ("Laterality" in header or "BodyPartExamined" not in header):
        dataset.Laterality = header.get("Laterality")
    if "PatientAge" in header:
        dataset.PatientAge = f"{header['PatientAge']:03}Y"
    if "RowSpacing" in header:
        dataset.PixelSpacing = [_decimal(float(header[side])) for side in ("RowSpacing", "ColumnSpacing")]
    dataset.PatientID, dataset.PatientName = patient, f"{patient}^"
    dataset.PatientIdentityRemoved = "YES"
    dataset.DeidentificationMethod = "IRMA Coder: rebuilt from pixels and an allow-list"
    return dataset


def _describe_pixels(dataset: Dataset, pixels: np.ndarray, rendering: Rendering) -> None:
    dataset.Rows, dataset.Columns = pixels.shape[:2]
    dataset.BitsAllocated = dataset.BitsStored = 8 * pixels.itemsize
    dataset.HighBit = dataset.BitsStored - 1
    dataset.PixelRepresentation = int(pixels.dtype.kind == "i")
    if pixels.ndim == 3:
        dataset.SamplesPerPixel, dataset.PhotometricInterpretation, dataset.PlanarConfiguration = 3, "RGB", 0
    else:
        dataset.SamplesPerPixel = 1
        dataset.PhotometricInterpretation = "MONOCHROME1" if rendering.inverted else "MONOCHROME2"
    if rendering.pixel_aspect != 1 and len(set(dataset.get("PixelSpacing", []))) < 2:
        dataset.PixelAspectRatio = [round(rendering.pixel_aspect * 720720), 720720]
    if rendering.padding:
        low, high = map(int, rendering.padding)
        ends = (high, low) if rendering.inverted else (low, high)
        for keyword, end in zip(("PixelPaddingValue", "PixelPaddingRangeLimit"), ends, strict=True):
            dataset.add_new(keyword, "SS" if dataset.PixelRepresentation else "US", end)
    shapes = {"RECTANGULAR": rendering.rectangle, "CIRCULAR": rendering.circle, "POLYGONAL": rendering.polygon}
    if any(shapes.values()):
        dataset.ShutterShape = [shape for shape, outline in shapes.items() if outline]
    if rendering.rectangle:
        dataset.ShutterLeftVerticalEdge, dataset.ShutterRightVerticalEdge = rendering.rectangle[:2]
        dataset.ShutterUpperHorizontalEdge, dataset.ShutterLowerHorizontalEdge = rendering.rectangle[2:]
    if rendering.circle:
        *dataset.CenterOfCircularShutter, dataset.RadiusOfCircularShutter = rendering.circle
    if rendering.polygon:
        dataset.VerticesOfThePolygonalShutter = list(rendering.polygon)


def _describe_frames(dataset: Dataset, scan: StoredScan, pixels: np.ndarray) -> None:
    dataset.NumberOfFrames = scan.frames
    dataset.FrameIncrementPointer = 0x00182001
    dataset.PageNumberVector = list(range(1, scan.frames + 1))
    dataset.BurnedInAnnotation = scan.header.get("BurnedInAnnotation", "NO")
    if pixels.ndim == 3:
        dataset.SOPClassUID = uid.MultiFrameTrueColorSecondaryCaptureImageStorage
        return
    byte, word = (
        uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
        uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    )
    dataset.SOPClassUID = byte if pixels.itemsize == 1 else word
    if dataset.PhotometricInterpretation == "MONOCHROME2":
        dataset.PresentationLUTShape = "IDENTITY"
    renderings = [_exported_frame(scan, index)[1] for index in range(scan.frames)]
    alike = all(rendering == renderings[0] for rendering in renderings)
    dataset.update(_modality(renderings[0] if alike else Rendering()))
    if alike:
        dataset.update(_voi(renderings[0]))
        return
    # Functional groups need a date, and the real one is not kept.
    dataset.ContentDate, dataset.ContentTime = "19000101", "000000"
    dataset.SharedFunctionalGroupsSequence = [Dataset()]
    dataset.PerFrameFunctionalGroupsSequence = [Dataset() for _ in renderings]
    for groups, rendering in zip(dataset.PerFrameFunctionalGroupsSequence, renderings, strict=True):
        groups.PixelValueTransformationSequence = [_modality(rendering)]
        if voi := _voi(rendering):
            groups.FrameVOILUTSequence = [voi]


def _modality(rendering: Rendering) -> Dataset:
    item = Dataset()
    if rendering.modality_lut:
        item.ModalityLUTSequence = [_lut(rendering.modality_lut)]
        item.ModalityLUTSequence[0].ModalityLUTType = "US"
    else:
        item.RescaleSlope, item.RescaleIntercept = _decimal(rendering.slope), _decimal(rendering.intercept)
        item.RescaleType = "US"
    return item


def _voi(rendering: Rendering) -> Dataset:
    item = Dataset()
    if rendering.voi_lut:
        item.VOILUTSequence = [_lut(rendering.voi_lut)]
    if rendering.windows and all(width > 0 for _, width in rendering.windows[:1]):
        item.WindowCenter = [_decimal(centre) for centre, width in rendering.windows if width > 0]
        item.WindowWidth = [_decimal(width) for _, width in rendering.windows if width > 0]
        item.VOILUTFunction = rendering.function
    return item


def _lut(lut: Lut) -> Dataset:
    item = Dataset()
    item.add_new("LUTDescriptor", "SS" if lut.first < 0 else "US", [len(lut.entries) % 65536, lut.first, lut.bits])
    item.add_new("LUTData", "OW", np.array(lut.entries, "<u2").tobytes())
    return item


def _decimal(value: float) -> str:
    return format_number_as_ds(float(value))
