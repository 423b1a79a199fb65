"""Rows for the latency benchmark, inserted directly. Runs inside the site, after a small real import."""

from collections import Counter
from itertools import cycle, islice

import numpy as np

from coding.ledger.recording import add_to_tallies, changing_references
from coding.models import Batch, Image, Site, State, Vector
from coding.search.methods import method_at
from coding.search.vectors import fetch_vectors

NOISE = 0.3
"""The length of what is added to a vector, against the vector's own."""


def multiply(state: str, count: int) -> int:
    """Add `count` copies of the images in this state, with perturbed vectors, as one batch whose id is returned.

    A copy shares its original's stored files, but has its own address, so no browser cache helps.
    """
    descriptor = method_at(Site.current()).descriptor
    originals = list(islice(cycle(Image.objects.filter(state=state)), count))
    vectors = fetch_vectors(descriptor, [image.pk for image in originals]).astype(np.float32)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors += np.random.default_rng(0).normal(size=vectors.shape) * NOISE * lengths / np.sqrt(descriptor.length)
    vectors *= lengths / np.linalg.norm(vectors, axis=1, keepdims=True)
    copied = ("stem", "rows", "columns", "header", "modality", "scan_digest", "state", "code")
    with changing_references() as site:
        batch = Batch.objects.create(origin=Batch.Origin.COMMAND, closed=True, finished=originals[0].created)
        change = site.next_change() if state == State.CODED else 0
        copies = Image.objects.bulk_create(
            Image(batch=batch, change=change, screened=True, **{name: getattr(image, name) for name in copied})
            for image in originals
        )
        Vector.objects.bulk_create(
            Vector(image=copy, descriptor=descriptor.key, values=descriptor.to_bytes(vector))
            for copy, vector in zip(copies, vectors, strict=True)
        )
        add_to_tallies(Counter((False, state, copy.code) for copy in copies))
    return batch.pk
