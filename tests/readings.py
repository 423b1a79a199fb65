"""Images without pixels, and readers who decide on them: all that tests of review need."""

from coding.ledger.decisions import Choice, code_seen_by, decide
from coding.ledger.recording import add_to_tallies
from coding.models import Batch, How, Image, Site, State

LEFT, RIGHT, LATERAL, CHEST = "1111-120-942-700", "1111-120-943-700", "1111-230-942-700", "1113-110-500-000"


def blank_images(count, demo=False):
    batch = Batch.objects.create(origin=Batch.Origin.UPLOAD)
    add_to_tallies({(demo, State.UNCODED, ""): count})
    return Image.objects.bulk_create(Image(batch=batch, demo=demo, screened=True) for _ in range(count))


def read(reader, image, code="", source=None, **choice):
    """Decide on the image as it is now. With `source`, the code is adopted from that image."""
    image.refresh_from_db()
    choice.setdefault("how", How.NEIGHBOUR if source else How.MENUS)
    [decision] = decide(
        reader, [Choice(image.pk, code, code_seen_by(reader, image), adopted_from=source and source.pk, **choice)]
    )
    image.refresh_from_db()
    return decision


def read_everything_twice():
    Site.write(second_reading_share=1)


def codes_of(*images):
    return [Image.objects.get(pk=image.pk).code for image in images]


def post(client, path, body=None):
    return client.post(f"/api/v1/{path}", body or {}, content_type="application/json")
