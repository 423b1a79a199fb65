from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from coding.api.review.serializers import HistoryEventSerializer, note_field
from coding.api.steps import StepSerializer, step_response
from coding.models import Image, Role
from coding.review.disputes import CAUSES, dispute_about, disputed, rule
from coding.site.scheme import site_scheme
from coding.web.images import image_for, user_of
from coding.web.serializers import Serializer, validated


class DisputeSerializer(Serializer):
    image_id = serializers.IntegerField(source="image.pk")
    cause = serializers.ChoiceField(list(CAUSES))
    readings = HistoryEventSerializer(many=True, help_text="Oldest first.")
    differing_axes = serializers.ListField(child=serializers.CharField())


class RulingSerializer(Serializer):
    code = serializers.CharField(max_length=40, allow_null=True, help_text="Null if it cannot be coded; give a note.")
    note = note_field()


class Disputes(ListAPIView[Image]):
    """Images that wait for a reviewer, with what each reader said."""

    role = Role.REVIEWER
    serializer_class = DisputeSerializer
    queryset = disputed()

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        images, scheme = self.paginate_queryset(self.get_queryset()) or [], site_scheme()
        disputes = [dispute_about(image, user_of(request), scheme) for image in images]
        return self.get_paginated_response(DisputeSerializer(disputes, many=True).data)


class Ruling(APIView):
    role = Role.REVIEWER

    @extend_schema(request=RulingSerializer, responses=StepSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Settle a dispute. 409 if the image is not, or no longer, with a reviewer."""
        image = image_for(request, id)
        return step_response([rule(user_of(request), image.pk, **validated(RulingSerializer, request.data))])


urlpatterns = [
    path("disputes/", Disputes.as_view(), name="api-disputes"),
    path("images/<int:id>/ruling/", Ruling.as_view(), name="api-ruling"),
]
