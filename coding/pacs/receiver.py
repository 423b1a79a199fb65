"""The DICOM receiver: who may call, how many at once, and the work that follows their images."""

import ipaddress
import logging
import re
import socket
import socketserver
import threading
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from coding.errors import Refused
from coding.jobs.queue import due_jobs
from coding.jobs.running import run_next
from coding.jobs.worker import HEARTBEAT_SECONDS, POLL_SECONDS, keep_leases, repeating
from coding.models import Batch, Job
from coding.pacs import association, chores, storing
from coding.pacs.association import Association, Ended, ProtocolError
from coding.pacs.identity import AE_TITLE
from coding.pacs.reception import OpenBatches

log = logging.getLogger(__name__)

MAX_ASSOCIATIONS = 32
MAX_CONNECTIONS = 128
"""Those past MAX_ASSOCIATIONS are only told to come back later."""
LONGEST_DEFERRAL = timedelta(seconds=30)

_AE_TITLE = re.compile(r"[ -\[\]-~]{1,16}")
_OBJECTIONS = {
    association.UNKNOWN_CALLER: "its AE title is not among the allowed callers",
    association.NOT_OUR_TITLE: f"it called another AE title than {AE_TITLE}",
    association.UNKNOWN_CONTEXT: "its application context is not DICOM's",
    association.TOO_BUSY: "too many associations are open",
}


def ae_titles(given: Collection[str]) -> list[str]:
    """Each of `given` may be several, parted by commas."""
    titles = [title.strip() for several in given for title in several.split(",") if title.strip()]
    for title in titles:
        if not _AE_TITLE.fullmatch(title):
            raise Refused(f"{title!r} is no AE title: one has at most 16 ASCII characters, and no backslash.")
    return titles


class Receiver(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, host: str, port: int, allowed: Collection[str], batches: OpenBatches) -> None:
        self.allowed, self.batches = frozenset(allowed), batches
        self._connections = threading.Semaphore(MAX_CONNECTIONS)
        self._associations = threading.Semaphore(MAX_ASSOCIATIONS)
        warnings.filterwarnings("ignore", module="pydicom")  # Its warnings quote what was sent.
        try:
            found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
            self.address_family, *_, address = min(found)  # IPv4, if the name has both.
            if not allowed and not ipaddress.ip_address(address[0]).is_loopback:
                raise Refused(
                    f"Other machines can reach {host}, so name the callers that may send: "
                    "--allow AE_TITLE, or IRMA_ALLOWED_CALLERS."
                )
            super().__init__(address, socketserver.BaseRequestHandler)  # type: ignore[arg-type]
        except OSError as error:
            raise Refused(f"Cannot listen on {host} port {port}: {error.strerror}.") from None

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._connections.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        facts = {"address": client_address[0]}
        try:
            peer = Association(request)
            try:
                self._admit(peer, facts)
            except ProtocolError as error:
                log.warning("Aborted an association: %s", error, extra={"fields": facts})
                peer.abort()
        except Ended:
            pass
        finally:
            self._connections.release()
            connection.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.exception("An association failed")

    def _admit(self, peer: Association, facts: dict[str, str]) -> None:
        caller = facts["caller"] = peer.read_proposal()
        objection = peer.objection(self.allowed)
        if objection or not self._associations.acquire(blocking=False):
            objection = objection or association.TOO_BUSY
            log.warning("Refused a caller: %s", _OBJECTIONS[objection], extra={"fields": facts})
            peer.reject(objection)
            return
        try:
            peer.accept()
            while True:
                self._answer(peer, caller)
        finally:
            self._associations.release()

    def _answer(self, peer: Association, caller: str) -> None:
        request = peer.next_request()
        if request.kind == association.C_ECHO:
            peer.respond(request, storing.SUCCESS)
            return
        data_set = peer.data_set()
        status, comment = storing.store(request, data_set, caller, self.batches)
        for _ in data_set:  # A sender hears a refusal only once it has sent everything.
            pass
        peer.respond(request, status, comment)


@contextmanager
def following_up(batches: OpenBatches) -> Iterator[None]:
    """Describe what has arrived and finish its batches, so that no server has to be running."""

    def heartbeat() -> None:
        batches.tend()
        keep_leases()
        chores.schedule()

    def work() -> bool:
        # Senders go first. A niced thread would not do: starved while it held a lock, it would stall them.
        overdue = {"created__lt": timezone.now() - LONGEST_DEFERRAL} if batches.is_busy() else {}
        return run_next(_our_jobs().filter(**overdue))

    try:
        with repeating(heartbeat, HEARTBEAT_SECONDS), repeating(work, POLL_SECONDS):
            yield
    finally:
        batches.tend(closing=True)
        while run_next(_our_jobs().filter(kind="finish_batch")):
            pass


def _our_jobs() -> QuerySet[Job]:
    return due_jobs().filter(batch__origin=Batch.Origin.RECEIVER)


def answers(host: str, port: int, caller: str) -> bool:
    """Whether a receiver there answers a C-ECHO."""
    from pynetdicom import AE

    entity = AE(caller)
    entity.add_requested_context(association.VERIFICATION)
    entity.connection_timeout = entity.acse_timeout = entity.dimse_timeout = 10
    opened = entity.associate({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port, ae_title=AE_TITLE)
    if not opened.is_established:
        return False
    try:
        return opened.send_c_echo().get("Status") == storing.SUCCESS
    finally:
        opened.release()
