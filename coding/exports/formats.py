"""The formats of an export. A package above this one may register more."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    title: str
    extension: str
    media_type: str
    writer: str
    """The dotted path of a function that takes the export and yields the file's bytes."""
    is_table: bool = False
    """Tables may hold identified data, and are quick enough to be sent as they are written."""
    has_pixels: bool = False


_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


_ZIP = "application/zip"


FORMATS = {
    "csv": Format("CSV", ".csv", "text/csv; charset=utf-8", "coding.exports.tables.as_csv", True),
    "jsonl": Format("JSON Lines", ".jsonl", "application/jsonl", "coding.exports.tables.as_json_lines", True),
    "xlsx": Format("Excel workbook", ".xlsx", _XLSX, "coding.exports.workbook.as_workbook", True),
    "imageclef": Format("ImageCLEF list", ".txt", "text/plain; charset=utf-8", "coding.exports.tables.as_list", True),
    "npy": Format("Vectors", ".npy", "application/octet-stream", "coding.exports.arrays.as_npy"),
    "npz": Format("Vectors with ids and codes", ".npz", _ZIP, "coding.exports.arrays.as_npz"),
    "png": Format("16-bit PNG images with labels", ".zip", _ZIP, "coding.exports.pictures.as_pngs", has_pixels=True),
    "dicom": Format(
        "De-identified DICOM with labels", ".zip", _ZIP, "coding.exports.pictures.as_dicoms", has_pixels=True
    ),
}


def register_format(name: str, export_format: Format) -> None:
    FORMATS[name] = export_format
