"""One JSON object a line, with nothing in it that could name a patient."""

import json
import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            # Other libraries fill their messages with paths and values, so those keep their placeholders.
            "message": record.getMessage() if record.name.startswith("coding") else str(record.msg),
            **getattr(record, "fields", {}),
        }
        if status := getattr(record, "status_code", None):
            entry |= {"message": "Request failed", "status": status}
        if record.exc_info and record.exc_info[1]:
            # An exception's text may quote a file name or a row; its type and place cannot.
            error = record.exc_info[1]
            frames = traceback.extract_tb(error.__traceback__)
            entry["error"] = type(error).__name__
            entry["stack"] = [f"{'/'.join(Path(f.filename).parts[-2:])}:{f.lineno} {f.name}" for f in frames]
        return json.dumps(entry, default=str)
