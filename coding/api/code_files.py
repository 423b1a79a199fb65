from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from coding.api.jobs import JobSerializer, job_started
from coding.ingest.undoing_codes import start_undoing
from coding.models import Batch, CodeFile
from coding.web.images import user_of


class CodeFileSerializer(serializers.ModelSerializer[CodeFile]):
    class Meta:
        model = CodeFile
        fields = ["id", "name", "applied", "replaced", "undone"]


class CodeFileList(ListAPIView[CodeFile]):
    """A batch's code files, with how many rows each applied and how many codes it replaced."""

    serializer_class = CodeFileSerializer

    def get_queryset(self) -> QuerySet[CodeFile]:
        if not self.kwargs:
            return CodeFile.objects.none()
        return CodeFile.objects.in_use().filter(batch=get_object_or_404(Batch, pk=self.kwargs["id"]))


class CodeFileUndo(APIView):
    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request, id: int) -> Response:
        """Take back the file's codes, findings, regions and patients. Later decisions are kept. Safe to repeat."""
        job = start_undoing(user_of(request), get_object_or_404(CodeFile.objects.in_use(), pk=id))
        return job_started(job)


urlpatterns = [
    path("batches/<int:id>/code-files/", CodeFileList.as_view(), name="api-code-files"),
    path("code-files/<int:id>/undo/", CodeFileUndo.as_view(), name="api-undo-code-file"),
]
