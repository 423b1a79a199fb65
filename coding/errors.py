"""What services raise for a person to read. Pages, the API and commands each show these in their own way."""

from typing import Any


class Refused(Exception):
    """Final: the request is wrong, and the message says why."""

    status = 400
    error = "invalid"

    def __init__(self, message: str, **facts: Any) -> None:
        super().__init__(message)
        self.facts = facts


class Forbidden(Refused):
    status = 403
    error = "forbidden"


class Conflict(Refused):
    status = 409
    error = "conflict"


class ChoiceNeeded(Conflict):
    """An erasure could mean more than one thing, and an admin must say which."""

    error = "choice_needed"


class Preparing(Conflict):
    """Workers are on it; ask again shortly."""

    error = "preparing"


class Retry(Exception):
    """A job met a passing fault, and will be tried again. The message is shown to admins."""
