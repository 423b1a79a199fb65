"""The temporary DICOM file that an incoming data set is written to, fragment by fragment."""

from contextlib import ExitStack, suppress
from io import BytesIO
from typing import Any

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import _config
from pynetdicom.dsutils import create_file_meta, encode_file_meta

from coding.imaging import limits
from coding.pacs.identity import IMPLEMENTATION_UID
from coding.storage.scratch import scratch_file

# These settings are for incoming and outgoing associations alike, which both import this module.
# pynetdicom would describe every message, with its patients, for a log that we discard.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False
_config.VALIDATORS["UI"] = lambda uid: (True, "")  # Some devices write UIDs of more than 64 characters.


class Spool(BytesIO):
    """A `BytesIO` only because pynetdicom demands one: nothing is kept in memory. Closing it deletes the file.

    A sender reads our answer only after it has sent everything. So a failure to write is kept in `error`, and the
    rest of the data set is dropped, as is everything past the size limit.
    """

    def __init__(self, command: Dataset, transfer_syntax: UID) -> None:
        super().__init__()
        self.error: Exception | None = None
        self._size = 0
        self._cleanup = ExitStack()
        try:
            self.path = self._cleanup.enter_context(scratch_file())
            self._file = self._cleanup.enter_context(self.path.open("wb"))
            self.write(_file_header(command, transfer_syntax))
        except Exception as error:
            self.error = error

    @property
    def is_too_large(self) -> bool:
        return self._size > limits.MAX_FILE_BYTES

    def write(self, fragment: Any) -> int:
        self._size += len(fragment)
        if not self.error and not self.is_too_large:
            try:
                self._file.write(fragment)
                self._file.flush()
            except OSError as error:
                self.error = error
        return len(fragment)

    def close(self) -> None:
        with suppress(OSError):  # On a full disk, closing fails as the last write did. The file is still deleted.
            self._cleanup.close()
        super().close()


def _file_header(command: Dataset, transfer_syntax: UID) -> bytes:
    meta = create_file_meta(
        sop_class_uid=command.AffectedSOPClassUID,
        sop_instance_uid=command.get("AffectedSOPInstanceUID") or UID(IMPLEMENTATION_UID),
        transfer_syntax=transfer_syntax,
        implementation_uid=UID(IMPLEMENTATION_UID),
        implementation_version="IRMA",
    )
    return bytes(128) + b"DICM" + encode_file_meta(meta)
