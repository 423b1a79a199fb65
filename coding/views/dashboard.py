from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from coding.ledger.history import notes_for
from coding.models import Role
from coding.station.dashboard import dashboard
from coding.views.access import UserRequest, page


@page(Role.READER)
def dashboard_page(request: UserRequest) -> HttpResponse:
    board = dashboard()
    context = {
        "board": board,
        "busiest": max((count for _, count in board.days), default=1),
        "readers": [pace for pace in board.readers if request.user.is_reviewer or pace.name == request.user.username],
        "notes": notes_for(request.user, 10),
    }
    return render(request, "browse/dashboard.html", context)


urlpatterns = [path("dashboard/", dashboard_page, name="dashboard")]
