import os
import ssl
from contextlib import closing

import pytest

from coding.pacs.servers import save_server
from testbed.certificates import self_signed
from tests.mock_pacs import MockPacs


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """The files of a certificate for 127.0.0.1 and of its key."""
    return self_signed(tmp_path_factory.mktemp("tls"), "IP:127.0.0.1")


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
