"""A small DICOMweb server on loopback, which fails when it is told to."""

import io
import json
import threading
from dataclasses import dataclass
from fnmatch import fnmatch
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
from pydicom import dcmread

from testbed.dicom_factory import make_dicom

BOUNDARY = "a boundary"


@dataclass
class Fault:
    text: str
    """Part of "METHOD /path?query"."""
    answer: object
    """A status, (status, headers, body), "silence", "cut" or "store, then fail"."""
    times: float


class MockPacs(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/web"
        self.files, self.headers = {}, {}
        self.asked, self.authorizations, self.faults, self.posted = [], [], [], []
        self.largest_page, self.ignores_offset, self.lists_reports = 1000, False, True
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add_study(self, uid, instances=1, **tags):
        """Returns the instances' UIDs."""
        known = {"PatientName": "Zebrowood^Ägidia", "PatientID": "ZEBRO-1", "PatientBirthDate": "19470312"}
        known |= {"SpecificCharacterSet": "ISO_IR 192", "StudyDate": "20240105", "StudyInstanceUID": uid}
        uids = [f"{uid}.7.{len(self.files) + number}" for number in range(instances)]
        for number, instance in enumerate(uids, len(self.files)):
            pixels = np.random.default_rng(number).integers(0, 4096, (48, 40), np.uint16)
            self.add(make_dicom(pixels, **{**known, "SOPInstanceUID": instance, **tags}))
        return uids

    def add(self, dicom):
        header = dcmread(io.BytesIO(dicom), stop_before_pixels=True)
        self.files[header.SOPInstanceUID], self.headers[header.SOPInstanceUID] = dicom, header

    def fail(self, text, answer, times=float("inf")):
        self.faults.append(Fault(text, answer, times))

    def reports(self):
        return [dcmread(io.BytesIO(dicom)) for dicom in self.posted]

    def handle_error(self, request, client_address):
        """A client may hang up."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        pacs, line = self.server, f"{self.command} {self.path}"
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        pacs.asked.append(line)
        pacs.authorizations.append(self.headers.get("Authorization"))
        answer = None
        if fault := next((fault for fault in pacs.faults if fault.text in line and fault.times), None):
            fault.times, answer = fault.times - 1, fault.answer
        if answer == "silence":
            pacs.closing.wait()
        elif isinstance(answer, int):
            self._send(answer, {}, b"Zebrowood is not welcome")
        elif isinstance(answer, tuple):
            self._send(*answer)
        else:
            status, headers, content = self._store(body) if body else self._get()
            content = content[: len(content) // 2] if answer == "cut" else content
            self._send(503 if answer == "store, then fail" else status, headers, content)

    do_POST = do_GET

    def _store(self, body):
        dicom = body.partition(b"\r\n\r\n")[2].rpartition(b"\r\n--")[0]
        self.server.posted.append(dicom)
        if self.server.lists_reports:
            self.server.add(dicom)
        return 200, {"Content-Type": "application/dicom+json"}, b"{}"

    def _get(self):
        pacs, address = self.server, urlsplit(self.path)
        steps, query = address.path.split("/")[2:], {key: value[0] for key, value in parse_qs(address.query).items()}
        if len(steps) == 6:
            head = f"a preamble\r\n--{BOUNDARY}\r\nContent-Type: application/dicom\r\n\r\n".encode()
            content_type = f'Multipart/Related; type="application/dicom"; boundary="{BOUNDARY}"'
            return 200, {"Content-Type": content_type}, head + pacs.files[steps[5]] + f"\r\n--{BOUNDARY}--".encode()
        if steps[-1] == "metadata":
            return 200, {}, json.dumps([dcmread(io.BytesIO(pacs.files[steps[5]])).to_json_dict()]).encode()
        query |= zip(("StudyInstanceUID", "SeriesInstanceUID"), steps[1::2], strict=False)
        key = "StudyInstanceUID" if steps == ["studies"] else "SOPInstanceUID"
        found = list({header[key].value: header for header in pacs.headers.values() if _fits(header, query)}.values())
        start = 0 if pacs.ignores_offset else int(query.get("offset", 0))
        end = start + min(int(query.get("limit", 1000)), pacs.largest_page)
        page = [h.to_json_dict() | {"00080061": {"vr": "CS", "Value": [h.Modality]}} for h in found[start:end]]
        warning = {"Warning": "299 mock: There are additional results that can be requested"} if found[end:] else {}
        return (200, warning, json.dumps(page).encode()) if page else (204, {}, b"")

    def _send(self, status, headers, content):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


def _fits(header, query):
    first, _, last = query.get("StudyDate", "-").partition("-")
    exact = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
    return (
        all(header.get(keyword) == query[keyword] for keyword in exact if keyword in query)
        and first <= header.get("StudyDate", "") <= (last or "9")
        and query.get("ModalitiesInStudy", header.Modality) == header.Modality
        and fnmatch(header.get("StudyDescription", ""), query.get("StudyDescription", "*"))
    )
