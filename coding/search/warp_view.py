"""How a distortion model bends a neighbour onto an image, as pictures for a page."""

import base64
import io
from typing import Any

import numpy as np
import PIL.Image

from coding.models import Image, Site
from coding.search.methods import method_at
from coding.search.vectors import PICTURE_SIDE
from coding.storage import files
from retrieval.descriptors.base import Picture


def picture_of(image: Image) -> Picture:
    with files.open_scan(image.stem) as scan:
        return scan.picture(long_side=PICTURE_SIDE)


def data_url(picture: Picture) -> str:
    png = io.BytesIO()
    PIL.Image.fromarray(picture).save(png, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def warp_view(picture: Picture, neighbour: Image, method_name: str) -> dict[str, Any]:
    """Warp with the method's own distortion model and options, or else with the plain image distortion model."""
    from retrieval.distances.warp import warped

    method = method_at(Site.current(), method_name)
    model = getattr(method, "model", "idm")
    warp = warped(picture, picture_of(neighbour), model, getattr(method, "options", None))
    rows, columns = np.nonzero(warp.displacement.any(axis=2))
    return {
        "model": model,
        "neighbour": neighbour.pk,
        "distance": warp.distance,
        "side": len(warp.query),
        "pictures": {
            "This image": data_url(warp.query),
            "The neighbour": data_url(warp.reference),
            "The neighbour, warped onto this image": data_url(warp.deformed),
        },
        "arrows": " ".join(
            f"M{x + 0.5} {y + 0.5}l{warp.displacement[y, x, 1] / 2} {warp.displacement[y, x, 0] / 2}"
            for y, x in zip(rows, columns, strict=True)
        ),
    }
