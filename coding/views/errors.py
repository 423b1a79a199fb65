"""Django's error handlers. They answer with JSON under /api/, and with a page elsewhere."""

import sys
from http import HTTPStatus

from django.core.exceptions import DisallowedHost, RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from coding.jobs.running import transient_cause
from coding.web.errors import error_body

_CAUSES: dict[type, str] = {
    DisallowedHost: "This host name is not allowed. An admin can add it to IRMA_PUBLIC_URL or IRMA_ALLOWED_HOSTS.",
    TooManyFilesSent: "One request can carry at most 1,000 files. Send a ZIP archive, or several requests.",
    TooManyFieldsSent: "One request can carry at most 5,000 fields.",
    RequestDataTooBig: "Apart from files, one request can carry at most 2.5 MB.",
}


def error_page(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    if request.path.startswith("/api/v1/"):
        return JsonResponse(error_body(status, detail), status=status)
    # After a server error the database may be down, so the page must not look up the user.
    known = request if status < 500 and hasattr(request, "user") else None
    page = render_to_string("error.html", {"title": HTTPStatus(status).phrase, "detail": detail}, known)
    return HttpResponse(page, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 400, _CAUSES.get(type(exception), "The request could not be read."))


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 403, "Your role does not allow this.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 404, "There is nothing at this address.")


def server_error(request: HttpRequest) -> HttpResponse:
    if (error := sys.exception()) and (reason := transient_cause(error)):
        return error_page(request, 503, f"{reason} Try again shortly.")
    return error_page(request, 500, "Something went wrong on the server. The details are in its log.")
