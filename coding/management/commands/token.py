from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from coding.accounts import new_token, revoke_token
from coding.management.base import IrmaCommand
from coding.models import User


class Command(IrmaCommand):
    help = "Print a new API token for a user. It cannot be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--days", type=int, help="let it expire (default: never)")
        parser.add_argument("--label", default="", help="what it is for")
        parser.add_argument("--revoke", action="store_true", help="revoke all of the user's tokens instead")

    def handle(self, *, name: str, days: int | None, label: str, revoke: bool, **options: Any) -> None:
        user = User.objects.filter(username=name).first()
        if user is None:
            raise CommandError(f"There is no user '{name}'. Add one with: irma user {name} --role client")
        if revoke:
            for token in user.tokens.all():
                revoke_token(None, token)
            self.stdout.write(f"{name} has no valid token now.")
        else:
            self.stdout.write(new_token(None, user, label=label, days=days))
