"""The receiver against senders that bend or break the protocol. The PDUs are built here, byte by byte."""

import errno
import io
import socket
import struct
from contextlib import contextmanager

import numpy as np
import pytest
from pydicom import dcmread, uid
from pynetdicom.dsutils import decode, encode

from coding.models import Batch, Source
from coding.pacs import association, receiver
from coding.storage.scratch import scratch_folder
from testbed.deployments import wait_until
from testbed.dicom_factory import make_dicom

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")

CR, RETIRED_ULTRASOUND = uid.ComputedRadiographyImageStorage, "1.2.840.10008.5.1.4.1.1.6"
ACCEPTED, REJECTED, DATA, ABORTED = 2, 3, 4, 7
COMMAND, LAST = 1, 2


def item(kind, content):
    return struct.pack(">BxH", kind, len(content)) + content


def pdu(kind, content):
    return struct.pack(">BxL", kind, len(content)) + content


def request(caller=b"CR1", called=b"IRMA", padding=b" ", sop_class=CR, limit=b"\0\0\x40\0"):
    titles = called.ljust(16, padding) + caller.ljust(16, padding)
    context = b"\1\0\0\0" + item(0x30, sop_class.encode()) + item(0x40, uid.ExplicitVRLittleEndian.encode())
    user = (item(0x51, limit) if limit else b"") + item(0x52, b"2.25.1")
    items = item(0x10, b"1.2.840.10008.3.1.1.1") + item(0x20, context) + item(0x50, user)
    return pdu(1, b"\0\1\0\0" + titles + bytes(32) + items)


def fragment(flags, content, context=1):
    return struct.pack(">LBB", len(content) + 2, context, flags) + content


def command(sop_class=CR, instance="1.23", field=0x0001):
    elements = {0x2: sop_class.encode(), 0x100: struct.pack("<H", field), 0x110: b"\1\0", 0x800: b"\0\0"}
    elements |= {0x1000: instance.encode()} if instance else {}
    encoded = b"".join(struct.pack("<HHL", 0, tag, len(value)) + value for tag, value in elements.items())
    return fragment(COMMAND | LAST, encoded)


def image():
    return fragment(LAST, encode(dcmread(io.BytesIO(make_dicom(np.eye(40, dtype=np.uint8)))), False, True))


def answer(connection):
    kind, length = struct.unpack(">BxL", connection.recv(6, socket.MSG_WAITALL))
    return kind, connection.recv(length, socket.MSG_WAITALL)


def status(connection):
    kind, content = answer(connection)
    assert kind == DATA
    return decode(io.BytesIO(content[6:]), True, True).Status


@contextmanager
def opened(server, opening):
    with socket.create_connection(server.server_address, 10) as connection:
        connection.sendall(opening)
        yield connection


@contextmanager
def accepted(server, **options):
    with opened(server, request(**options)) as connection:
        assert answer(connection)[0] == ACCEPTED
        yield connection


@pytest.mark.parametrize("caller", [b"CR1", b" CR1 ", b"CR1\0left over"])
def test_titles_that_are_padded_with_nul_are_accepted(listening, caller):
    with accepted(listening, caller=caller, padding=b"\0") as connection:
        connection.sendall(pdu(DATA, command() + image()))
        assert status(connection) == 0
    assert Batch.objects.get().label.startswith("From CR1,")


@pytest.mark.parametrize("padding", [b" ", b"\0"])
@pytest.mark.parametrize("allowed", [{"CR1"}, set()])
def test_a_blank_caller_is_rejected_and_the_log_says_why(listening, caplog, padding, allowed):
    listening.allowed = allowed
    with opened(listening, request(b"", padding=padding)) as connection:
        assert answer(connection) == (REJECTED, b"\0\1\1\3")
    assert "its calling AE title is blank" in caplog.text


