"""What reviewers have written for readers."""

from coding.ledger.decisions import is_second_reader
from coding.models import Decision, DecisionKind, Image, State, User

RULINGS_SEARCHED, RULINGS_SHOWN = 500, 12


def note_on(reader: User, image: Image) -> Decision | None:
    """The standing decision, if it has a note that this reader may see. A first reader's could give the code away."""
    standing = image.decision
    return standing if standing and standing.note and not is_second_reader(reader, image) else None


def rulings_for(reader: User) -> list[Decision]:
    """The latest rulings that stand on images which this reader had decided or asked about."""
    latest = Decision.objects.filter(kind=DecisionKind.RULING).order_by("-id").select_related("image", "reader")
    rulings = [
        ruling
        for ruling in latest[:RULINGS_SEARCHED]
        if ruling.image.decision_id == ruling.pk
        and ruling.reader_id != reader.pk
        and ruling.image.state != State.ERASED
    ]
    earlier = Decision.objects.filter(image__in=[ruling.image_id for ruling in rulings])
    theirs = {image_id for image_id, by in earlier.values_list("image_id", "reader_id") if by == reader.pk}
    return [ruling for ruling in rulings if ruling.image_id in theirs][:RULINGS_SHOWN]
