import getpass
import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from coding.accounts import has_admin, save_user
from coding.management.base import IrmaCommand
from coding.models import Role, User


class Command(IrmaCommand):
    help = "Add a user, or change one's role or password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="without other options, a new password is asked for")
        parser.add_argument("--role", type=str.lower, choices=Role.values)
        parser.add_argument("--password-stdin", action="store_true", help="read the password from standard input")
        switch = parser.add_mutually_exclusive_group().add_argument
        switch("--deactivate", dest="active", action="store_false", default=None, help="block sign-in and tokens")
        switch("--activate", dest="active", action="store_true", default=None, help="undo --deactivate")

    def handle(self, *, name: str, role: str | None, password_stdin: bool, active: bool | None, **options: Any) -> None:
        is_new = not User.objects.filter(username=name).exists()
        if is_new and not role:
            raise CommandError(f"There is no user '{name}' yet. Give --role to add one.")
        password = None
        if password_stdin:
            password = sys.stdin.readline().rstrip("\r\n")
        elif is_new and role != Role.CLIENT and sys.stdin.isatty():
            password = getpass.getpass("Password (empty for API tokens only): ") or None
        elif not role and active is None and sys.stdin.isatty():
            password = getpass.getpass("New password (empty to keep it): ") or None
        had_admin = has_admin()
        user = save_user(None, name, role=role, password=password, active=active)
        access = (
            "deactivated (--activate lets them in again)"
            if not user.is_active
            else "can sign in"
            if user.has_usable_password()
            else "has no password, so API tokens only"
        )
        self.stdout.write(f"{user.username}: {user.role}, {access}.")
        if had_admin and not has_admin():
            self.say("That was the last admin. Make another with: irma user NAME --role admin --activate")
