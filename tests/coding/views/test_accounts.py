import pytest
from django.core.management import call_command
from django.test import Client

from coding import accounts
from coding.errors import Refused
from coding.models import AuditEvent, User
from testbed.deployments import PASSWORD


def test_the_setup_link_makes_one_admin_once(site):
    replaced, link = (f"/setup/{accounts.new_setup_key()}/" for _ in range(2))
    visitor = Client()
    assert visitor.get(replaced).status_code == 404
    assert "too short" in visitor.post(link, {"username": "lead", "password": "x7q"}).text
    assert "There are no images yet" in visitor.post(link, {"username": "lead", "password": PASSWORD}, follow=True).text
    assert Client().post(link, {"username": "another", "password": PASSWORD}).status_code == 404
    assert list(User.objects.values_list("username", "role")) == [("lead", "admin")]
    assert AuditEvent.objects.get(action="signed in").actor.username == "lead"


def test_guessing_is_throttled_for_that_name_only_and_is_audited(site):
    site.user("reader")
    site.user("reviewer")

    def sign_in(name, password):
        return Client().post("/accounts/login/", {"username": name, "password": password}).status_code

    assert [sign_in("reader", "wrong") for _ in range(5)] == [200] * 4 + [429]
    assert (sign_in("reader", PASSWORD), sign_in("reviewer", PASSWORD)) == (429, 302)
    assert AuditEvent.objects.get(action="signed in").actor.username == "reviewer"
    assert AuditEvent.objects.filter(action="sign-in failed").count() >= 5


def test_a_new_password_lifts_a_lockout(site):
    site.user("reader")
    for _ in range(5):
        locked = Client().post("/accounts/login/", {"username": "reader", "password": "wrong"})
    assert locked.status_code == 429
    accounts.save_user(None, "reader", password="another-long-password")
    signed_in = Client().post("/accounts/login/", {"username": "reader", "password": "another-long-password"})
    assert signed_in.status_code == 302


def test_reactivating_a_user_does_not_revive_their_session(site):
    leaver, colleague = site.client("reader", "leaver"), site.client("reader")
    for active in (False, True):
        accounts.save_user(None, "leaver", active=active)
    assert [client.get("/steps/").status_code for client in (leaver, colleague)] == [302, 200]


@pytest.mark.parametrize(("stored", "new"), [("night", "Night"), ("ärztin", "ÄRZTIN")])
def test_a_name_cannot_differ_by_case_alone_but_two_that_exist_both_work(site, stored, new):
    site.user("reader", stored)
    with pytest.raises(Refused, match=f"a user {stored} already"):
        accounts.save_user(None, new, role="reader")
    site.user("reader", new)
    accounts.save_user(None, new, role="reviewer")
    assert dict(User.objects.values_list("username", "role")) == {stored: "reader", new: "reviewer"}


def test_the_last_admin_cannot_step_down(site):
    with pytest.raises(Refused, match="last admin"):
        accounts.save_user(site.user("admin"), "admin", role="reader")
    assert User.objects.get().role == "admin"


def test_the_command_asks_for_a_forgotten_password_and_says_when_no_admin_is_left(site, monkeypatch, capsys):
    site.user("admin")
    monkeypatch.setattr("coding.management.base.open_site", lambda: None)
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("getpass.getpass", lambda prompt: "another-long-password")
    call_command("user", "admin")
    assert User.objects.get().check_password("another-long-password") and not capsys.readouterr().err
    call_command("user", "admin", "--deactivate")
    assert "That was the last admin" in capsys.readouterr().err


def test_a_deactivated_user_comes_back_only_when_that_is_asked_for(site):
    def active_after(*options):
        call_command("user", "leaver", *options)
        return User.objects.get().is_active

    site.user("reader", "leaver")
    steps = [("--deactivate",), ("--role", "reviewer"), ("--activate",)]
    assert [active_after(*options) for options in steps] == [False, False, True]


def test_a_password_changes_only_with_the_present_one(site):
    reader = site.client("reader")
    assert reader.post("/accounts/password/", {"old": "wrong", "new": "another-long-password"}).status_code == 400
    reader.post("/accounts/password/", {"old": PASSWORD, "new": "another-long-password"})
    assert User.objects.get().check_password("another-long-password")
