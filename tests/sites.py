"""A site inside the test's own process, where jobs run when the test says so."""

from functools import cache

from django.contrib.auth.hashers import make_password
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from coding.imaging.phantoms import CODES, phantoms
from coding.ingest import batches
from coding.jobs.running import run_next
from coding.jobs.worker import run_periodic_checks
from coding.models import Batch, Image, Job, Source, User
from testbed.deployments import PASSWORD


@cache
def drawn(seed=0):
    """One phantom's PNG for each code."""
    return {phantom.code: phantom.png for phantom in phantoms(1, seed)}


class LocalSite:
    def __init__(self):
        self.seeds = 0

    def user(self, role, name=None):
        defaults = {"role": role, "password": make_password(PASSWORD)}
        return User.objects.get_or_create(username=name or role, defaults=defaults)[0]

    def client(self, role, name=None):
        client = Client()
        client.force_login(self.user(role, name), "django.contrib.auth.backends.ModelBackend")
        return client

    def work(self):
        """Run every job that is due."""
        while run_next():
            pass
        assert not list(Job.objects.filter(error__startswith="An internal error").values("kind", "error"))

    def idle(self):
        """Do what workers do when left alone: screen, calibrate and predict."""
        for _ in range(3):
            run_periodic_checks()
            self.work()

    def upload(self, files, codes=None, **options):
        """Import {name: bytes}, with the text of a code file, and return the finished batch."""
        batch = batches.open_batch(Batch.Origin.UPLOAD, self.user("admin"), **options)
        for name, content in files.items():
            batches.add_upload(batch, SimpleUploadedFile("upload", content), name)
        if codes:
            batches.add_upload(batch, SimpleUploadedFile("codes.csv", codes.encode()), kind=Source.Kind.CODE_FILE)
        batches.close(batch)
        self.work()
        batch.refresh_from_db()
        return batch

    def add(self, codes=CODES[:3], each=1, coded=True, screened=True):
        """New phantoms of these codes, as references or uncoded. Each image has its `true_code`."""
        files, truth = {}, {}
        for _ in range(each):
            self.seeds += 1
            for code in codes:
                name = f"{self.seeds}-{code}.png"
                files[name], truth[name] = drawn(self.seeds)[code], code
        batch = self.upload(files, "\n".join(f"{name},{code}" for name, code in truth.items()) if coded else None)
        Image.objects.filter(batch=batch).update(screened=screened)
        images = []
        for source in batch.sources.select_related("image").order_by("id"):
            source.image.true_code = truth[source.name]
            images.append(source.image)
        return images
