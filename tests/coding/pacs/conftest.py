import threading
from contextlib import closing

import pytest
from django.utils import timezone

from coding.ledger.decisions import Choice, decide
from coding.models import Image, Job
from coding.pacs import client, receiver, reception
from coding.pacs.pull import start_pull
from coding.pacs.servers import save_server
from coding.pacs.write_back import start_write_back
from testbed.certificates import self_signed
from tests.coding.pacs.reports import KNEE
from tests.mock_pacs import MockPacs


@pytest.fixture
def pacs(monkeypatch):
    monkeypatch.setattr(client, "PAUSES", (0, 0))
    with closing(MockPacs()) as mock:
        yield mock


@pytest.fixture
def server(site, pacs):
    return save_server(site.user("admin"), name="Archive", url=pacs.url, token="the-secret-token")


@pytest.fixture
def pull(site, server):
    def pulled(*studies, **options):
        batch = start_pull(site.user("admin"), server, studies=studies, **options)
        site.work()
        batch.refresh_from_db()
        return batch

    return pulled


@pytest.fixture
def give_code(site):
    def give(image, code):
        decide(site.user("reviewer"), [Choice(image.pk, code, Image.objects.get(pk=image.pk).code or None)])

    return give


@pytest.fixture
def try_again(site):
    def run():
        Job.objects.update(not_before=timezone.now())
        site.work()

    return run


@pytest.fixture
def image(pacs, pull, give_code):
    pacs.add_study("1.2.777", AccessionNumber="A1")
    image = pull("1.2.777").images.get()
    give_code(image, KNEE)
    return image


@pytest.fixture
def send(site, server):
    def sent(**filters):
        job = start_write_back(site.user("admin"), server, filters)
        site.work()
        job.refresh_from_db()
        return {name: value for name, value in job.result.items() if value}

    return sent


@pytest.fixture
def listening(site):
    with receiver.Receiver("127.0.0.1", 0, ["CR1", "CR2"], reception.OpenBatches()) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """The files of a certificate for 127.0.0.1 and of its key."""
    return self_signed(tmp_path_factory.mktemp("tls"), "IP:127.0.0.1")


@pytest.fixture
def own_certificate(certificate, monkeypatch):
    """The site shows this certificate, and trusts it too."""
    monkeypatch.setenv("IRMA_DICOM_CERTIFICATE", str(certificate[0]))
    monkeypatch.setenv("IRMA_DICOM_KEY", str(certificate[1]))
    monkeypatch.setenv("IRMA_PACS_CA_BUNDLE", str(certificate[0]))
    return certificate
