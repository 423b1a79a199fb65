"""Errors with a message for the user. Pages, the API and commands each show them in their own way."""

from collections.abc import Iterator, Mapping
from typing import Any


class Refused(Exception):
    """The request is wrong, and the message says why. Trying again will not help."""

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
    """An erasure is ambiguous, and an admin must choose what to erase."""

    error = "choice_needed"


class Preparing(Conflict):
    """Workers are still computing what the request needs. It can be sent again shortly."""

    error = "preparing"


class Retry(Exception):
    """A job met a transient fault, and will be tried again. The message is shown to admins."""


def invalid_input(errors: Mapping[str, Any]) -> Refused:
    """One refusal for all errors of a form or serializer, which are given by field."""
    return Refused(" ".join(error_sentences(errors)))


def error_sentences(errors: Any, field: str = "") -> Iterator[str]:
    """Flatten nested validation errors into sentences that each start with their field."""
    if isinstance(errors, Mapping):
        for name, inner in errors.items():
            yield from error_sentences(inner, field if name == "non_field_errors" else f"{field}.{name}".lstrip("."))
    elif isinstance(errors, list):
        for inner in errors:
            yield from error_sentences(inner, field)
    else:
        yield f"{field}: {errors}" if field else str(errors)
