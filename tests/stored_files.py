"""The few methods of `pathlib.Path` that tests need, for files in S3."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from coding.storage.files import names_in


@dataclass(frozen=True, order=True)
class StoredPath:
    key: str

    def __truediv__(self, name):
        return StoredPath(f"{self.key}/{name}".strip("/"))

    def __getattr__(self, attribute):
        """Such as `name` and `suffix`."""
        return getattr(PurePosixPath(self.key), attribute)

    def is_file(self):
        return bool(self.key) and self.name in default_storage.listdir(self.key.rpartition("/")[0])[1]

    def exists(self):
        return self.is_file() or any(self.iterdir())

    def iterdir(self):
        """S3 has no folders, so these are the files at any depth."""
        return map(StoredPath, names_in(self.key))

    def rglob(self, pattern):
        return (path for path in self.iterdir() if path.match(pattern))

    def read_bytes(self):
        with default_storage.open(self.key) as file:
            return file.read()

    def write_bytes(self, content):
        default_storage.save(self.key, ContentFile(content))

    def unlink(self):
        default_storage.delete(self.key)
