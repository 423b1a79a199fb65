from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from coding.api.paging import NewestFirst
from coding.models import AuditEvent, LocalTerm, Role
from coding.review import audit_trail, local_terms
from coding.web.images import user_of
from coding.web.serializers import Serializer, validated
from retrieval.scheme import AXES


class AuditEventSerializer(Serializer):
    id = serializers.IntegerField()
    at = serializers.DateTimeField()
    user = serializers.CharField(source="actor.username", allow_null=True)
    action = serializers.CharField()
    facts = serializers.DictField()


class AuditFilterSerializer(Serializer):
    action = serializers.CharField(max_length=40, required=False)
    user = serializers.CharField(max_length=150, required=False)


class LocalTermSerializer(Serializer):
    id = serializers.IntegerField(read_only=True)
    kind = serializers.ChoiceField(LocalTerm.Kind.values)
    axis = serializers.ChoiceField(AXES)
    path = serializers.CharField(max_length=4, help_text="The characters of the entry to add or to annotate.")
    text = serializers.CharField(max_length=500)


@extend_schema(parameters=[AuditFilterSerializer])
class AuditTrail(ListAPIView[AuditEvent]):
    """Sign-ins, imports, exports, erasures and changes to users and settings, newest first."""

    serializer_class = AuditEventSerializer
    pagination_class = NewestFirst

    def get_queryset(self) -> QuerySet[AuditEvent]:
        if getattr(self, "swagger_fake_view", False):
            return AuditEvent.objects.none()
        return audit_trail.events(**validated(AuditFilterSerializer, self.request.query_params))


class LocalTerms(ListAPIView[LocalTerm]):
    """This site's own entries, synonyms and guidance."""

    roles = {"GET": Role.READER, "HEAD": Role.READER}
    serializer_class = LocalTermSerializer
    queryset = LocalTerm.objects.all()

    @extend_schema(request=LocalTermSerializer, responses={201: LocalTermSerializer})
    def post(self, request: Request) -> Response:
        """Add an entry, a synonym or guidance. Adding the same again changes nothing."""
        term = local_terms.add_term(user_of(request), **validated(LocalTermSerializer, request.data))
        return Response(LocalTermSerializer(term).data, 201)


class LocalTermDetail(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        """Remove a term. 409 for an entry that is in use."""
        local_terms.remove_term(user_of(request), get_object_or_404(LocalTerm, pk=id))
        return Response(status=204)


urlpatterns = [
    path("audit/", AuditTrail.as_view(), name="api-audit"),
    path("local-terms/", LocalTerms.as_view(), name="api-local-terms"),
    path("local-terms/<int:id>/", LocalTermDetail.as_view(), name="api-local-term"),
]
