"""Sending a form twice is the same as sending it once, whether by a double click, a reload or a lost answer.

Django masks the CSRF token anew for each page that it draws. So two requests with the same token, address and values
are one form that was sent twice, and no template needs a field for this.
"""

from collections.abc import Callable
from datetime import timedelta
from time import monotonic, sleep

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.crypto import salted_hmac

from coding.errors import Conflict
from coding.models.people import SentForm

LONGEST_WAIT = 30
"""Seconds for which a repeated form waits for the first one's result."""


def handle_once(request: HttpRequest, handle: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """Call `handle`, or lead to the result that this form has had already.

    A form has had a result if it was answered with a redirect, or with a page that names its lasting address in
    `Content-Location`. Any other answer, such as a refusal, a preview or a download, is given afresh each time.
    """
    if len(request.POST.get("csrfmiddlewaretoken", "")) != CSRF_TOKEN_LENGTH or "HX-Request" in request.headers:
        return handle()
    digest = _digest(request)
    if earlier_result := _claim(digest):
        return redirect(earlier_result)
    result = None
    try:
        response = handle()
        result = response.get("Location") or response.get("Content-Location")
        return response
    finally:
        if result:
            SentForm.objects.filter(pk=digest).update(leads_to=result)
        else:
            SentForm.objects.filter(pk=digest).delete()


def _digest(request: HttpRequest) -> str:
    files = [(name, file.name, file.size) for name in request.FILES for file in request.FILES.getlist(name)]
    sent = (request.user.pk, request.get_full_path(), sorted(request.POST.lists()), files)
    return salted_hmac("sent form", repr(sent), algorithm="sha256").hexdigest()


def _claim(digest: str) -> str | None:
    """Return the address of this form's earlier result, or None if this request is the one to handle it."""
    SentForm.objects.filter(at__lt=timezone.now() - timedelta(seconds=settings.SESSION_COOKIE_AGE)).delete()
    give_up = monotonic() + LONGEST_WAIT
    while True:
        form, is_first = SentForm.objects.get_or_create(pk=digest)
        if is_first or form.leads_to:
            return form.leads_to or None
        if monotonic() >= give_up:
            raise Conflict("This form was sent a moment ago, and is still being handled. Reload to see the result.")
        sleep(0.1)
