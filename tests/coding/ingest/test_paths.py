import os
from pathlib import Path

from coding.ingest.archives import is_archive
from coding.ingest.paths import printable, walk


def test_any_name_can_be_stored():
    assert printable(os.fsdecode(b"a\xff") + "\0\né") == "a\ufffd\ufffd\ufffdé"


def test_a_walk_gives_each_file_once_in_order_and_stays_out_of_loops(tmp_path):
    root = tmp_path / "export"
    for name in ("export/b/2", "export/b/1", "export/a", "elsewhere/3", "private"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    links = {"b/loop": root, "c": root / "b", "up": tmp_path, "linked": tmp_path / "elsewhere", "gone": root / "no"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    (tmp_path / "elsewhere/self").symlink_to(tmp_path / "elsewhere")
    os.mkfifo(root / "pipe")
    assert [str(path.relative_to(root)) for path in walk(root)] == ["a", "b/1", "b/2", "gone", "linked/3"]
    assert list(walk(root / "a")) == [root / "a"]
    assert not is_archive(root / "pipe")


def test_an_unreadable_folder_is_yielded_so_that_it_can_be_reported(tmp_path, monkeypatch):
    (tmp_path / "locked").mkdir()
    real = os.listdir

    def listdir(folder):  # Permissions would not stop root, which tests may run as.
        if Path(folder).name == "locked":
            raise PermissionError
        return real(folder)

    monkeypatch.setattr(os, "listdir", listdir)
    assert list(walk(tmp_path)) == [tmp_path / "locked"]
