"""The table of methods by name. Each is imported on first use, so a process loads only the ones that it needs."""

from functools import cache, lru_cache
from importlib import import_module

from retrieval.distances.options import Distortion
from retrieval.references import Method

DEFAULT = "default"
_METHODS = {
    DEFAULT: ("default.Default", "DINOv2 with local kernel regression"),
    "euclid": ("icons.Euclid", "Euclidean distance of icons"),
    "correlation": ("icons.Correlation", "Cross-correlation of icons"),
    "tamura": ("texture.Tamura", "Tamura texture histogram"),
    "cooccurrence": ("texture.Cooccurrence", "Grey-level co-occurrence"),
    "idm": ("distortion.Idm", "Image distortion model"),
    "idm-tamura": ("distortion.IdmTamura", "Image distortion model with Tamura texture"),
    "p2dhmm": ("distortion.P2dhmm", "Pseudo-2D hidden Markov model"),
    "p2dhmdm": ("distortion.P2dhmdm", "Pseudo-2D hidden Markov distortion model"),
    "subwindows": ("subwindows.Subwindows", "Random subwindows with Extra-Trees"),
    "subwindows-boost": ("subwindows.BoostedSubwindows", "Random subwindows with tree boosting"),
    "dynamic": ("dynamic.Dynamic", "Fused textures, a distance chosen for each query"),
    "dynamic-fixed": ("dynamic.FixedDistance", "Fused textures, Euclidean distance"),
}
NAMES = tuple(_METHODS)
TITLES = {name: title for name, (_, title) in _METHODS.items()}
WITH_OPTIONS = tuple(name for name, (path, _) in _METHODS.items() if path.startswith("distortion."))
LONGEST_NAME = 200


class UnknownMethod(ValueError):
    """Raised for an unknown method or a bad option. The message lists the choices."""


def method_named(name: str) -> Method:
    """Find a method by its name in any letter case. Distortion models take options: `idm:warp=3,preselect=200`."""
    if len(name) > LONGEST_NAME:
        raise UnknownMethod(f"A method's name and options take at most {LONGEST_NAME} characters.")
    base, _, options = (part.strip() for part in name.lower().partition(":"))
    if base not in _METHODS:
        raise UnknownMethod(f"There is no method '{base[:40]}'. Choose from: {', '.join(NAMES)}.")
    if not options:
        return _plain(base)
    if base not in WITH_OPTIONS:
        raise UnknownMethod(f"The method '{base}' takes no options. These do: {', '.join(WITH_OPTIONS)}.")
    try:
        changed = Distortion().changed_by(options)
    except ValueError as error:
        raise UnknownMethod(str(error)) from None
    return _with_options(base, changed)


def _class_of(name: str) -> type:
    module, class_name = _METHODS[name][0].split(".")
    return getattr(import_module(f"{__name__}.{module}"), class_name)


@cache
def _plain(name: str) -> Method:
    return _class_of(name)()


@lru_cache(maxsize=32)
def _with_options(name: str, options: Distortion) -> Method:
    return _class_of(name)(options)
