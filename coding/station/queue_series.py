"""Code all the slices of a CT or MR series in one step."""

from uuid import UUID

from coding.errors import Conflict, Refused
from coding.ledger.decisions import Choice, decide
from coding.ledger.recording import changing_references
from coding.models import Decision, How, Image, State, User
from coding.station.queue_scope import batches_closed_to

SLICED = ("CT", "MR")
"""A series of radiographs may mix views and sides, so one code need not fit it."""


def waiting_slices(reader: User, image: Image) -> list[int]:
    """The other images of its series that wait for this reader's code."""
    if image.modality not in SLICED or image.series is None:
        return []
    closed = {state.value: batches_closed_to(reader, state) for state in (State.UNCODED, State.SECOND_READING)}
    # Filtered in Python: given more conditions, a database may choose a worse index than the one on series.
    slices = Image.objects.filter(series=image.series).values_list(
        "pk", "modality", "batch_id", "state", "decision__reader_id"
    )
    return sorted(
        pk
        for pk, modality, batch, state, first_reader in slices
        if pk != image.pk and modality == image.modality
        if state == State.UNCODED or (state == State.SECOND_READING and first_reader != reader.pk)
        if batch not in closed[state]
    )


def code_series(reader: User, image: Image, choice: Choice, step: UUID | None = None) -> list[Decision]:
    """Code the image and its uncoded slices. They adopt the image's code, so that a mistake can be traced."""
    if image.modality not in SLICED or image.series is None:
        raise Refused("Only a CT or MR series can be coded at once: a series of radiographs may mix views.")
    with changing_references():
        if step and (earlier := list(Decision.objects.filter(step=step))):
            if (reader.pk, image.pk) not in {(decision.reader_id, decision.image_id) for decision in earlier}:
                raise Conflict("This step has been used for another decision.")
            return earlier
        others = [Choice(pk, choice.code, how=How.BULK, adopted_from=image.pk) for pk in waiting_slices(reader, image)]
        return decide(reader, [choice, *others], step)
