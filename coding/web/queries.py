"""The options of a search for similar images."""

from rest_framework import serializers

from coding.filters import CODE_PREFIX
from coding.search.live_index import LABELS
from coding.web.serializers import Serializer, id_field
from retrieval.methods import NAMES


class QuerySerializer(Serializer):
    k = serializers.IntegerField(
        min_value=1, max_value=100, required=False, help_text="How many neighbours; by default 10."
    )
    method = serializers.CharField(max_length=120, required=False, help_text=f"One of: {', '.join(NAMES)}.")
    label = serializers.ChoiceField(list(LABELS), required=False, help_text="Search the images that have this label.")  # type: ignore[assignment]
    within = serializers.RegexField(CODE_PREFIX, required=False, help_text="Search only codes that start like this.")
    relevant = serializers.ListField(child=id_field(), max_length=50, required=False)
    irrelevant = serializers.ListField(child=id_field(), max_length=50, required=False)
