"""The accepting side of one DICOM association (PS3.8), for C-ECHO and C-STORE.

pynetdicom encodes and decodes the negotiation. Its own association is not used: that polls from two threads,
reads 4 KiB at a time, copies every fragment several times, and holds a PDU of any length in memory.
"""

import socket
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from io import BytesIO

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom.dsutils import decode, encode
from pynetdicom.pdu import A_ABORT_RQ, A_ASSOCIATE_AC, A_ASSOCIATE_RJ, A_ASSOCIATE_RQ, A_RELEASE_RP
from pynetdicom.pdu_primitives import A_ASSOCIATE, ImplementationClassUIDNotification, MaximumLengthNotification
from pynetdicom.presentation import PresentationContext

from coding.imaging.transfer_syntaxes import BIG_ENDIAN, LOSSY, READABLE_TRANSFER_SYNTAXES, is_image_class
from coding.pacs.identity import AE_TITLE, IMPLEMENTATION_UID

VERIFICATION = "1.2.840.10008.1.1"
APPLICATION_CONTEXT = "1.2.840.10008.3.1.1.1"
C_STORE, C_ECHO = 0x0001, 0x0030

MAX_PDU_BYTES = 4 * 2**20
MAX_REQUEST_BYTES = 2**20
MAX_COMMAND_BYTES = 2**16
REQUEST_SECONDS = 15
IDLE_SECONDS = 300
HANG_UP_SECONDS = 5

# Result, source and reason: PS3.8 table 9-21.
UNKNOWN_CONTEXT, UNKNOWN_CALLER, NOT_OUR_TITLE, TOO_BUSY = (1, 1, 2), (1, 1, 3), (1, 1, 7), (2, 3, 2)

_ASSOCIATE, _DATA, _RELEASE, _ABORT = 1, 4, 5, 7
_IS_COMMAND, _IS_LAST = 1, 2
_NO_DATA_SET, _RESPONSE = 0x0101, 0x8000
_ACCEPTED, _UNKNOWN_CLASS, _UNKNOWN_SYNTAX = 0, 3, 4


class Ended(Exception):
    """The peer released or aborted the association, or the connection broke."""


class ProtocolError(Exception):
    """The peer does not speak DICOM. The message holds nothing that it sent."""


@dataclass(frozen=True)
class Request:
    kind: int
    message_id: int
    sop_class: str
    sop_uid: str
    context: PresentationContext


