from rest_framework import serializers

from coding.api.serializers import WordsSerializer
from coding.models import DecisionKind, How, State
from coding.web.serializers import Serializer


class HistoryEventSerializer(Serializer):
    id = serializers.IntegerField()
    at = serializers.DateTimeField()
    reader = serializers.CharField(allow_null=True, help_text="Null for a command run on the server.")
    kind = serializers.ChoiceField(DecisionKind.values)
    state = serializers.ChoiceField(State.values, help_text="The state that it left the image in.")
    undone = serializers.BooleanField()
    stands = serializers.BooleanField(help_text="Whether this is the image's current decision.")
    withheld = serializers.BooleanField(help_text="`code`, `how` and `note` are hidden until the image is settled.")
    code = serializers.CharField(allow_null=True)
    title = serializers.CharField(allow_null=True)
    words = WordsSerializer(allow_null=True)
    how = serializers.ChoiceField(How.values, allow_blank=True)
    adopted_from = serializers.IntegerField(allow_null=True)
    suggested = serializers.CharField(allow_null=True)
    note = serializers.CharField(allow_blank=True)


def note_field() -> serializers.CharField:
    return serializers.CharField(max_length=1000, default="", allow_blank=True, help_text="Readers see it.")
