import os
import socket
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager

import numpy as np
import pytest

from coding.errors import Refused
from coding.models import Image, PacsServer
from coding.pacs import receiver, reception, tls
from coding.pacs.connecting import try_connection
from coding.pacs.servers import save_server
from testbed.deployments import program
from testbed.dicom_factory import make_dicom
from tests.mock_pacs import MockPacs


@pytest.fixture(autouse=True)
def no_authorities(monkeypatch):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)


@pytest.fixture
def pacs(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    with closing(MockPacs(context)) as mock:
        yield mock


def test_dicomweb_runs_over_https_with_a_bearer_token(request, pacs, certificate, send, monkeypatch):
    monkeypatch.setenv("IRMA_PACS_CA_BUNDLE", str(certificate[0]))
    request.getfixturevalue("image")
    assert send() == {"sent": 1} and set(pacs.authorizations) == {"Bearer the-secret-token"}
    assert pacs.url.startswith("https:") and "REQUESTS_CA_BUNDLE" not in os.environ


@pytest.mark.parametrize(
    ("bundle", "host", "cause"),
    [("", "127.0.0.1", "not trusted"), ("{}", "localhost", "not trusted"), ("{}.gone", "127.0.0.1", "CA_BUNDLE names")],
)
def test_no_token_goes_to_a_server_that_is_not_trusted(site, pacs, certificate, monkeypatch, bundle, host, cause):
    monkeypatch.setenv("IRMA_PACS_CA_BUNDLE", bundle.format(certificate[0]))
    server = save_server(site.user("admin"), name="A", url=pacs.url.replace("127.0.0.1", host), token="hush")
    assert cause in site.client("admin").get(f"/api/v1/pacs/{server.pk}/studies/").json()["detail"]
    assert pacs.asked == []


@contextmanager
def receiving(verify_callers):
    context = tls.for_receiving(verify_callers=verify_callers)
    with receiver.Receiver("127.0.0.1", 0, [], reception.OpenBatches(), context) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.mark.slow
def test_the_receiver_takes_images_over_tls_and_only_from_callers_with_a_certificate(site, own_certificate, tmp_path):
    def is_stored(*options):
        command = [program("storescu", "/usr/bin"), "-aec", "IRMA", *options, "127.0.0.1", str(port), path]
        return subprocess.run(command, capture_output=True, timeout=60).returncode == 0

    certificate, key = own_certificate
    (path := tmp_path / "image.dcm").write_bytes(make_dicom(np.eye(600, dtype=np.uint16)))
    # A caller that never shakes hands must hold up no other.
    with receiving(verify_callers=True) as port, socket.create_connection(("127.0.0.1", port)):
        assert not is_stored() and not is_stored("+tla", "+cf", certificate) and not Image.objects.exists()
        assert is_stored("+tls", key, certificate, "+cf", certificate) and Image.objects.count() == 1
        assert receiver.answers("127.0.0.1", port, "CR1", uses_tls=True)


def test_a_dicom_server_needs_a_trusted_certificate_for_its_host(site, own_certificate, monkeypatch, caplog):
    with receiving(verify_callers=False) as port:
        assert "The PACS answers" in try_connection(PacsServer(url=f"dicoms://IRMA@127.0.0.1:{port}"))
        with pytest.raises(Refused, match="starts with dicoms"):
            try_connection(PacsServer(url=f"dicom://IRMA@127.0.0.1:{port}"))
        assert "TLS failed" in caplog.text
        with pytest.raises(Refused, match="not trusted"):
            try_connection(PacsServer(url=f"dicoms://IRMA@localhost:{port}"))
        monkeypatch.delenv("IRMA_PACS_CA_BUNDLE")
        with pytest.raises(Refused, match="not trusted"):
            try_connection(PacsServer(url=f"dicoms://IRMA@127.0.0.1:{port}"))


@pytest.mark.parametrize("variable", ["IRMA_DICOM_CERTIFICATE", "IRMA_DICOM_KEY", "IRMA_PACS_CA_BUNDLE"])
def test_a_receiver_that_lacks_a_file_names_its_variable(own_certificate, monkeypatch, variable):
    monkeypatch.delenv(variable)
    with pytest.raises(Refused, match=variable):
        tls.for_receiving(verify_callers=True)
