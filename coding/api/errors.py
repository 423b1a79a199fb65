"""The one error format: `{"error": a word for programs, "detail": a sentence for people}`, and any facts."""

from collections.abc import Iterator
from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.response import Response

from coding.errors import Preparing, Refused
from coding.jobs.running import passing_fault

_WORDS = {
    400: "invalid",
    401: "not_signed_in",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    411: "length_required",
    413: "too_large",
    415: "unsupported_media_type",
    429: "throttled",
    500: "server_error",
    503: "unavailable",
}


class ErrorSerializer(serializers.Serializer[Any]):
    error = serializers.CharField(help_text=f"One of: {', '.join(_WORDS.values())}, preparing.")
    detail = serializers.CharField()


def error_body(status: int, detail: str, **facts: Any) -> dict[str, Any]:
    return {"error": _WORDS.get(status, "error"), "detail": detail, **facts}


def error_response(error: Exception, context: dict[str, Any]) -> Response | None:
    from rest_framework.views import exception_handler

    if isinstance(error, Refused):
        headers = {"Retry-After": "2"} if isinstance(error, Preparing) else None
        return Response(
            error_body(error.status, str(error), **error.facts, error=error.error), error.status, headers=headers
        )
    if reason := passing_fault(error):
        return Response(error_body(503, reason), 503, headers={"Retry-After": "5"})
    response = exception_handler(error, context)
    if response is not None:
        is_validation = isinstance(error, ValidationError)
        detail = " ".join(sentences(response.data)) if is_validation else str(response.data["detail"])
        response.data = error_body(response.status_code, detail)
    return response


def sentences(detail: Any, field: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            yield from sentences(inner, field if name == "non_field_errors" else f"{field}.{name}".lstrip("."))
    elif isinstance(detail, list):
        for inner in detail:
            yield from sentences(inner, field)
    else:
        yield f"{field}: {detail}" if field else str(detail)
