"""The four body regions of ImageCLEF 2015. A set of them is a plain label, such as `head-neck|body`."""

import re
import unicodedata

from retrieval.scheme.tree import AXES

REGIONS = ("head-neck", "upper-limb", "body", "lower-limb")
_HEAD_NECK, _UPPER_LIMB, _BODY, _LOWER_LIMB = REGIONS

# By the start of the anatomy axis; the longest start decides.
_BY_ANATOMY = {
    "1": "|".join(REGIONS),
    "11": _BODY,
    "12": f"{_UPPER_LIMB}|{_LOWER_LIMB}",
    "2": _HEAD_NECK,
    "31": _HEAD_NECK,
    "4": _UPPER_LIMB,
    **dict.fromkeys(("511", "516", "517"), _UPPER_LIMB),  # The scheme files the clavicles under the chest.
    **dict.fromkeys("35678", _BODY),
    "9": _LOWER_LIMB,
}
_BY_LETTERS = {region.replace("-", ""): region for region in REGIONS}


def regions_of(code: str) -> str:
    """The label for a code's anatomy; empty where that is unspecified or names no part of the body."""
    anatomy = code.split("-")[AXES.index("anatomy")] if code else ""
    return next((_BY_ANATOMY[anatomy[:depth]] for depth in (3, 2, 1) if anatomy[:depth] in _BY_ANATOMY), "")


def parse_regions(text: str) -> str:
    """Parse region names in any order, letter case and spacing into a label. Empty text or `none` means no region."""
    found = set()
    for name in re.split("[|,;]", unicodedata.normalize("NFKC", text)):
        letters = re.sub(r"[\s_\-\u2010-\u2015]+", "", name.lower())
        if letters in _BY_LETTERS:
            found.add(_BY_LETTERS[letters])
        elif letters and text.strip().lower() != "none":
            raise ValueError(f"'{name.strip()[:40]}' is not a region. Join any of these by '|': {', '.join(REGIONS)}.")
    return "|".join(region for region in REGIONS if region in found)


def region_bits(label: str) -> int:
    """Bit i stands for REGIONS[i]."""
    return sum(1 << REGIONS.index(region) for region in label.split("|") if region)
