"""The `page` decorator, which checks the role, handles a form once, and shows a refusal beside its form."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any
from urllib.parse import quote, urlsplit

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods

from coding.errors import Refused
from coding.models import User
from coding.views.errors import error_page
from coding.views.sent_forms import handle_once

View = Callable[..., HttpResponseBase]
NOT_SENT = "Your sign-in had ended, so nothing was done. Send the form again."


class UserRequest(HttpRequest):
    """A request whose user has passed the role check of `page`."""

    user: User


def page(role: str, *methods: str) -> Callable[[View], View]:
    """Require this role, and allow `methods` (by default GET). A refused form returns to its page with the reason."""

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            if not isinstance(request.user, User):
                return _ask_to_sign_in(request)
            if not request.user.has_role(role):
                return error_page(request, 403, f"This page needs the role of {role}.")
            handle = partial(require_http_methods(methods or ["GET", "HEAD"])(view), request, **arguments)
            try:
                return handle_once(request, handle) if request.method == "POST" else handle()
            except Refused as error:
                return _refusal(request, error.status, str(error))
            except Http404:
                if request.method != "POST":
                    raise
                return _refusal(request, 404, "Nothing was done: what this form is about has been erased or removed.")

        return guarded

    return decorate


def came_from(request: HttpRequest) -> str | None:
    origin = request.headers.get("Referer", "")
    return origin if url_has_allowed_host_and_scheme(origin, {request.get_host()}) else None


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Django's handler for a wrong CSRF token, which a page has after its user has signed in again in another tab."""
    if came_from(request) and "HX-Request" not in request.headers:
        return _refusal(request, 400, NOT_SENT)
    return error_page(request, 403, "This form is out of date, or cookies are blocked. Open its page again.")


def _ask_to_sign_in(request: HttpRequest) -> HttpResponse:
    if "HX-Request" in request.headers:
        return HttpResponse(status=401, headers={"HX-Refresh": "true"})
    if request.method == "POST" and (origin := came_from(request)):  # The form's own address may take no GET.
        messages.error(request, NOT_SENT)
        return redirect_to_login(_without_host(origin))
    return redirect_to_login(request.get_full_path())


def _refusal(request: HttpRequest, status: int, reason: str) -> HttpResponse:
    """Return to the page of the form, where refused_forms.js fills it in again. Without one, show an error page."""
    origin = came_from(request)
    if origin and request.method == "POST" and status != 403:
        messages.error(request, reason)
        return redirect(origin)
    # A page that was itself refused must not be returned to, or the browser would go round in circles.
    if origin and request.GET and status == 400 and not _is_same_page(origin, request):
        messages.error(request, reason)
        return redirect(f"{origin}#refused={quote(request.get_full_path(), safe='')}")
    return error_page(request, status, reason)


def _is_same_page(address: str, request: HttpRequest) -> bool:
    parts = urlsplit(address)
    return parts.path == request.path and QueryDict(parts.query) == request.GET


def _without_host(address: str) -> str:
    return urlsplit(address)._replace(scheme="", netloc="").geturl()
