"""The one format of errors: `{"error": a word for programs, "detail": a sentence for people}`, and any facts."""

from typing import Any

ERROR_WORDS = {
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


def error_body(status: int, detail: str, **facts: Any) -> dict[str, Any]:
    return {"error": ERROR_WORDS.get(status, "error"), "detail": detail, **facts}