class Association:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(REQUEST_SECONDS)
        self._buffer = memoryview(bytearray(2**20))
        self._unread = self._buffer[:0]
        self._left_in_pdu = 0
        self._contexts: dict[int | None, PresentationContext] = {}

    def read_proposal(self) -> str:
        """Returns the caller's AE title."""
        kind, length = struct.unpack(">BxL", head := self._read(6))
        if kind != _ASSOCIATE or length > MAX_REQUEST_BYTES:
            raise ProtocolError("it did not open with an association request")
        encoded, pdu = head + self._read(length), A_ASSOCIATE_RQ()
        try:
            pdu.decode(encoded)
            self._proposal = pdu.to_primitive()
        except Exception:
            raise ProtocolError("its association request is malformed") from None
        return self._proposal.calling_ae_title

    def objection(self, allowed: Collection[str]) -> tuple[int, int, int] | None:
        if allowed and self._proposal.calling_ae_title not in allowed:
            return UNKNOWN_CALLER
        # We keep no originals, so what was meant for an archive must not be acknowledged here.
        if self._proposal.called_ae_title != AE_TITLE:
            return NOT_OUR_TITLE
        return None if self._proposal.application_context_name == APPLICATION_CONTEXT else UNKNOWN_CONTEXT

    def reject(self, objection: tuple[int, int, int]) -> None:
        answer = A_ASSOCIATE()
        answer.result, answer.result_source, answer.diagnostic = objection
        self._send_last(A_ASSOCIATE_RJ(answer).encode())

    def accept(self) -> None:
        contexts = [_answered(proposed) for proposed in self._proposal.presentation_context_definition_list]
        self._contexts = {context.context_id: context for context in contexts if context.result == _ACCEPTED}
        length, implementation = MaximumLengthNotification(), ImplementationClassUIDNotification()
        length.maximum_length_received = MAX_PDU_BYTES
        implementation.implementation_class_uid = UID(IMPLEMENTATION_UID)
        answer = A_ASSOCIATE()
        answer.application_context_name = UID(APPLICATION_CONTEXT)
        answer.calling_ae_title, answer.called_ae_title = self._proposal.calling_ae_title, AE_TITLE
        answer.presentation_context_definition_results_list = contexts
        answer.user_information = [length, implementation]
        self._send(A_ASSOCIATE_AC(answer).encode())
        self._connection.settimeout(IDLE_SECONDS)

    def abort(self) -> None:
        pdu = A_ABORT_RQ()
        pdu.source, pdu.reason_diagnostic = 2, 0
        self._send(pdu.encode())

    def next_request(self) -> Request:
        """After a C-STORE request, `data_set` must be read to its end."""
        encoded = BytesIO()
        for piece in self._message_part(is_command=True):
            if encoded.write(piece) and encoded.tell() > MAX_COMMAND_BYTES:
                raise ProtocolError("its command is too long")
        try:
            command = decode(encoded, True, True)
            kind, has_data = command.CommandField, command.CommandDataSetType != _NO_DATA_SET
            uids = str(command.AffectedSOPClassUID), str(command.get("AffectedSOPInstanceUID") or "")
            request = Request(kind, int(command.MessageID), *uids, self._context)
        except Exception:
            raise ProtocolError("its command is malformed") from None
        if (kind, has_data) not in ((C_ECHO, False), (C_STORE, True)):
            raise ProtocolError("it asked for something other than C-ECHO or C-STORE")
        return request

    def data_set(self) -> Iterator[memoryview]:
        """Each piece is valid until the next is asked for."""
        return self._message_part(is_command=False)

    def respond(self, request: Request, status: int, comment: str = "") -> None:
        command = Dataset()
        command.AffectedSOPClassUID = request.sop_class
        command.CommandField = request.kind | _RESPONSE
        command.MessageIDBeingRespondedTo = request.message_id
        command.CommandDataSetType = _NO_DATA_SET
        command.Status = status
        if comment:
            command.ErrorComment = comment.encode("ascii", "replace").decode()[:64]
        if request.sop_uid:
            command.AffectedSOPInstanceUID = request.sop_uid
        elements = encode(command, True, True) or b""
        encoded = struct.pack("<HHLL", 0, 0, 4, len(elements)) + elements  # The group's length comes first.
        room = max(1, (self._proposal.maximum_length_received or MAX_PDU_BYTES) - 6)
        for start in range(0, len(encoded), room):
            piece = encoded[start : start + room]
            flags = _IS_COMMAND | (_IS_LAST if start + room >= len(encoded) else 0)
            head = struct.pack(">BxLLBB", _DATA, len(piece) + 6, len(piece) + 2, request.context.context_id, flags)
            self._send(head + piece)

    def _message_part(self, *, is_command: bool) -> Iterator[memoryview]:
        flags = 0
        while not flags & _IS_LAST:
            if not self._left_in_pdu:
                self._open_data_pdu()
            length, context_id, flags = struct.unpack(">LBB", self._read(6))
            self._left_in_pdu -= length + 4
            if length < 2 or self._left_in_pdu < 0 or bool(flags & _IS_COMMAND) != is_command:
                raise ProtocolError("its fragments are malformed or out of order")
            if context_id not in self._contexts:
                raise ProtocolError("it used a presentation context that was not accepted")
            self._context = self._contexts[context_id]
            yield from self._pieces(length - 2)

    def _open_data_pdu(self) -> None:
        kind, length = struct.unpack(">BxL", self._read(6))
        if kind == _RELEASE:
            self._read(4)
            self._send_last(A_RELEASE_RP().encode())
        if kind in (_RELEASE, _ABORT):
            raise Ended
        if kind != _DATA or length < 6:
            raise ProtocolError("it sent an unexpected PDU")
        self._left_in_pdu = length

    def _read(self, length: int) -> bytes:
        return b"".join(bytes(piece) for piece in self._pieces(length))

    def _pieces(self, length: int) -> Iterator[memoryview]:
        while length:
            unread = self._unread or self._receive()
            piece, self._unread = unread[:length], unread[length:]
            length -= len(piece)
            yield piece

    def _receive(self) -> memoryview:
        try:
            if hasattr(socket, "TCP_QUICKACK"):
                # A sender with Nagle's algorithm holds back a message's end until its start is acknowledged.
                self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            received = self._connection.recv_into(self._buffer)
        except OSError:
            raise Ended from None
        if not received:
            raise Ended
        return self._buffer[:received]

    def _send_last(self, encoded: bytes) -> None:
        """It is for the caller to hang up. If we did, some would take that for an abort."""
        self._send(encoded)
        self._connection.settimeout(HANG_UP_SECONDS)
        self._receive()

    def _send(self, encoded: bytes) -> None:
        try:
            self._connection.sendall(encoded)
        except OSError:
            raise Ended from None


def _answered(proposed: PresentationContext) -> PresentationContext:
    """The sender's first choice spares it converting, but a lossy one could make it throw detail away."""
    if not proposed.transfer_syntax or not proposed.abstract_syntax:
        raise ProtocolError("it proposed an empty presentation context")
    readable = [syntax for syntax in proposed.transfer_syntax if syntax in READABLE_TRANSFER_SYNTAXES]
    readable.sort(key=lambda syntax: (syntax in LOSSY, syntax == BIG_ENDIAN))
    is_known = proposed.abstract_syntax == VERIFICATION or is_image_class(proposed.abstract_syntax)
    answer = PresentationContext()
    answer.context_id, answer.abstract_syntax = proposed.context_id, proposed.abstract_syntax
    answer.transfer_syntax = [(readable or proposed.transfer_syntax)[0]]
    answer.result = _UNKNOWN_CLASS if not is_known else _ACCEPTED if readable else _UNKNOWN_SYNTAX
    return answer
