"""Which association requests are rejected, and which transfer syntax is chosen for each kind of object."""

from collections.abc import Collection
from enum import Enum

from pydicom.uid import UID
from pynetdicom import build_context
from pynetdicom.pdu_primitives import A_ASSOCIATE
from pynetdicom.presentation import PresentationContext

from coding.imaging.transfer_syntaxes import BIG_ENDIAN, LOSSY, READABLE_TRANSFER_SYNTAXES
from coding.pacs.association import BLANK_TITLE
from coding.pacs.identity import AE_TITLE

VERIFICATION = "1.2.840.10008.1.1"
APPLICATION_CONTEXT = "1.2.840.10008.3.1.1.1"


class Rejection(Enum):
    """The cause for the log, and the result, source and reason for the caller (PS3.8 table 9-21)."""

    BLANK_CALLER = "its calling AE title is blank", (1, 1, 3)
    UNKNOWN_CALLER = "its AE title is not among the allowed callers", (1, 1, 3)
    NOT_OUR_TITLE = f"it called another AE title than {AE_TITLE}", (1, 1, 7)
    UNKNOWN_CONTEXT = "its application context is not DICOM's", (1, 1, 2)
    TOO_BUSY = "too many associations are open", (2, 3, 2)

    def __init__(self, cause: str, codes: tuple[int, int, int]) -> None:
        self.cause, self.codes = cause, codes


def rejection_of(request: A_ASSOCIATE, allowed: Collection[str]) -> Rejection | None:
    if request.calling_ae_title == BLANK_TITLE:
        return Rejection.BLANK_CALLER
    if allowed and request.calling_ae_title not in allowed:
        return Rejection.UNKNOWN_CALLER
    # We keep no originals, so an image that was meant for an archive must not be acknowledged here.
    if request.called_ae_title != AE_TITLE:
        return Rejection.NOT_OUR_TITLE
    return None if request.application_context_name == APPLICATION_CONTEXT else Rejection.UNKNOWN_CONTEXT


def choose_contexts(request: A_ASSOCIATE) -> list[PresentationContext]:
    """Narrow each proposed context to the transfer syntax that we want, and return the contexts to support.

    We take the sender's first lossless syntax, which spares it a conversion. pynetdicom alone would go by our order.
    """
    chosen: dict[UID, list[str]] = {}
    for proposed in request.presentation_context_definition_list:
        sop_class = proposed.abstract_syntax
        if sop_class and (sop_class == VERIFICATION or _may_be_stored(sop_class)):
            syntaxes = chosen.setdefault(sop_class, [])
            if readable := [syntax for syntax in proposed.transfer_syntax if syntax in READABLE_TRANSFER_SYNTAXES]:
                best = min(readable, key=lambda syntax: (syntax in LOSSY, syntax == BIG_ENDIAN))
                proposed.transfer_syntax = [best]
                syntaxes.append(best)
    return [
        build_context(sop_class, syntaxes or READABLE_TRANSFER_SYNTAXES[0]) for sop_class, syntaxes in chosen.items()
    ]


def refused_classes(request: A_ASSOCIATE) -> list[str]:
    """For the log: each proposed SOP class that cannot be used at all, and why. It quotes nothing that was sent."""
    readable: dict[UID, bool] = {}
    for proposed in request.presentation_context_definition_list:
        if sop_class := proposed.abstract_syntax:
            has_syntax = not set(proposed.transfer_syntax).isdisjoint(READABLE_TRANSFER_SYNTAXES)
            readable[sop_class] = readable.get(sop_class, False) or has_syntax
    refused = []
    for sop_class, has_syntax in readable.items():
        name = sop_class.name if sop_class.type else "An unknown class"
        if sop_class != VERIFICATION and not _may_be_stored(sop_class):
            refused.append(f"{name} is not a service that we offer")
        elif not has_syntax:
            refused.append(f"{name} was proposed in no transfer syntax that we read")
    return refused


def _may_be_stored(sop_class: UID) -> bool:
    """Whether this may be a storage class. What is no image is taken too, since a sender may stop at a refusal."""
    is_storage = "Storage" in sop_class.name and "Commitment" not in sop_class.name
    return is_storage or sop_class.is_private or sop_class.startswith("1.2.840.10008.5.1.4.1.1.")
