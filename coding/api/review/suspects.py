from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from coding.api.jobs import JobSerializer, job_started
from coding.api.review.serializers import note_field
from coding.api.steps import StepSerializer, step_response
from coding.ledger.decisions import Choice, decide
from coding.models import DecisionKind, Role
from coding.review.suspects import page_of_cases, start_search
from coding.web.images import image_for, user_of
from coding.web.serializers import Serializer, validated


class SimilarReferenceSerializer(Serializer):
    id = serializers.IntegerField()
    code = serializers.CharField()


class SuspectSerializer(Serializer):
    image_id = serializers.IntegerField()
    code = serializers.CharField()
    suggested = serializers.CharField(help_text="What the other references would give it; often its own code.")
    score = serializers.FloatField(
        help_text="From about -1, if all similar references agree, to about 1, if all disagree."
    )
    neighbours = SimilarReferenceSerializer(many=True)
    twin = SimilarReferenceSerializer(allow_null=True, help_text="A near-duplicate with another code.")


class SuspectPageSerializer(Serializer):
    next = serializers.CharField(allow_null=True)
    results = SuspectSerializer(many=True)


class SuspectQuerySerializer(Serializer):
    twins = serializers.BooleanField(default=False, help_text="Only near-duplicates with different codes.")
    page_size = serializers.IntegerField(min_value=1, max_value=1000, default=100)
    cursor = serializers.CharField(max_length=80, required=False)


class ConfirmationSerializer(Serializer):
    code = serializers.CharField(max_length=40, help_text="The code that you saw.")
    note = note_field()


class Suspects(APIView):
    role = Role.REVIEWER

    @extend_schema(parameters=[SuspectQuerySerializer], responses=SuspectPageSerializer)
    def get(self, request: Request) -> Response:
        """References as of the last search, most doubtful first, without those confirmed or changed since."""
        given = validated(SuspectQuerySerializer, request.query_params)
        cases, cursor = page_of_cases(given["twins"], given["page_size"], given.get("cursor", ""))
        next_page = cursor and replace_query_param(request.build_absolute_uri(), "cursor", cursor)
        return Response({"next": next_page, "results": [case.as_json() for case in cases]})

    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Check every reference against the others again."""
        return job_started(start_search(user_of(request)))


class Confirmation(APIView):
    role = Role.REVIEWER

    @extend_schema(request=ConfirmationSerializer, responses=StepSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Confirm that the code is right, which takes the image off the list of suspects."""
        image, given = image_for(request, id), validated(ConfirmationSerializer, request.data)
        choice = Choice(image.pk, given["code"], given["code"], DecisionKind.CONFIRMATION, note=given["note"])
        return step_response(decide(user_of(request), [choice]))


urlpatterns = [
    path("suspects/", Suspects.as_view(), name="api-suspects"),
    path("images/<int:id>/confirmation/", Confirmation.as_view(), name="api-confirmation"),
]
