"""The base of all serializers, and validation of a request's data."""

from typing import Any, TypeAlias

from rest_framework import serializers

from coding.filters import LARGEST_ID

Serializer: TypeAlias = serializers.Serializer[Any]


def validated(serializer_class: type[Serializer], data: Any) -> dict[str, Any]:
    serializer = serializer_class(data=data)
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data


def id_field(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=LARGEST_ID, **options)
