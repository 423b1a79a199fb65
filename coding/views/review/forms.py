from typing import Any

from django import forms
from django.http import HttpRequest

from coding.errors import Refused


def posted(form_class: type[forms.Form], request: HttpRequest) -> dict[str, Any]:
    form = form_class(request.POST)
    if not form.is_valid():
        raise Refused(" ".join(f"{form[name].label}: {' '.join(map(str, why))}" for name, why in form.errors.items()))
    return form.cleaned_data


class DecisionForm(forms.Form):
    """What the buttons beside an image send. A button carries `code`; the code field carries `typed`."""

    code = forms.CharField(max_length=40, required=False)
    typed = forms.CharField(label="Code", max_length=100, required=False)
    replaces = forms.CharField(max_length=40, required=False)
    note = forms.CharField(max_length=1000, required=False)
