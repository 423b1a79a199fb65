from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from coding.errors import Refused
from coding.models import Role
from coding.site.scheme import site_scheme
from coding.station import gallery
from coding.views.access import UserRequest, page
from coding.views.paging import page_of
from retrieval.scheme import AXES, UNKNOWN


@page(Role.READER)
def gallery_page(request: UserRequest) -> HttpResponse:
    scheme, problem = site_scheme(), ""
    axis = request.GET["axis"] if request.GET.get("axis") in AXES else "anatomy"
    try:
        pattern = gallery.as_pattern(request.GET.get("code", ""), scheme)
    except Refused as error:
        pattern, problem = UNKNOWN, str(error)
    demo = gallery.shows_demo()
    total, branches = gallery.branches(pattern, axis, scheme, demo)
    context = {
        "axis": axis,
        "axes": AXES,
        "demo": demo,
        "problem": problem,
        "narrowed": {axis: words for axis, words in scheme.tree.words(pattern).items() if words != "unknown"},
        "root": gallery.with_path(pattern, axis, ""),
        "trail": gallery.trail(pattern, axis, scheme),
        "total": total,
        "branches": branches,
        "page": page_of(request, gallery.references(pattern, demo), 42),
    }
    return render(request, "browse/gallery.html", context)


urlpatterns = [path("gallery/", gallery_page, name="gallery")]
