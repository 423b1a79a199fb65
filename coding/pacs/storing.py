"""One C-STORE: spool the data set as it came, ingest it like any file, and choose the status."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from django.db import connection
from pydicom.uid import UID
from pynetdicom.dsutils import create_file_meta, encode_file_meta

from coding.imaging import limits
from coding.ingest.sources import new_source
from coding.ingest.stages import BatchEnded, ingest_now, refuse_now
from coding.jobs.running import transient_cause
from coding.models import Source, Status
from coding.pacs.association import VERIFICATION, Ended, ProtocolError, Request
from coding.pacs.identity import IMPLEMENTATION_UID
from coding.pacs.reception import OpenBatches
from coding.storage.scratch import scratch_file

log = logging.getLogger(__name__)

# PS3.4 table B.2-1, and PS3.7 annex C.
SUCCESS = 0x0000
PROCESSING_FAILURE = 0x0110
CLASS_NOT_SUPPORTED = 0x0122
OUT_OF_RESOURCES = 0xA700
TOO_LARGE = 0xA701
NOT_AN_IMAGE = 0xA900
UNREADABLE = 0xC000

_FAILURES: dict[str, int] = {Status.SKIPPED: NOT_AN_IMAGE, Status.FAILED: UNREADABLE}


def store(request: Request, data_set: Iterator[memoryview], caller: str, batches: OpenBatches) -> tuple[int, str]:
    """The status, and why if it is a failure. The caller reads whatever is left of the data set."""
    if request.sop_class == VERIFICATION or request.sop_class != request.context.abstract_syntax:
        return CLASS_NOT_SUPPORTED, "not the SOP class that was negotiated"
    try:
        with scratch_file() as path:
            fits = _spool(request, data_set, path)
            source = _take_in(request, path if fits else None, caller, batches)
            if not fits:
                return TOO_LARGE, source.reason
    except (Ended, ProtocolError):
        raise
    except Exception as error:
        connection.close()
        reason = transient_cause(error)
        log.log(logging.WARNING if reason else logging.ERROR, reason or "Storing failed", exc_info=error)
        return (OUT_OF_RESOURCES, reason) if reason else (PROCESSING_FAILURE, "an internal error; see the log")
    return (_FAILURES[source.status], source.reason) if source.status in _FAILURES else (SUCCESS, "")


def _take_in(request: Request, path: Path | None, caller: str, batches: OpenBatches) -> Source:
    """If the batch is erased meanwhile, the image goes into the caller's next one. No `path` means too large."""
    while True:
        with batches.batch_of(caller) as batch, suppress(BatchEnded):
            source = new_source(f"{caller}/{request.sop_uid[:128]}", batch=batch)
            source.place = secrets.token_hex(16)  # The same instance may be sent again.
            if path:
                return ingest_now(source, path)
            return refuse_now(source, f"larger than the limit of {limits.MAX_FILE_BYTES // 2**30} GB")


def _spool(request: Request, data_set: Iterator[memoryview], path: Path) -> bool:
    """Write a DICOM file. False if it would be too large."""
    meta = create_file_meta(
        sop_class_uid=UID(request.sop_class),
        sop_instance_uid=UID(request.sop_uid or IMPLEMENTATION_UID),
        transfer_syntax=request.context.transfer_syntax[0],
        implementation_uid=UID(IMPLEMENTATION_UID),
        implementation_version="IRMA",
    )
    with path.open("wb") as file:
        size = file.write(bytes(128) + b"DICM" + encode_file_meta(meta))
        for piece in data_set:
            size += file.write(piece)
            if size > limits.MAX_FILE_BYTES:
                return False
    return True
