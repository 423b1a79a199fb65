import os
import subprocess

from coding.storage.scratch import HOST, scratch_folder, sweep_scratch


def test_a_sweep_takes_what_dead_processes_left_and_nothing_else(settings, tmp_path):
    settings.DATA_DIR = tmp_path
    with subprocess.Popen(["true"]) as dead:
        pass
    alive = scratch_folder()
    for name in (f"{dead.pid}@{HOST}", "7@silent-for-days", "7@busy-elsewhere", "my-notes"):
        (tmp_path / "tmp" / name).mkdir()
    (tmp_path / "tmp/thesis.txt").touch()
    for name in ("7@silent-for-days", "my-notes", "thesis.txt"):
        os.utime(tmp_path / "tmp" / name, (0, 0))
    sweep_scratch()
    left = {entry.name for entry in (tmp_path / "tmp").iterdir()}
    assert left == {alive.name, "7@busy-elsewhere", "my-notes", "thesis.txt"}
