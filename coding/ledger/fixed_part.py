"""The rule that a person's code agrees with the characters that an admin has fixed for the image's batch."""

from coding.errors import Refused
from coding.models import How, Image
from retrieval.scheme import Scheme

_TAKEN_FROM_ANOTHER_IMAGE = (How.SUGGESTION, How.NEIGHBOUR, How.PREVIOUS)


def contradicts(code: str, fixed: str, own_code: str = "") -> bool:
    """Whether `code` differs from a fixed character. An axis that stays as it is in the image's own code may."""
    own_parts = own_code.split("-") if own_code else [""] * 4
    return any(
        part != own and not part.startswith(settled.rstrip("*"))
        for part, settled, own in zip(code.split("-"), fixed.split("-"), own_parts, strict=True)
    )


def code_to_save(scheme: Scheme, image: Image, code: str, how: str, *, is_adopted: bool) -> str:
    """A code taken from another image gets the fixed characters. A code that was spelt out must have them already."""
    fixed = image.batch.fixed
    if not contradicts(code, fixed, image.code):
        return code
    fitting = scheme.with_fixed(code, fixed)
    if how in _TAKEN_FROM_ANOTHER_IMAGE or (how == How.API and is_adopted):
        return fitting
    raise Refused(
        f"{code} does not fit image {image.pk}: every code in its batch is fixed to {fixed}. "
        f"Give a code such as {fitting}, or ask an admin to change the batch's fixed part.",
        image=image.pk,
        fixed=fixed,
        fitting=fitting,
    )
