from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from coding.autocoding import runs
from coding.autocoding.progress import progress, report
from coding.filters import FiltersSerializer, given_filters
from coding.models import AutocodingRun, Phase, Role, User
from coding.web.images import user_of
from coding.web.serializers import Serializer, validated


class NewRunSerializer(FiltersSerializer):
    takes_state = True
    target = serializers.FloatField(
        default=runs.DEFAULT_TARGET, help_text="The share of the automatic codes that must be right."
    )


class ForecastSerializer(Serializer):
    decided = serializers.IntegerField()
    accuracy = serializers.FloatField()
    likely_left = serializers.IntegerField()


class CheckSerializer(Serializer):
    frozen = serializers.IntegerField()
    risk = serializers.FloatField(help_text="Its share of the run's risk of 0.05.")
    sample = serializers.IntegerField()
    right = serializers.IntegerField(allow_null=True)
    outcome = serializers.ChoiceField(["running", "passed", "abandoned"])


class CodeCountSerializer(Serializer):
    code = serializers.CharField()
    automatic = serializers.IntegerField()
    sample = serializers.IntegerField()
    right = serializers.IntegerField()
    is_thin = serializers.BooleanField(help_text="The sample holds too few of this code to speak for it.")


class RunReportSerializer(Serializer):
    statement = serializers.CharField()
    codes = CodeCountSerializer(many=True)


class RunSerializer(Serializer):
    id = serializers.IntegerField()
    target = serializers.FloatField()
    filters = serializers.DictField()
    demo = serializers.BooleanField()
    created = serializers.DateTimeField()
    ended = serializers.DateTimeField(allow_null=True)
    taken_back = serializers.DateTimeField(allow_null=True)
    phase = serializers.ChoiceField(Phase.values)
    images = serializers.IntegerField()
    decided = serializers.IntegerField(help_text="How many of its images people decided while it ran.")
    automatic = serializers.IntegerField(help_text="How many automatic codes it gave.")
    sample = serializers.IntegerField()
    sample_right = serializers.IntegerField(allow_null=True, help_text="During a check, only for reviewers.")
    lower_bound = serializers.FloatField(allow_null=True, help_text="Of the automatic codes' accuracy, once certified.")
    expected_accuracy = serializers.FloatField(allow_null=True, help_text="An estimate, which proves nothing.")
    likely_left = serializers.IntegerField(help_text="How many more images people are likely to decide.")
    notice = serializers.CharField(help_text="Says so if the images are too few or too hard to certify.")
    forecasts = ForecastSerializer(many=True)
    checks = CheckSerializer(many=True)
    report = RunReportSerializer(allow_null=True)


def run_json(run: AutocodingRun, user: User) -> dict[str, Any]:
    own = {name: getattr(run, name) for name in ("id", "target", "filters", "demo", "created", "ended", "taken_back")}
    facts = {**own, **asdict(progress(run)), "report": report(run)}
    if run.phase == Phase.CHECKING and not user.is_reviewer:  # It would tell them how their last answer compared.
        facts["sample_right"] = facts["checks"][-1]["right"] = None
    return dict(RunSerializer(facts).data)


def run_for(run_id: int) -> AutocodingRun:
    if not (run := AutocodingRun.objects.filter(pk=run_id).first()):
        raise NotFound(f"There is no run {run_id}.")
    return run


class RunList(ListAPIView[AutocodingRun]):
    roles = {"GET": Role.READER, "HEAD": Role.READER, "POST": Role.REVIEWER}
    serializer_class = RunSerializer

    def get_queryset(self) -> QuerySet[AutocodingRun]:
        return AutocodingRun.objects.all()

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        page = self.paginate_queryset(self.get_queryset()) or []
        return self.get_paginated_response([run_json(run, user_of(request)) for run in page])

    @extend_schema(request=NewRunSerializer, responses={201: RunSerializer})
    def post(self, request: Request) -> Response:
        """Start a run of automatic coding on the uncoded images that pass the filters."""
        given = validated(NewRunSerializer, request.data)
        run = runs.start(user_of(request), given["target"], given_filters(given))
        return Response(run_json(run, user_of(request)), status=201)


class RunDetail(APIView):
    role = Role.READER

    @extend_schema(responses=RunSerializer)
    def get(self, request: Request, id: int) -> Response:
        return Response(run_json(run_for(id), user_of(request)))


class RunStop(APIView):
    role = Role.REVIEWER

    @extend_schema(request=None, responses=RunSerializer)
    def post(self, request: Request, id: int) -> Response:
        """End the run without automatic codes. What people have decided stays."""
        runs.stop(user_of(request), run := run_for(id))
        return Response(run_json(run, user_of(request)))


class RunUndo(APIView):
    role = Role.REVIEWER

    @extend_schema(request=None, responses=RunSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Take the run back: its automatic images become uncoded again."""
        runs.take_back(user_of(request), run := run_for(id))
        return Response(run_json(run, user_of(request)))


urlpatterns = [
    path("autocoding/", RunList.as_view(), name="api-autocoding-runs"),
    path("autocoding/<int:id>/", RunDetail.as_view(), name="api-autocoding-run"),
    path("autocoding/<int:id>/stop/", RunStop.as_view(), name="api-autocoding-stop"),
    path("autocoding/<int:id>/undo/", RunUndo.as_view(), name="api-autocoding-undo"),
]
