"""Serializers for PACS settings, searches, pulls and reports. The pages and the API both use them."""

from typing import Any, TypeAlias

from rest_framework import serializers

from coding.filters import FiltersSerializer, given_filters

Serializer: TypeAlias = serializers.Serializer[Any]

MODALITY = r"^[A-Za-z0-9_]{1,16}$"
UID = r"^[0-9A-Za-z][0-9A-Za-z._-]{0,127}$"  # Wider than the standard, as real archives are.


def _optional(max_length: int, **options: Any) -> serializers.CharField:
    return serializers.CharField(max_length=max_length, required=False, allow_blank=True, **options)


class PacsSettingsSerializer(Serializer):
    name = serializers.CharField(max_length=100)
    url = serializers.CharField(
        max_length=500, help_text="The DICOMweb root, or dicom://AE_TITLE@host:port (dicoms:// for TLS)."
    )
    username = _optional(200)
    password = _optional(1000, trim_whitespace=False)
    token = _optional(8000, help_text="A bearer token, instead of a name and password.")
    forget_credentials = serializers.BooleanField(default=False, help_text="Otherwise the stored ones stay.")


class CriteriaSerializer(Serializer):
    date_from = serializers.DateField(required=False, allow_null=True)
    date_to = serializers.DateField(required=False, allow_null=True)
    modality = serializers.RegexField(MODALITY, required=False, allow_blank=True)
    description = _optional(64, help_text="Part of the study's description.")


class StudySearchSerializer(CriteriaSerializer):
    offset = serializers.IntegerField(min_value=0, max_value=10**7, default=0)
    limit = serializers.IntegerField(min_value=1, max_value=1000, default=50)


class PullSerializer(CriteriaSerializer):
    studies = serializers.ListField(child=serializers.RegexField(UID), required=False, help_text="Study Instance UIDs.")
    every = serializers.BooleanField(default=False, help_text="Instead of `studies`: every one that fits the criteria.")
    label = _optional(100, help_text="Readers see it: keep patients' names out.")  # type: ignore[assignment]


class WriteBackSerializer(FiltersSerializer):
    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        for field in fields.values():  # A filter that is null or empty is not set.
            field.allow_null, field.allow_blank = True, hasattr(field, "allow_blank")
        return fields

    def validate(self, values: dict[str, Any]) -> dict[str, str]:
        return given_filters(values)
