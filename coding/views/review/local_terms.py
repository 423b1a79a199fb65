from string import ascii_lowercase

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from coding.errors import Refused
from coding.models import LocalTerm, Role
from coding.review.local_terms import add_term, remove_term
from coding.site.scheme import site_scheme
from coding.views.access import UserRequest, page
from coding.views.forms import valid_data
from coding.views.review.steps import redirect_back
from retrieval.scheme import AXES, WIDTHS


class TermForm(forms.Form):
    kind = forms.CharField()
    axis = forms.CharField()
    path = forms.CharField(max_length=10)
    text = forms.CharField()


@page(Role.ADMIN, "GET", "POST")
def local_terms(request: UserRequest) -> HttpResponse:
    """Browse the code tree, and add terms to the entry that the query string names."""
    if request.method == "POST":
        term = add_term(request.user, **valid_data(TermForm(request.POST)))
        messages.success(request, f"Added the {term.kind} “{term.text}”.")
        return redirect_back(request, "local-terms")
    tree, axis, opened = site_scheme().tree, request.GET.get("axis", "anatomy"), request.GET.get("path", "")
    if axis not in AXES:
        raise Refused(f"The axis must be one of: {', '.join(AXES)}.")
    while opened and (axis, opened) not in tree.entries:  # It may just have been removed.
        opened = opened[: WIDTHS[axis]][:-1]
    unused = [opened + last for last in "123456789" + ascii_lowercase if (axis, opened + last) not in tree.entries]
    terms = LocalTerm.objects.order_by("axis", "path", "id")
    context = {
        "axes": AXES,
        "axis": axis,
        "opened": opened,
        "lineage": tree.lineage(axis, opened),
        "children": [child for child in tree.children(axis, opened) if not child.path.endswith("0")],
        # From z down, where a later edition of the official scheme is least likely to clash.
        "free": unused[::-1] if len(opened) < WIDTHS[axis] else [],
        "terms": [(term, tree.entries.get((term.axis, term.path))) for term in terms],
    }
    return render(request, "review/local_terms.html", context)


@page(Role.ADMIN, "POST")
def remove_local_term(request: UserRequest, id: int) -> HttpResponse:
    term = get_object_or_404(LocalTerm, pk=id)
    remove_term(request.user, term)
    messages.success(request, f"Removed the {term.kind} “{term.text}”.")
    return redirect_back(request, "local-terms")


urlpatterns = [
    path("own-codes/", local_terms, name="local-terms"),
    path("own-codes/<int:id>/remove/", remove_local_term, name="remove-local-term"),
]
