import json
import logging
import socket
import subprocess
import sys

import pytest
import requests
from axes.models import AccessAttempt

from irma_site.logs import JsonLines


def message_of(logger, template, *values):
    record = logging.LogRecord(logger, logging.WARNING, "/lib/pool/send.py", 7, template, values, None)
    return json.loads(JsonLines().format(record))["message"]


def test_only_our_own_messages_keep_their_values():
    assert message_of("coding.jobs", "Job %d failed", 5) == "Job 5 failed"
    assert message_of("celery", "Cannot connect to %s.\n%r\n", "redis://:secret@a", 1) == "Cannot connect to _. _"
    assert (
        message_of("any", "Cannot read Zebrowood") == "A library's message, which may quote data, from pool/send.py:7"
    )


@pytest.mark.slow
def test_what_pydicom_or_a_warning_quotes_is_not_logged(embedded):
    script = (
        "from irma_site.command import prepare_process; prepare_process(); import django; django.setup()\n"
        "import pydicom; pydicom.uid.UID('Zebrowood')"
    )
    said = subprocess.run([sys.executable, "-c", script], env=embedded.environment, capture_output=True, text=True)
    (line,) = said.stderr.splitlines()
    assert json.loads(line)["message"].startswith("UserWarning at pydicom/") and "Zebrowood" not in line


@pytest.mark.slow
def test_the_web_server_logs_a_malformed_request_as_json_without_quoting_it_and_a_head_request_not_at_all(embedded):
    embedded.serve()
    assert requests.head(f"{embedded.url}/healthz").ok
    with socket.create_connection(("127.0.0.1", embedded.port)) as connection:
        connection.sendall(b"GET /?text=Zebrowood Anna HTTP/1.1\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    log = embedded.log.read_text()
    assert [json.loads(line)["logger"] for line in log.splitlines() if line.startswith("{")] == ["gunicorn.error"]
    assert "Zebrowood" not in log and "Anna" not in log


@pytest.mark.slow
def test_a_service_logs_uncaught_errors_without_their_text(embedded):
    script = (
        "from irma_site.command import prepare_process; prepare_process(is_service=True)\n"
        "import django, logging, threading; django.setup(); name = 'Zebro' + 'wood'\n"
        "thread = threading.Thread(target=int, args=[name]); thread.start(); thread.join()\n"
        "type('Doomed', (), {'__del__': lambda self: int(name)})()\n"
        "logging.getLogger('coding').error('%d', name)\n"
        "int(name)"
    )
    said = subprocess.run([sys.executable, "-c", script], env=embedded.environment, capture_output=True, text=True)
    assert [json.loads(line)["error"] for line in said.stderr.splitlines()] == ["ValueError"] * 3
    assert said.returncode == 1 and "Zebrowood" not in said.stderr


def test_a_failed_sign_in_does_not_record_the_search_that_led_to_it(site, client):
    search = "/batches/1/?name=Zebrowood"
    client.post(f"/accounts/login/?next={search}", {"username": "admin", "password": "wrong", "next": search})
    assert "Zebrowood" not in repr(AccessAttempt.objects.values().get())
