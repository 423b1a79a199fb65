"""List the files under a folder, and make their names safe to store and show."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path


def printable(name: str | os.PathLike[str]) -> str:
    """The name with control characters and undecodable bytes replaced, so that it can be stored and shown."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", os.fspath(name))


def walk(path: Path) -> Iterator[Path]:
    """Every regular file under a folder, and every unreadable folder or broken link, so that it can be reported.

    A path that is no folder is yielded as it is.
    """
    root, followed = Path(os.path.realpath(path)), set()
    pending = [iter([path])]
    while pending:
        if (found := next(pending[-1], None)) is None:
            pending.pop()
            continue
        try:
            mode = found.stat().st_mode
            if stat.S_ISDIR(mode):
                if found is not path and found.is_symlink():
                    # Skip links into the tree, which repeat files, and links above it, which add unrelated folders.
                    target = found.resolve()
                    above = root.is_relative_to(target) or found.parent.resolve().is_relative_to(target)
                    if above or target.is_relative_to(root) or target in followed:
                        continue
                    followed.add(target)
                pending.append(map(found.joinpath, sorted(os.listdir(found))))  # noqa: PTH208  Saves memory.
                continue
        except OSError:
            mode = stat.S_IFREG
        if stat.S_ISREG(mode) or found is path:
            yield found
