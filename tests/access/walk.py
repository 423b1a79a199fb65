"""Every URL of the site, and the tables in this folder that say who may use each."""

from importlib import import_module
from pathlib import Path
from uuid import UUID

from django.urls import URLResolver, get_resolver, reverse
from django.urls.converters import IntConverter, UUIDConverter


def least_roles():
    tables = (
        import_module(f"tests.access.{path.stem}")
        for path in Path(__file__).parent.glob("*.py")
        if not path.stem.startswith("test_")
    )
    return {name: roles for table in tables for name, roles in getattr(table, "LEAST_ROLE", {}).items()}


def patterns(resolver=None):
    for entry in (resolver or get_resolver()).url_patterns:
        yield from patterns(entry) if isinstance(entry, URLResolver) else [entry]


def url_of(pattern, number):
    samples = {IntConverter: number, UUIDConverter: UUID(int=1)}
    return reverse(
        pattern.name, kwargs={name: samples.get(type(c), "x") for name, c in pattern.pattern.converters.items()}
    )
