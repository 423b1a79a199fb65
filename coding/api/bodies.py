"""The JSON parser and the upload handlers."""

import tempfile
from typing import Any

from django.core.files.uploadedfile import TemporaryUploadedFile, UploadedFile
from django.core.files.uploadhandler import FileUploadHandler, MemoryFileUploadHandler, TemporaryFileUploadHandler
from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

from coding.storage.scratch import scratch_folder

CHUNK_BYTES = 1 << 20
"""gunicorn receives this much at once, and copies the rest again for every smaller read."""


class Json(JSONParser):
    def parse(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().parse(*args, **kwargs)
        except RecursionError:
            raise ParseError("The JSON is nested too deeply.") from None


class _ScratchFile(TemporaryUploadedFile):
    def __init__(self, *description: Any) -> None:
        UploadedFile.__init__(self, tempfile.NamedTemporaryFile(dir=scratch_folder()), *description)  # noqa: SIM115


class SmallUpload(MemoryFileUploadHandler):
    chunk_size = CHUNK_BYTES


class LargeUpload(TemporaryFileUploadHandler):
    """Writes to our scratch folder. Django's own file keeps part of the upload's name, and can outlive a crash."""

    chunk_size = CHUNK_BYTES

    def new_file(self, *args: Any, **kwargs: Any) -> None:
        FileUploadHandler.new_file(self, *args, **kwargs)
        self.file = _ScratchFile(self.file_name, self.content_type, 0, self.charset, self.content_type_extra)
