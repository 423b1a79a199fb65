"""Serializers for a code, its words and its standard terms."""

from rest_framework import serializers

from coding.web.serializers import Serializer


class WordsSerializer(Serializer):
    technique = serializers.CharField()
    direction = serializers.CharField()
    anatomy = serializers.CharField()
    biosystem = serializers.CharField()


class CodedConceptSerializer(Serializer):
    value = serializers.CharField()
    scheme = serializers.CharField()
    meaning = serializers.CharField()


class TermsSerializer(Serializer):
    body_part_examined = serializers.CharField(allow_null=True)
    view_position = serializers.CharField(allow_null=True)
    laterality = serializers.CharField(allow_null=True)
    anatomic_region = CodedConceptSerializer(allow_null=True)


class NamedCodeSerializer(Serializer):
    code = serializers.CharField()
    title = serializers.CharField()
    words = WordsSerializer()


class DescribedCodeSerializer(NamedCodeSerializer):
    terms = TermsSerializer()
    guidance = serializers.ListField(child=serializers.CharField())
    local = serializers.BooleanField(help_text="Whether it uses one of this site's own entries.")
