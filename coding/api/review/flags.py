from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from coding.api.access import user_of
from coding.api.images import image_for
from coding.api.shapes import Shape, valid
from coding.models import Flag, Image, Role
from coding.workflow import screening

MOST_BOXES = 500


def _boxes_field(**options: int) -> serializers.ListField:
    box = serializers.ListField(child=serializers.FloatField(min_value=0, max_value=1), min_length=4, max_length=4)
    return serializers.ListField(
        child=box,
        help_text="Each is left, top, right and bottom, as fractions of the picture.",
        **options,  # type: ignore[arg-type]
    )


class FlaggedImageSerializer(Shape):
    id = serializers.IntegerField()
    flag = serializers.ChoiceField(Flag.values)
    screened = serializers.BooleanField(help_text="Until it is, no boxes are proposed.")
    frames = serializers.IntegerField()
    text_boxes = _boxes_field()


class BlackoutSerializer(Shape):
    boxes = _boxes_field(min_length=1, max_length=MOST_BOXES)


class FlaggedImages(ListAPIView[Image]):
    """Images that may show a name, with the boxes that are proposed."""

    role = Role.REVIEWER
    serializer_class = FlaggedImageSerializer
    queryset = Image.objects.filter(flag__in=Flag.values)


class Blackout(APIView):
    role = Role.REVIEWER

    @extend_schema(request=BlackoutSerializer, responses={204: None})
    def post(self, request: Request, id: int) -> Response:
        """Overwrite the boxes in every frame of the stored copy, for good, and clear the flag."""
        image = image_for(request, id)
        screening.black_out(user_of(request), image, valid(BlackoutSerializer, request.data)["boxes"])
        return Response(status=204)


class FlagClearing(APIView):
    role = Role.REVIEWER

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, id: int) -> Response:
        """Say that the image shows no name, so that it may go to clients and exports."""
        screening.clear_flag(user_of(request), image_for(request, id))
        return Response(status=204)


urlpatterns = [
    path("flagged/", FlaggedImages.as_view(), name="api-flagged"),
    path("images/<int:id>/black-out/", Blackout.as_view(), name="api-black-out"),
    path("images/<int:id>/clear-flag/", FlagClearing.as_view(), name="api-clear-flag"),
]
