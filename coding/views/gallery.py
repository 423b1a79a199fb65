from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse

from coding.errors import Refused
from coding.models import Role
from coding.site.code_matching import code_matcher, is_code_prefix
from coding.site.scheme import site_scheme
from coding.station import gallery
from coding.views.access import UserRequest, page
from coding.views.paging import page_of
from retrieval.scheme import AXES, UNKNOWN


@page(Role.READER)
def gallery_page(request: UserRequest) -> HttpResponse:
    scheme, problem = site_scheme(), ""
    axis = request.GET["axis"] if request.GET.get("axis") in AXES else "anatomy"
    typed, words = request.GET.get("code", "").strip(), request.GET.get("words", "")
    # Words get a parameter of their own, since the tree's links change `code`.
    if len(typed) > 1 and typed[0].isalpha() and not is_code_prefix(typed):
        return redirect(reverse("gallery", query={"axis": axis, "words": typed}))
    try:
        pattern = gallery.as_pattern(typed, scheme)
        code_matcher(words)
    except Refused as error:
        pattern, words, problem = UNKNOWN, "", str(error)
    demo = gallery.shows_demo()
    total, branches = gallery.branches(pattern, axis, scheme, demo, words)
    context = {
        "axis": axis,
        "axes": AXES,
        "demo": demo,
        "problem": problem,
        "words": words,
        "narrowed": {axis: name for axis, name in scheme.tree.words(pattern).items() if name != "unknown"},
        "root": gallery.with_path(pattern, axis, ""),
        "trail": gallery.trail(pattern, axis, scheme),
        "total": total,
        "branches": branches,
        "page": page_of(request, gallery.references(pattern, demo, words), 42),
    }
    return render(request, "browse/gallery.html", context)


urlpatterns = [path("gallery/", gallery_page, name="gallery")]
