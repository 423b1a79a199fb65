from contextlib import closing

import pytest

from testbed.deployments import FileStore

pytestmark = pytest.mark.slow

OPEN_TEMPORARY_FILES = """
import os
targets = [os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")]
print(*(os.path.dirname(target) for target in targets if target.endswith("(deleted)")))
"""


def test_large_files_from_s3_and_the_temporary_files_of_libraries_stay_in_the_data_folder(embedded, tmp_path):
    script = """
import sqlite3, tempfile
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
upload = default_storage.open(default_storage.save("incoming/large", ContentFile(bytes(33 << 20))))
upload.read(1)
of_a_library = tempfile.TemporaryFile()
database = sqlite3.connect("")
database.execute("CREATE TABLE larger_than_the_cache AS SELECT zeroblob(9000000)")
"""
    with closing(FileStore(tmp_path / "s3")) as store:
        embedded.environment |= store.environment
        folders = embedded.python(script + OPEN_TEMPORARY_FILES).split()
    assert folders == [str(embedded.data / "tmp")] * 3
