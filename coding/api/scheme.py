from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from coding.api.serializers import DescribedCodeSerializer
from coding.models import Role, Tally
from coding.site.scheme import site_scheme
from coding.station.gallery import shows_demo
from coding.web.images import user_of
from coding.web.serializers import Serializer, validated
from retrieval.scheme import AXES
from retrieval.scheme.tree import VERSION
from retrieval.scheme.word_search import search_words


class EntrySerializer(Serializer):
    axis = serializers.CharField()
    path = serializers.CharField(help_text="Its characters from the root of the axis; without the last, its parent's.")
    name = serializers.CharField()
    local = serializers.BooleanField()
    guidance = serializers.ListField(child=serializers.CharField())


class SchemeSerializer(Serializer):
    version = serializers.CharField()
    entries = EntrySerializer(many=True)


class BranchSerializer(Serializer):
    axis = serializers.ChoiceField(AXES, required=False)
    parent = serializers.CharField(max_length=4, required=False, help_text="Only the children of this path.")  # type: ignore[assignment]


class WordsQuerySerializer(Serializer):
    q = serializers.CharField(max_length=100, help_text="Words or the start of a code: `left knee lat`.")
    base = serializers.CharField(max_length=40, required=False, help_text="A code that fills the axes left out.")


class FoundCodeSerializer(DescribedCodeSerializer):
    images = serializers.IntegerField(help_text="References that have this code.")


class FoundCodesSerializer(Serializer):
    results = FoundCodeSerializer(many=True)


class CodeQuerySerializer(Serializer):
    code = serializers.CharField(max_length=40)


class MirroredCodeSerializer(DescribedCodeSerializer):
    mirror = serializers.CharField(help_text="The code of the other side.")


class SchemeTree(APIView):
    role = Role.CLIENT

    @extend_schema(parameters=[BranchSerializer], responses=SchemeSerializer)
    def get(self, request: Request) -> Response:
        """The code tree, parents before children."""
        scheme, branch = site_scheme(), validated(BranchSerializer, request.query_params)
        entries = [
            {**vars(entry), "guidance": scheme.guidance.get(key, [])}
            for key, entry in sorted(scheme.tree.entries.items())
            if branch.get("axis", entry.axis) == entry.axis and branch.get("parent", entry.path[:-1]) == entry.path[:-1]
        ]
        return Response({"version": VERSION, "entries": entries})


class WordSearch(APIView):
    role = Role.CLIENT

    @extend_schema(parameters=[WordsQuerySerializer], responses=FoundCodesSerializer)
    def get(self, request: Request) -> Response:
        """Search codes by words. Codes that are in use come first."""
        scheme, given = site_scheme(), validated(WordsQuerySerializer, request.query_params)
        usage = Tally.codes_in_use(demo=user_of(request).is_reader and shows_demo())
        base = scheme.parse(given["base"]) if "base" in given else None
        codes = search_words(given["q"], scheme.tree, usage, synonyms=scheme.synonyms, base=base)
        return Response({"results": [{**scheme.describe(code), "images": usage.get(code, 0)} for code in codes]})


class CodeWords(APIView):
    role = Role.CLIENT

    @extend_schema(parameters=[CodeQuerySerializer], responses=MirroredCodeSerializer)
    def get(self, request: Request) -> Response:
        """Check a code, and get its words and standard terms."""
        scheme = site_scheme()
        code = scheme.parse(validated(CodeQuerySerializer, request.query_params)["code"])
        return Response({**scheme.describe(code), "mirror": scheme.tree.mirror(code)})


urlpatterns = [
    path("scheme/", SchemeTree.as_view(), name="api-scheme"),
    path("scheme/search/", WordSearch.as_view(), name="api-word-search"),
    path("scheme/code/", CodeWords.as_view(), name="api-code-words"),
]
