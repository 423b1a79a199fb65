"""Validation of what a page's form sends."""

from typing import Any

from django import forms
from django.http import HttpRequest

from coding.errors import invalid_input
from coding.web.serializers import Serializer


def valid_data(form: forms.Form | Serializer) -> dict[str, Any]:
    """The cleaned values of a Django form or a serializer. Errors are refused under their fields' labels."""
    if not form.is_valid():
        errors = {}
        for name, reasons in form.errors.items():
            label = str(form[name].label) if name in form.fields else ""
            # A list field has its errors by position. The first is enough to show what is wrong.
            errors[label] = next(iter(reasons.values())) if isinstance(reasons, dict) else reasons
        raise invalid_input(errors)
    return form.cleaned_data if isinstance(form, forms.Form) else form.validated_data


def id_in_query(request: HttpRequest, name: str) -> int | None:
    """The id that the query string gives under this name, or None if it gives no valid one."""
    text = request.GET.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 19 else None
