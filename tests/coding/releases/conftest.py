import pytest

from coding.releases.importing import import_release
from tests.keeping import quietly


@pytest.fixture
def take_in(tmp_path):
    def taken_in(archive):
        (tmp_path / "release.zip").write_bytes(archive)
        return import_release(None, tmp_path / "release.zip", quietly)

    return taken_in
