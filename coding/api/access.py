"""Authentication, role checks and rate limiting for the API."""

import time
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core.cache import cache
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from coding.accounts import user_with_token
from coding.models import Role, User

if TYPE_CHECKING:
    from rest_framework.views import APIView


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, None] | None:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        if user := user_with_token(secret.strip()):
            return user, None
        raise AuthenticationFailed("This token is unknown, has expired or has been revoked.")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def required_role(view: object, method: str | None) -> str:
    """A view names the lowest `role` that may use it, or `roles` by HTTP method. Otherwise it is for admins."""
    return getattr(view, "roles", {}).get(method) or str(getattr(view, "role", Role.ADMIN))


class HasRole(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        role = required_role(view, request.method)
        self.message = f"This needs the role of {role}."
        return isinstance(request.user, User) and request.user.has_role(role)


class PerMinute(BaseThrottle):
    """One counter for each user and minute. DRF's own keeps every request's time, which is slow at this rate."""

    def allow_request(self, request: Request, view: "APIView") -> bool:
        key = f"requests:{request.user.pk or self.get_ident(request)}:{int(time.time() // 60)}"
        cache.add(key, 0, timeout=120)
        return cache.incr(key) <= settings.REQUESTS_PER_MINUTE

    def wait(self) -> float:
        return 60 - time.time() % 60


class AnswerAnyAccept(DefaultContentNegotiation):
    """Ignores the Accept header. Each endpoint has one format, and DRF would refuse `image/*` for a picture."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type
