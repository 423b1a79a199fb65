"""Redirects that keep the request's method."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

Handler = Callable[[HttpRequest], HttpResponse]


def keep_the_method(answer: Handler) -> Handler:
    """After a 301, to HTTPS or for a missing slash, clients repeat a POST as a GET and take its 200 for success."""

    def kept(request: HttpRequest) -> HttpResponse:
        response = answer(request)
        if response.status_code == 301 and request.method not in ("GET", "HEAD"):
            response.status_code = 308
        return response

    return kept
