from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from coding.api.review.serializers import HistoryEventSerializer
from coding.ledger.decisions import is_second_reader
from coding.ledger.history import LONGEST, history_of
from coding.models import Role
from coding.web.images import image_for, user_of
from coding.web.serializers import Serializer


class HistorySerializer(Serializer):
    blind = serializers.BooleanField(help_text="The history is hidden, because you may be the second reader.")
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
