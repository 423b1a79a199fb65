"""One JSON object a line, with nothing in it that could name a patient."""

import json
import logging
import re
import sys
import threading
import traceback
import warnings
from datetime import UTC, datetime
from pathlib import Path


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _message(record),
            **getattr(record, "fields", {}),
        }
        if status := getattr(record, "status_code", None):
            entry |= {"message": "Request failed", "status": status}
        if record.exc_info and record.exc_info[1]:
            # An exception's text may quote a file name or a row; its type and place cannot.
            error = record.exc_info[1]
            frames = traceback.extract_tb(error.__traceback__)
            entry["error"] = type(error).__name__
            entry["stack"] = [f"{_place(frame.filename, frame.lineno)} {frame.name}" for frame in frames]
        return json.dumps(entry, default=str)


def take_over_reporting(*, is_service: bool) -> None:
    """Log warnings and uncaught errors without their text, which may name a patient.

    Only a command that a person runs still prints its own uncaught error in full.
    """
    warnings.showwarning = _log_warning  # type: ignore[assignment]
    logging.raiseExceptions = False  # Otherwise a message that cannot be formatted is printed with its values.
    threading.excepthook = lambda raised: _log_uncaught(raised.exc_value)
    sys.unraisablehook = lambda raised: _log_uncaught(raised.exc_value)
    if is_service:
        sys.excepthook = lambda kind, error, trace: _log_uncaught(error)


def _log_uncaught(error: BaseException | None) -> None:
    if error and not isinstance(error, SystemExit):
        cause = (type(error), error, error.__traceback__)
        record = logging.LogRecord("coding", logging.ERROR, "", 0, "Uncaught error", None, cause)
        print(JsonLines().format(record), file=sys.stderr)  # Logging may not have been set up yet.


def _log_warning(message: Warning | str, category: type[Warning], filename: str, lineno: int, *_: object) -> None:
    logging.getLogger("coding.warnings").warning("%s at %s", category.__name__, _place(filename, lineno))


def _message(record: logging.LogRecord) -> str:
    if record.name.startswith("coding"):
        return record.getMessage()
    # Libraries quote paths and values. A template can be shown without them; a finished sentence cannot.
    if record.args:
        return " ".join(re.sub(r"%(\(\w+\))?[-.\d]*[a-z]", "_", str(record.msg)).split())
    return f"A library's message, which may quote data, from {_place(record.pathname, record.lineno)}"


def _place(path: str, line: int | None) -> str:
    return f"{'/'.join(Path(path).parts[-2:])}:{line}"
