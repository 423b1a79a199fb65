"""Parts that several endpoints share."""

from typing import Any, TypeAlias

from rest_framework import serializers

from coding.image_filters import LARGEST_ID

Shape: TypeAlias = serializers.Serializer[Any]


def valid(shape: type[Shape], data: Any) -> dict[str, Any]:
    serializer = shape(data=data)
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data


def id_field(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=LARGEST_ID, **options)


class WordsSerializer(Shape):
    technique = serializers.CharField()
    direction = serializers.CharField()
    anatomy = serializers.CharField()
    biosystem = serializers.CharField()


class CodedConceptSerializer(Shape):
    value = serializers.CharField()
    scheme = serializers.CharField()
    meaning = serializers.CharField()


class TermsSerializer(Shape):
    body_part_examined = serializers.CharField(allow_null=True)
    view_position = serializers.CharField(allow_null=True)
    laterality = serializers.CharField(allow_null=True)
    anatomic_region = CodedConceptSerializer(allow_null=True)


class NamedCodeSerializer(Shape):
    code = serializers.CharField()
    title = serializers.CharField()
    words = WordsSerializer()


class DescribedCodeSerializer(NamedCodeSerializer):
    terms = TermsSerializer()
    guidance = serializers.ListField(child=serializers.CharField())
    local = serializers.BooleanField(help_text="Whether it uses one of this site's own entries.")
