from contextlib import closing

import pytest
from django.core.exceptions import ImproperlyConfigured

from irma_site.environment import broker_url
from testbed.certificates import self_signed
from testbed.deployments import Redis

QUEUE_A_JOB = """
from coding.jobs.queue import enqueue
from coding.operations.startup import open_site
open_site()
enqueue("purge")
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("names", "trusted_by", "is_used"),
    [
        ("IP:127.0.0.1", None, False),
        ("IP:127.0.0.1", "address", True),
        ("IP:127.0.0.1", "system", True),
        ("DNS:other.example.org", "address", False),
        ("DNS:other.example.org", "system", False),
    ],
)
def test_a_broker_over_tls_is_used_only_with_a_trusted_certificate_for_its_name(
    embedded, postgres, tmp_path, names, trusted_by, is_used
):
    import redis

    certificate, key = self_signed(tmp_path, names)
    with closing(Redis(certificate, key)) as server:
        url = server.url + (f"?ssl_ca_certs={certificate}" if trusted_by == "address" else "")
        embedded.environment |= {"DATABASE_URL": postgres.new_database(), "CELERY_BROKER_URL": url}
        if trusted_by == "system":
            embedded.environment["SSL_CERT_FILE"] = str(certificate)
        log = embedded.run("shell", "--no-imports", "-v0", "-c", QUEUE_A_JOB).stderr
        with redis.from_url(server.url, ssl_ca_certs=certificate, ssl_check_hostname=False) as client:
            assert client.llen("general") == is_used
    assert ("certificate is not trusted" in log) != is_used


@pytest.mark.parametrize("option", ["ssl_cert_reqs=Required", "ssl_ca_certs=/no/such/file.pem"])
def test_a_mistyped_tls_option_stops_the_start(monkeypatch, option):
    monkeypatch.setenv("CELERY_BROKER_URL", f"rediss://:the-password@127.0.0.1/0?{option}")
    with pytest.raises(ImproperlyConfigured, match=option.partition("=")[0]) as refusal:
        broker_url()
    assert "the-password" not in str(refusal.value)
