"""Which DICOM encodings and classes of object can be imported."""

from pydicom.uid import UID

IMPLICIT = "1.2.840.10008.1.2"
EXPLICIT = "1.2.840.10008.1.2.1"
DEFLATED = "1.2.840.10008.1.2.1.99"
BIG_ENDIAN = "1.2.840.10008.1.2.2"
RLE = "1.2.840.10008.1.2.5"


def _compressed(*numbers: int) -> tuple[str, ...]:
    return tuple(f"1.2.840.10008.1.2.4.{number}" for number in numbers)


JPEG = _compressed(70, 57, 50, 51, 53, 55)
JPEG_LS = _compressed(80, 81)
JPEG_2000 = _compressed(90, 201, 202, 91, 203)
JPEG_XL = _compressed(110, 111, 112)
ALWAYS_LOSSY = _compressed(50, 51, 53, 55, 111)
LOSSY = ALWAYS_LOSSY + _compressed(81, 91, 203, 112)

# Lossless first: a receiver that takes the first match must never make a sender throw detail away.
READABLE_TRANSFER_SYNTAXES: tuple[str, ...] = tuple(
    sorted(
        (EXPLICIT, IMPLICIT, DEFLATED, BIG_ENDIAN, RLE, *JPEG, *JPEG_LS, *JPEG_2000, *JPEG_XL), key=LOSSY.__contains__
    )
)


def is_image_class(sop_class_uid: str) -> bool:
    """Whether this is one of the standard's storage classes for pictures."""
    name = UID(sop_class_uid).name
    return any(kind in name for kind in ("Image Storage", "US Volume Storage", "Parametric Map Storage"))
