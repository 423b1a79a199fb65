"""The `page` decorator, which checks the role and shows a refusal to the user."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods

from coding.errors import Refused
from coding.models import User
from coding.views.errors import error_page

View = Callable[..., HttpResponseBase]


class UserRequest(HttpRequest):
    """A request whose user has passed the role check of `page`."""

    user: User


def page(role: str, *methods: str) -> Callable[[View], View]:
    """Require this role, and allow `methods` (by default GET). A refused POST returns to its form with the reason."""

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            if not isinstance(request.user, User):
                if "HX-Request" in request.headers:
                    return HttpResponse(status=401, headers={"HX-Refresh": "true"})
                return redirect_to_login(request.get_full_path())
            if not request.user.has_role(role):
                return error_page(request, 403, f"This page needs the role of {role}.")
            try:
                return require_http_methods(methods or ["GET", "HEAD"])(view)(request, **arguments)
            except Refused as error:
                if request.method == "POST" and error.status != 403 and (origin := came_from(request)):
                    messages.error(request, str(error))
                    return redirect(origin)
                return error_page(request, error.status, str(error))

        return guarded

    return decorate


def came_from(request: HttpRequest) -> str | None:
    origin = request.headers.get("Referer", "")
    return origin if url_has_allowed_host_and_scheme(origin, {request.get_host()}) else None
