"""Recognise a frozen image that is sent as a file, since its suggestions would give the frozen answer away."""

import io

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from coding.imaging.scan_info import Prepared
from coding.models import AutocodingRun, Image, Phase, RunImage, Site
from coding.search.methods import method_at
from coding.search.vectors import VectorGone, fetch_vectors
from coding.storage import files
from retrieval.descriptors.base import Features
from retrieval.index import as_float32

COMPARED = 1000
"""How far past the sample a check's images are compared with a file. An original is recognised wherever it stands."""
NEAREST = 5
SAME_PICTURE = 0.99
"""The correlation of two icons from which they count as one picture, as when a preview or a thumbnail is sent."""


def shows_frozen_image(site: Site, prepared: Prepared, features: Features | None = None) -> bool:
    """`features` is the file's vector under the default method, if that is known already."""
    checking = list(AutocodingRun.objects.filter(phase=Phase.CHECKING).only("checks"))
    if not checking:
        return False
    if any(Image.objects.filter(pixel_digest=prepared.pixel_digest).values_list("frozen_by", flat=True)):
        return True
    descriptor = method_at(site).descriptor
    point = np.asarray(descriptor.describe(prepared.picture) if features is None else features, np.float32)
    for run in checking:
        drawn_soon = RunImage.objects.filter(run=run, place__lt=run.checks[-1]["sample"] + COMPARED)
        stems = dict(drawn_soon.filter(image__vectors__descriptor=descriptor.key).values_list("image", "image__stem"))
        try:
            nearest = np.argsort(-(as_float32(fetch_vectors(descriptor, list(stems))) @ point))[:NEAREST]
            thumbnails = [files.read_picture(stem, "thumbnail") for stem in np.array([*stems.values()])[nearest]]
        except (VectorGone, FileNotFoundError):  # Just erased or blacked out. Asking again gives an answer.
            return True
        if any(_icon(prepared.thumbnail) @ _icon(thumbnail) >= SAME_PICTURE for thumbnail in thumbnails):
            return True
    return False


def _icon(thumbnail: bytes) -> NDArray[np.float32]:
    """(32²,) grey values with mean 0 and length 1."""
    with PIL.Image.open(io.BytesIO(thumbnail)) as picture:
        values = np.asarray(picture.convert("L").resize((32, 32), PIL.Image.Resampling.BOX), np.float32).ravel()
    values = values - values.mean()
    return values / max(float(np.linalg.norm(values)), 1e-6)
