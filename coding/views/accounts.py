from typing import Any

from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth import views as auth_views
from django.contrib.auth.forms import AuthenticationForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from coding import accounts
from coding.errors import Refused
from coding.models import AuditEvent, Role, User
from coding.views.access import UserRequest, page
from coding.views.errors import error_page


class SignIn(auth_views.LoginView):
    template_name = "accounts/login.html"
    http_method_names = ["get", "head", "post"]

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        AuditEvent.log(form.get_user(), "signed in")
        return super().form_valid(form)

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        # An unknown name is not recorded: it may be a password typed in the wrong field.
        AuditEvent.log(User.objects.filter(username=form.cleaned_data.get("username", "")).first(), "sign-in failed")
        return super().form_invalid(form)

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(**context, has_admin=accounts.has_admin())


@require_http_methods(["GET", "POST"])
def setup(request: HttpRequest, key: str) -> HttpResponse:
    if not accounts.is_setup_key(key):
        return error_page(request, 404, "This link has been used or replaced. Sign in, or use the link printed last.")
    problem = ""
    if request.method == "POST":
        try:
            admin = accounts.make_first_admin(key, request.POST.get("username", ""), request.POST.get("password", ""))
        except Refused as error:
            problem = str(error)
        else:
            login(request, admin, "django.contrib.auth.backends.ModelBackend")
            AuditEvent.log(admin, "signed in")
            return redirect("home")
    return render(request, "accounts/setup.html", {"problem": problem})


@page(Role.CLIENT, "GET", "POST")
def password(request: UserRequest) -> HttpResponse:
    if request.method == "GET":
        return render(request, "accounts/password.html")
    if not request.user.check_password(request.POST.get("old", "")):
        raise Refused("That is not your current password.")
    user = accounts.save_user(request.user, request.user.username, password=request.POST.get("new", ""))
    update_session_auth_hash(request, user)
    messages.success(request, "Your password is changed.")
    return redirect("home")


urlpatterns = [
    path("accounts/login/", SignIn.as_view(), name="login"),
    path("accounts/logout/", auth_views.LogoutView.as_view(), name="logout"),
    path("accounts/password/", password, name="password"),
    path("setup/<slug:key>/", setup, name="setup"),
]
