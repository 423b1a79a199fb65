"""The filters on images, shared by the list, the API, the queue and exports."""

from collections.abc import Mapping
from typing import Any

import django_filters as filters
from django import forms
from django.core.validators import RegexValidator
from django.db.models import QuerySet

from coding.errors import Refused
from coding.models import Image, State, Tally
from coding.models.images import ImageQuerySet
from retrieval.scheme import AXES
from retrieval.scheme.regions import REGIONS, region_bits

CODE_PREFIX = r"^[0-9A-Za-z*-]{1,16}$"
LARGEST_ID = 2**63 - 1


class IdFilter(filters.Filter):
    field_class = forms.IntegerField


class ImageFilter(filters.FilterSet):
    state = filters.ChoiceFilter(choices=[choice for choice in State.choices if choice[0] != State.ERASED])
    code = filters.CharFilter(
        method="by_code",
        validators=[RegexValidator(CODE_PREFIX, "Give the start of a code, such as 1121-12 or ****-***-94.")],
        help_text="The start of a code; * stands for any character.",
    )
    batch = IdFilter(min_value=1, max_value=LARGEST_ID)
    modality = filters.CharFilter(method="by_modality", max_length=16)
    region = filters.ChoiceFilter(
        method="by_region", choices=[(r, r) for r in REGIONS], help_text="Coded or predicted."
    )
    unspecified = filters.ChoiceFilter(
        method="by_unspecified", choices=[(a, a) for a in AXES], help_text="Codes that leave this axis unspecified."
    )
    finding = filters.CharFilter(method="by_finding", max_length=64)

    def by_code(self, images: ImageQuerySet, name: str, prefix: str) -> QuerySet[Image]:
        return images.with_code_prefix(prefix)

    def by_modality(self, images: ImageQuerySet, name: str, modality: str) -> QuerySet[Image]:
        return images.filter(modality=modality.upper())

    def by_finding(self, images: ImageQuerySet, name: str, finding: str) -> QuerySet[Image]:
        return images.filter(finding=finding.lower())

    def by_region(self, images: ImageQuerySet, name: str, region: str) -> QuerySet[Image]:
        return images.filter(region_bits__in=[bits for bits in range(2 ** len(REGIONS)) if bits & region_bits(region)])

    def by_unspecified(self, images: ImageQuerySet, name: str, axis: str) -> QuerySet[Image]:
        codes = Tally.codes_in_use(demo=None)
        return images.filter(code__in=[code for code in codes if code.split("-")[AXES.index(axis)].startswith("0")])


def filtered(images: QuerySet[Image], values: Mapping[str, Any]) -> ImageQuerySet:
    """`values` holds any of the filter's fields, as in a query string."""
    chosen = ImageFilter(values, images)
    if not chosen.is_valid():
        raise Refused(" ".join(f"{name}: {' '.join(errors)}" for name, errors in chosen.errors.items()))
    return chosen.qs
