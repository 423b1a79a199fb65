from collections.abc import Sequence
from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from coding.api.images import ImageSerializer, image_json
from coding.filters import FiltersSerializer, given_filters
from coding.ledger.history import note_on
from coding.models import Image, Role, User
from coding.site.scheme import site_scheme
from coding.station import queue
from coding.station.queue_series import waiting_slices
from coding.web.images import image_for, user_of
from coding.web.serializers import Serializer, id_field, validated

MOST_HELD = 50


class HeldImagesSerializer(Serializer):
    holding = serializers.ListField(
        child=id_field(), max_length=MOST_HELD, default=list, help_text="The images reserved for you."
    )


class NextImagesSerializer(HeldImagesSerializer, FiltersSerializer):
    count = serializers.IntegerField(min_value=0, max_value=10, default=1, help_text="How many more images you want.")
    order = serializers.ChoiceField(
        list(queue.ORDERS), required=False, help_text="By default `teach` while references are few, then `arrival`."
    )
    after = id_field(
        required=False, help_text="With a filter on the code, the queue serves coded images after this one."
    )


class NoteForReadersSerializer(Serializer):
    kind = serializers.CharField()
    by = serializers.CharField(allow_null=True)
    text = serializers.CharField()


class ImageToCodeSerializer(ImageSerializer):
    note = NoteForReadersSerializer(allow_null=True)
    slices = serializers.ListField(
        child=serializers.IntegerField(), help_text="The other images of its CT or MR series that wait for a code."
    )
    fixed = serializers.CharField(help_text="The characters that every code in its batch has, with * for the rest.")
    reserved = serializers.BooleanField(help_text="False if another reader has it.")


class AssignmentSerializer(Serializer):
    order = serializers.CharField()
    held = serializers.ListField(child=serializers.IntegerField(), help_text="Of `holding`, those still yours.")
    withdrawn = serializers.ListField(
        child=serializers.IntegerField(), help_text="Of `holding`, those that have been given to other readers."
    )
    images = ImageToCodeSerializer(many=True)
    waiting = serializers.IntegerField(help_text="Images that wait for a code on the whole site.")
    skipped = serializers.IntegerField(allow_null=True, help_text="How many you skipped, once the queue is empty.")


class SignedInSerializer(Serializer):
    id = serializers.IntegerField()
    username = serializers.CharField()


def images_to_code(reader: User, image_ids: Sequence[int]) -> list[dict[str, Any]]:
    images = Image.objects.kept().select_related("decision__reader", "batch").in_bulk(image_ids)
    scheme = site_scheme()
    return [
        {
            **image_json(image, reader, scheme),
            "note": (noted := note_on(reader, image))
            and {"kind": noted.kind, "by": noted.reader and noted.reader.username, "text": noted.note},
            "slices": waiting_slices(reader, image),
            "fixed": image.batch.fixed,
            "reserved": image.reserved_by_id == reader.pk,
        }
        for image in (images[image_id] for image_id in image_ids if image_id in images)
    ]


class Queue(APIView):
    role = Role.READER

    @extend_schema(request=NextImagesSerializer, responses=AssignmentSerializer)
    def post(self, request: Request) -> Response:
        """Reserve the next images for ten minutes, and renew the reservations on those that you hold."""
        reader, given = user_of(request), validated(NextImagesSerializer, request.data)
        queue_request = queue.QueueRequest(given.get("order", ""), given_filters(given), given.get("after", 0))
        assignment = queue.assign_images(reader, queue_request, given["holding"], given["count"])
        return Response(
            {
                "order": assignment.order,
                "held": assignment.held,
                "withdrawn": assignment.withdrawn,
                "images": images_to_code(reader, assignment.new),
                "waiting": assignment.waiting,
                "skipped": None if assignment.held or assignment.new else queue.count_skipped(reader, queue_request),
            }
        )


class QueueRelease(APIView):
    role = Role.READER

    @extend_schema(request=HeldImagesSerializer, responses={204: None})
    def post(self, request: Request) -> Response:
        """Cancel your reservations on these images, so that other readers can get them at once."""
        queue.unreserve(user_of(request), validated(HeldImagesSerializer, request.data)["holding"])
        return Response(status=204)


class QueueReader(APIView):
    role = Role.READER

    @extend_schema(responses=SignedInSerializer)
    def get(self, request: Request) -> Response:
        """The signed-in user, under whose name decisions are saved."""
        return Response({"id": user_of(request).pk, "username": user_of(request).username})


class QueueSkips(APIView):
    role = Role.READER

    @extend_schema(responses={204: None})
    def delete(self, request: Request) -> Response:
        """Put all that you skipped back in your queue."""
        queue.skips_of(user_of(request)).delete()
        return Response(status=204)


class ImageReservation(APIView):
    role = Role.READER

    @extend_schema(request=None, responses=ImageToCodeSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Open one image to code or correct it, and reserve it unless another reader has."""
        reader, image = user_of(request), image_for(request, id)
        queue.open_image(reader, image)
        opened = images_to_code(reader, [image.pk])
        if not opened:
            raise NotFound(f"Image {id} has just been erased.")
        return Response(opened[0])


class ImageSkip(APIView):
    role = Role.READER

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, id: int) -> Response:
        """Leave the image out of your queue. Other readers still get it."""
        queue.skip(user_of(request), image_for(request, id))
        return Response(status=204)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        """Put the image back in your queue."""
        queue.skips_of(user_of(request)).filter(image=image_for(request, id)).delete()
        return Response(status=204)


urlpatterns = [
    path("queue/", Queue.as_view(), name="api-queue"),
    path("queue/release/", QueueRelease.as_view(), name="api-queue-release"),
    path("queue/reader/", QueueReader.as_view(), name="api-queue-reader"),
    path("queue/skips/", QueueSkips.as_view(), name="api-queue-skips"),
    path("images/<int:id>/reservation/", ImageReservation.as_view(), name="api-image-reservation"),
    path("images/<int:id>/skip/", ImageSkip.as_view(), name="api-image-skip"),
]
