"""Look up a search method by name. During an upgrade, the default method still uses its previous descriptor."""

from functools import cache

from coding.errors import Refused
from coding.models import Site
from retrieval.descriptors.base import Descriptor
from retrieval.methods import DEFAULT, UnknownMethod, default, method_named
from retrieval.references import Method


def method_at(site: Site, name: str = DEFAULT) -> Method:
    try:
        method = method_named(name or DEFAULT)
    except UnknownMethod as error:
        raise Refused(str(error)) from None
    if method.name == DEFAULT:
        for descriptor in default.PREVIOUS:
            if descriptor.key == site.descriptor:
                return _default_on(descriptor)
    return method


def default_descriptors(site: Site) -> list[Descriptor]:
    """The descriptor that searches use now and, during an upgrade, the one that they will use next."""
    return list(dict.fromkeys([method_at(site).descriptor, method_named(DEFAULT).descriptor]))


@cache
def _default_on(descriptor: Descriptor) -> Method:
    return default.Default(descriptor)
