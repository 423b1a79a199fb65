"""Keeps the processes of `irma serve` running, and lets none of them outlive it."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

_SUPERVISED = "IRMA_SUPERVISED"


def stop_with_parent(*, always: bool = False) -> None:
    """Stop this process when its supervisor has gone, even after kill -9. Without `always`, only if it has one.

    The parent holds our standard input open, so the end of the input means that the parent has ended.
    """

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    if os.environ.pop(_SUPERVISED, None) or always:
        threading.Thread(target=watch, daemon=True).start()


class Supervisor:
    def __init__(self, commands: Sequence[Sequence[str]]) -> None:
        """Each command is a module and its arguments."""
        self._commands = commands
        self._children = [self._start(command) for command in commands]

    def __enter__(self) -> "Supervisor":
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._children:
            child.terminate()
        for child in self._children:
            try:
                child.wait(10)
            except subprocess.TimeoutExpired:
                child.kill()

    def all_running(self) -> bool:
        return all(child.poll() is None for child in self._children)

    def keep_running(self) -> None:
        while True:
            time.sleep(1)
            for place, child in enumerate(self._children):
                if child.poll() is not None:
                    self._children[place] = self._start(self._commands[place])

    @staticmethod
    def _start(command: Sequence[str]) -> subprocess.Popen[bytes]:
        environment = {**os.environ, _SUPERVISED: "1"}
        return subprocess.Popen([sys.executable, "-P", "-m", *command], stdin=subprocess.PIPE, env=environment)
