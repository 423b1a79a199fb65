"""The named methods. Each module is imported on first use, so the default pays for none of the others."""

from functools import cache
from importlib import import_module

from retrieval.methods.base import Method

DEFAULT = "default"
_CLASSES = {
    DEFAULT: "default.Default",
}
NAMES = tuple(_CLASSES)


class UnknownMethod(ValueError):
    """The message lists what is known."""


@cache
def method_named(name: str) -> Method:
    if name not in _CLASSES:
        raise UnknownMethod(f"There is no method '{name[:40]}'. Choose from: {', '.join(NAMES)}.")
    module, class_name = _CLASSES[name].split(".")
    return getattr(import_module(f"{__name__}.{module}"), class_name)()