@pytest.mark.parametrize(
    ("proposed", "sent", "expected"),
    [
        ({"sop_class": RETIRED_ULTRASOUND}, {"sop_class": RETIRED_ULTRASOUND}, 0),
        ({"limit": None}, {}, 0),
        ({}, {"instance": "1." + "2" * 70}, 0),
        ({}, {"instance": ""}, 0),
        ({}, {"sop_class": "1.2.3.44"}, 0x0122),
        ({"sop_class": "1.2.840.10008.1.1"}, {"sop_class": "1.2.840.10008.1.1"}, 0x0122),
    ],
)
def test_an_unusual_store_request_gets_its_answer(listening, proposed, sent, expected):
    with accepted(listening, **proposed) as connection:
        connection.sendall(pdu(DATA, command(**sent)) + pdu(DATA, image()))
        assert status(connection) == expected
    assert Source.objects.filter(status="imported").exists() == (expected == 0)
    assert not list(scratch_folder().iterdir())


@pytest.mark.parametrize("opening", [b"GET / ", b"\1\0\xff\xff\xff\xff", pdu(1, b"Zebrowood"), pdu(DATA, command())])
def test_what_is_no_association_request_is_aborted_and_logged(listening, caplog, opening):
    with opened(listening, opening) as connection:
        assert answer(connection)[0] == ABORTED
    assert "Aborted an association" in caplog.text and "Zebrowood" not in caplog.text
    assert receiver.answers(*listening.server_address, "CR1")


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (b"\4\0\x10\0\0\0", "longer than the limit"),
        (pdu(DATA, fragment(COMMAND, bytes(40_000))) * 2, "command is too long"),
        (pdu(DATA, fragment(LAST, b"Zebrowood")), "out of order"),
        (pdu(DATA, fragment(COMMAND | LAST, b"Zebrowood")), "malformed"),
        (pdu(DATA, fragment(COMMAND, b"Zebrowood", context=3)), "not accepted"),
        (pdu(DATA, command(field=0x0020) + fragment(LAST, b"Zebrowood")), "other than C-ECHO or C-STORE"),
        (pdu(DATA, (command(sop_class="1.23") + fragment(LAST, b"")) * 2000), "without waiting"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_message_is_aborted_with_its_cause_and_leaves_no_file(listening, caplog, sent, cause):
    with accepted(listening) as connection:
        connection.sendall(sent)
        assert answer(connection)[0] == ABORTED
    assert cause in caplog.text and "Zebrowood" not in caplog.text
    wait_until(lambda: not list(scratch_folder().iterdir()))


def test_a_sender_that_hangs_up_in_mid_image_leaves_no_file(listening):
    with accepted(listening) as connection:
        connection.sendall(pdu(DATA, command() + fragment(0, b"Zebrowood")) + pdu(DATA, image())[:-9])
        wait_until(lambda: list(scratch_folder().iterdir()))
    wait_until(lambda: not list(scratch_folder().iterdir()))
    assert not Source.objects.exists()


def test_a_disk_that_fills_up_in_mid_image_is_reported_to_the_sender(listening, monkeypatch):
    class Full(io.BytesIO):
        def flush(self):
            if self.tell() > 1000:
                raise OSError(errno.ENOSPC, "No space left on device")

    with accepted(listening) as connection, monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.open", lambda *arguments: Full())
        connection.sendall(pdu(DATA, command() + image()))
        assert status(connection) == 0xA700


@pytest.mark.parametrize("sent", [b"", request()[:20], request(), request() + b"\4\0\0\0\1\0half"], ids=len)
def test_a_silent_sender_is_disconnected(listening, monkeypatch, sent):
    monkeypatch.setattr(association, "REQUEST_SECONDS", 0.3)
    monkeypatch.setattr(association, "IDLE_SECONDS", 0.3)
    with opened(listening, sent) as connection:
        while connection.recv(4096):
            pass
    wait_until(lambda: listening._connections._value == receiver.MAX_CONNECTIONS)
    assert listening._associations._value == receiver.MAX_ASSOCIATIONS


def test_a_connection_that_closes_without_a_request_is_given_up_at_once(listening, monkeypatch):
    monkeypatch.setattr(association, "REQUEST_SECONDS", 3600)
    with opened(listening, b""):
        wait_until(lambda: listening._connections._value < receiver.MAX_CONNECTIONS)
    wait_until(lambda: listening._connections._value == receiver.MAX_CONNECTIONS)


def test_another_protocol_version_is_rejected_and_the_log_says_why(listening, caplog):
    with opened(listening, request()[:6] + b"\0\2" + request()[8:]) as connection:
        assert answer(connection) == (REJECTED, b"\0\1\2\2")
    assert "protocol version" in caplog.text
