from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from coding.api.access import user_of
from coding.api.images import image_for
from coding.api.review.shapes import HistoryEventSerializer
from coding.api.shapes import Shape
from coding.models import Role
from coding.workflow.decisions import is_second_reader
from coding.workflow.history import LONGEST, history_of


class HistorySerializer(Shape):
    blind = serializers.BooleanField(help_text="You may give its second reading, so its history is left out.")
    results = HistoryEventSerializer(many=True, help_text=f"The last {LONGEST} decisions, newest first.")


class History(APIView):
    role = Role.READER

    @extend_schema(responses=HistorySerializer)
    def get(self, request: Request, id: int) -> Response:
        """Who decided what, when and how."""
        image, user = image_for(request, id), user_of(request)
        history = {"blind": is_second_reader(user, image), "results": history_of(image, user)}
        return Response(HistorySerializer(history).data)


urlpatterns = [path("images/<int:id>/history/", History.as_view(), name="api-history")]
