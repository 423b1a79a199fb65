"""A flagged image with the text that screening found in it."""

from typing import Any

from django.urls import reverse
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from coding.models import Flag, Image
from coding.web.serializers import Serializer


def boxes_field(**options: int) -> serializers.ListField:
    box = serializers.ListField(child=serializers.FloatField(min_value=0, max_value=1), min_length=4, max_length=4)
    return serializers.ListField(
        child=box,
        help_text="Each is left, top, right and bottom, as fractions of the picture.",
        **options,  # type: ignore[arg-type]
    )


class TextViewSerializer(Serializer):
    frame = serializers.IntegerField(help_text="Counted from 0.")
    view = serializers.CharField()
    title = serializers.CharField()
    picture = serializers.CharField(help_text="The address of the picture in which text was found.")


class FlaggedImageSerializer(Serializer):
    id = serializers.IntegerField()
    flag = serializers.ChoiceField(Flag.values, allow_blank=True)
    screened = serializers.BooleanField(help_text="No boxes are proposed before screening.")
    frames = serializers.IntegerField()
    text_boxes = boxes_field()
    text_views = serializers.SerializerMethodField()
    overlay = serializers.SerializerMethodField(help_text="The address of its overlay planes' picture, if it has any.")

    def get_overlay(self, image: Image) -> str | None:
        has_overlay = "OverlayPlanes" in image.header
        return reverse("api-screened-view", args=[image.pk, image.frames // 2, "overlay"]) if has_overlay else None

    @extend_schema_field(TextViewSerializer(many=True))
    def get_text_views(self, image: Image) -> list[dict[str, Any]]:
        from coding.imaging.screened_views import VIEWS

        return [
            {
                **found,
                "title": VIEWS[found["view"]].title,
                "picture": reverse("api-screened-view", args=[image.pk, found["frame"], found["view"]]),
            }
            for found in image.text_views
        ]
