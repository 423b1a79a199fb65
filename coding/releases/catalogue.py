"""Look up finished releases."""

from django.db.models import QuerySet

from coding.errors import Refused
from coding.models import Release


def releases() -> QuerySet[Release]:
    return Release.objects.filter(finished=True).order_by("-pk")


def release_named(name: str) -> Release:
    if release := releases().filter(name=" ".join(name.split())).first():
        return release
    raise Refused(f"There is no release '{name}'. `irma release list` shows them all.")
