import os
import select
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from coding.imaging import limits, sandbox
from coding.imaging.errors import Unreadable
from coding.imaging.sandbox import prepare_safely
from tests.coding.imaging.sample_files import FILES


@pytest.fixture
def sound(tmp_path):
    (tmp_path / "sound").write_bytes(FILES["explicit"])
    yield tmp_path / "sound"
    sandbox.stop_idle_decoders()


@pytest.fixture
def blocking(tmp_path):
    """A target that nobody reads: writing to it blocks, as a stuck decoder would."""
    os.mkfifo(tmp_path / "blocking")
    return tmp_path / "blocking"


def test_threads_share_a_few_children(sound):
    with ThreadPoolExecutor(6) as threads:
        assert set(threads.map(lambda _: prepare_safely(sound, None).rows, range(20))) == {24}
    assert 1 <= len(sandbox._idle) <= sandbox.MAX_CHILDREN


def test_a_hang_fails_one_file(sound, blocking, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Unreadable, match="longer than the limit"):
        patch.setattr(limits, "decode_seconds", lambda _: 0.1)
        prepare_safely(sound, blocking)
    assert prepare_safely(sound, None).rows == 24


def test_a_crash_fails_one_file(sound, blocking):
    prepare_safely(sound, None)
    threading.Timer(0.3, sandbox._idle[-1].process.kill).start()
    with pytest.raises(Unreadable, match="crashed"):
        prepare_safely(sound, blocking)
    assert prepare_safely(sound, None).rows == 24


def test_a_failure_to_write_is_not_the_fault_of_the_file(sound, tmp_path):
    with pytest.raises(OSError):
        prepare_safely(sound, tmp_path / "no such folder" / "scan")


def test_a_stuck_child_dies_with_its_parent(sound, blocking):
    script = """
import os, pickle, sys
from pathlib import Path
from coding.imaging import sandbox
sandbox.prepare_safely(Path(sys.argv[1]), None)
assert "pydicom" not in sys.modules
child = sandbox._idle[0].process
child.stdin.write(pickle.dumps(("prepare", *map(Path, sys.argv[1:]), False)))
child.stdin.flush()
print(child.pid, flush=True)
input()
"""
    command = [sys.executable, "-c", script, sound, blocking]
    root = Path(sandbox.__file__).parents[2]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=root) as parent:
        child = os.pidfd_open(int(parent.stdout.readline()))
        parent.kill()
    assert select.select([child], [], [], 30)[0]
    os.close(child)
