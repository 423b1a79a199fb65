from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.parsers import FormParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from coding.api.jobs import JobSerializer, job_started
from coding.api.paging import NewestFirst
from coding.errors import Conflict, Refused
from coding.ingest import batches
from coding.ingest.report import report_csv, report_rows
from coding.models import Batch, Source, Status
from coding.privacy.erasing import SHARED, start_erasing_batch
from coding.web.images import user_of
from coding.web.serializers import Serializer, validated


class BatchSerializer(serializers.ModelSerializer[Batch]):
    counts = serializers.SerializerMethodField(help_text="Files by status; `coded` is the rows of code files applied.")
    holdup = serializers.SerializerMethodField(help_text="Why the import is not progressing, or empty.")

    class Meta:
        model = Batch
        fields = ["id", "label", "origin", "created", "closed", "finished", "erased", "fixed", "counts", "holdup"]

    def get_counts(self, batch: Batch) -> dict[str, int]:
        return batches.counts_of(batch)

    def get_holdup(self, batch: Batch) -> str:
        return "" if batch.finished else batches.reason_for_delay(batch)


class FilesSerializer(Serializer):
    file = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True), required=False, help_text="Images or ZIP archives."
    )
    path = serializers.ListField(
        child=serializers.CharField(max_length=4096), required=False, help_text="Each file's name with its folders."
    )
    codes = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True), required=False, help_text="Code files."
    )
    more = serializers.BooleanField(default=False, help_text="Keep the batch open for further requests.")

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("path") and len(given["path"]) != len(given.get("file", [])):
            raise serializers.ValidationError("Give one `path` for each `file`, or none.")
        return given


class NewBatchSerializer(FilesSerializer):
    label = serializers.CharField(max_length=100, required=False, help_text="Readers see it: keep patients' names out.")  # type: ignore[assignment]
    fixed = serializers.CharField(
        max_length=40, required=False, help_text="The known part of every code, as in 111*-***-***-***."
    )


class SourceSerializer(serializers.ModelSerializer[Source]):
    source = serializers.CharField(source="name")  # type: ignore[assignment]
    image_id = serializers.IntegerField(allow_null=True)

    class Meta:
        model = Source
        fields = ["source", "status", "reason", "image_id"]


class ReportFilterSerializer(Serializer):
    status = serializers.ChoiceField(Status.values, required=False)
    text = serializers.CharField(max_length=200, required=False, help_text="Part of a file's name.")


class SharedImagesSerializer(Serializer):
    shared = serializers.ChoiceField(
        SHARED, required=False, help_text="What happens to images that another batch brought too."
    )


def batch_accepted(batch: Batch) -> Response:
    return Response(BatchSerializer(batch).data, 202, headers={"Location": f"/api/v1/batches/{batch.pk}/"})


def _add_files(batch: Batch, given: dict[str, Any]) -> Response:
    uploads = given.get("file", [])
    for upload, name in zip(uploads, given.get("path") or [""] * len(uploads), strict=True):
        batches.add_upload(batch, upload, name)
    for upload in given.get("codes", []):
        batches.add_upload(batch, upload, kind=Source.Kind.CODE_FILE)
    if not given["more"]:
        batches.close(batch)
    batch.refresh_from_db()
    return batch_accepted(batch)


class BatchList(ListAPIView[Batch]):
    """Batches, newest first."""

    queryset = Batch.objects.all()
    serializer_class = BatchSerializer
    pagination_class = NewestFirst
    parser_classes = [MultiPartParser, FormParser]

    @extend_schema(request={"multipart/form-data": NewBatchSerializer}, responses={202: BatchSerializer})
    def post(self, request: Request) -> Response:
        """Upload a batch, then poll it until `finished` is set. Code files sent alone apply to stored images."""
        given = validated(NewBatchSerializer, request.data)
        if not (given.get("file") or given.get("codes") or given["more"]):
            raise Refused("Send at least one `file`, or `codes`.")
        batch = batches.open_batch(
            Batch.Origin.UPLOAD, user_of(request), label=given.get("label", ""), fixed=given.get("fixed", "")
        )
        return _add_files(batch, given)


class BatchFiles(APIView):
    parser_classes = [MultiPartParser, FormParser]

    @extend_schema(request={"multipart/form-data": FilesSerializer}, responses={202: BatchSerializer})
    def post(self, request: Request, id: int) -> Response:
        """Add to a batch that was kept open. A request without `more` closes it."""
        batch = get_object_or_404(Batch, pk=id)
        if batch.closed or batch.origin != Batch.Origin.UPLOAD:
            raise Conflict("This batch takes no more files. Start a new one.")
        return _add_files(batch, validated(FilesSerializer, request.data))


class BatchDetail(APIView):
    @extend_schema(responses=BatchSerializer)
    def get(self, request: Request, id: int) -> Response:
        return Response(BatchSerializer(get_object_or_404(Batch, pk=id)).data)

    @extend_schema(parameters=[SharedImagesSerializer], responses={202: JobSerializer})
    def delete(self, request: Request, id: int) -> Response:
        """Erase the batch's images and its report for good. 409 if it shares images and `shared` is not given."""
        batch, given = get_object_or_404(Batch, pk=id), validated(SharedImagesSerializer, request.query_params)
        return job_started(start_erasing_batch(user_of(request), batch, given.get("shared")))


def _chosen_rows(request: Request, batch_id: int) -> QuerySet[Source]:
    return report_rows(get_object_or_404(Batch, pk=batch_id), **validated(ReportFilterSerializer, request.query_params))


@extend_schema(parameters=[ReportFilterSerializer])
class BatchReport(ListAPIView[Source]):
    """The batch's report: the status of each file, and the reason."""

    serializer_class = SourceSerializer

    def get_queryset(self) -> QuerySet[Source]:
        return _chosen_rows(self.request, self.kwargs["id"]) if self.kwargs else Source.objects.none()


class BatchReportFile(APIView):
    @extend_schema(parameters=[ReportFilterSerializer], responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, id: int) -> StreamingHttpResponse:
        """The report as CSV."""
        headers = {"Content-Disposition": f'attachment; filename="batch-{id}.csv"'}
        return StreamingHttpResponse(report_csv(_chosen_rows(request, id)), "text/csv; charset=utf-8", headers=headers)


urlpatterns = [
    path("batches/", BatchList.as_view(), name="api-batches"),
    path("batches/<int:id>/", BatchDetail.as_view(), name="api-batch"),
    path("batches/<int:id>/files/", BatchFiles.as_view(), name="api-batch-files"),
    path("batches/<int:id>/report/", BatchReport.as_view(), name="api-batch-report"),
    path("batches/<int:id>/report.csv", BatchReportFile.as_view(), name="api-batch-report-file"),
]
