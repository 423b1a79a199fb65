import getpass
import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from coding.accounts import save_user
from coding.management.base import IrmaCommand
from coding.models import Role, User


class Command(IrmaCommand):
    help = "Add a user, or change one's role or password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", type=str.lower, choices=Role.values)
        parser.add_argument("--password-stdin", action="store_true", help="read the password from standard input")
        parser.add_argument("--deactivate", action="store_true", help="end their access; their decisions stay")

    def handle(self, *, name: str, role: str | None, password_stdin: bool, deactivate: bool, **options: Any) -> None:
        is_new = not User.objects.filter(username=name).exists()
        if is_new and not role:
            raise CommandError(f"There is no user '{name}' yet. Give --role to add one.")
        password = None
        if password_stdin:
            password = sys.stdin.readline().rstrip("\r\n")
        elif is_new and role != Role.CLIENT and sys.stdin.isatty():
            password = getpass.getpass("Password (empty for API tokens only): ") or None
        user = save_user(None, name, role=role, password=password, active=not deactivate)
        access = (
            "deactivated"
            if deactivate
            else "can sign in"
            if user.has_usable_password()
            else "has no password, so API tokens only"
        )
        self.stdout.write(f"{user.username}: {user.role}, {access}.")
