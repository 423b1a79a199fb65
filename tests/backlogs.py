"""A backlog of made vectors without pictures, and a scripted reader who works through a run on it."""

import numpy as np

from coding.imaging.phantoms import CODES
from coding.jobs.running import run_next
from coding.ledger.recording import add_to_tallies
from coding.models import AutocodingRun, Batch, Image, Job, RunImage, Vector
from retrieval.descriptors.default import DESCRIPTOR, EVEN, LENGTH

KINDS = CODES[:3]
OTHER = CODES[5]


def made_backlog(count, *, seed=0, shuffled=False, demo=False, header=None):
    """Uncoded images in three clusters, one for each code. Returns each image's true code by id."""
    centres, chance = np.random.default_rng(0).standard_normal((len(KINDS), LENGTH)), np.random.default_rng(seed + 1)
    centres[:, EVEN:] *= 0.5
    kinds = np.arange(count) % len(KINDS)
    vectors = centres[kinds] + 0.4 * chance.standard_normal((count, LENGTH))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    batch = Batch.objects.create(origin=Batch.Origin.COMMAND, closed=True)
    images = Image.objects.bulk_create(Image(batch=batch, screened=True, demo=demo, header=header or {}) for _ in kinds)
    Vector.objects.bulk_create(
        Vector(image=image, descriptor=DESCRIPTOR.key, values=DESCRIPTOR.to_bytes(vector.astype(np.float16)))
        for image, vector in zip(images, vectors, strict=True)
    )
    add_to_tallies({(demo, "uncoded", ""): count})
    return {i.pk: KINDS[kind] for i, kind in zip(images, chance.permutation(kinds) if shuffled else kinds, strict=True)}


class Run:
    """A run that is started and read through the REST API. Its job runs whenever a reader asks for images."""

    def __init__(self, site, truth, target=0.8, **filters):
        self.truth, self.reader, self.reviewer = truth, site.client("reader"), site.client("reviewer")
        started = self.reviewer.post("/api/v1/autocoding/", {"target": target, **filters}, "application/json")
        assert started.status_code == 201, started.json()
        self.id = started.json()["id"]
        self.url = f"/api/v1/autocoding/{self.id}/"

    @property
    def facts(self):
        return self.reviewer.get(self.url).json()

    @property
    def row(self):
        return AutocodingRun.objects.get(pk=self.id)

    @property
    def order(self):
        """The ids of the frozen images, in the order of the sample."""
        frozen = RunImage.objects.filter(run=self.id, place__isnull=False)
        return list(frozen.order_by("place").values_list("image", flat=True))

    def think(self):
        self.ask(0)
        while run_next(Job.objects.filter(kind__in=["autocode", "take_back_run"], state="waiting", error="")):
            pass
        assert not Job.objects.exclude(error="").exists()

    def ask(self, count=10, reader=None):
        answer = (reader or self.reader).post(
            "/api/v1/queue/", {"autocoding": self.id, "count": count}, "application/json"
        )
        return [image["id"] for image in answer.json()["images"]]

    def code(self, image_id, code=None, reader=None, **more):
        body = {"code": code or self.truth[image_id], **more}
        answer = (reader or self.reader).put(f"/api/v1/images/{image_id}/code/", body, "application/json")
        assert answer.status_code == 200, answer.json()
        return answer.json()

    def work_until(self, *phases):
        self.think()
        while self.row.phase not in phases:
            image_ids = self.ask()
            assert image_ids, f"No image came in the phase {self.row.phase}"
            for image_id in image_ids:
                self.code(image_id)
            self.think()
        return self
