"""Choose the client for a PACS by its address."""

from coding.models import PacsServer
from coding.pacs.addresses import DicomAddress, is_dicom_address
from coding.pacs.client import Pacs
from coding.pacs.dicomweb import DicomWebPacs
from coding.pacs.dimse import DimsePacs


def connect(server: PacsServer, *, unhurried: bool = True) -> Pacs:
    """Pass `unhurried=False` when someone waits for the answer: it gives fewer tries and a shorter time-out."""
    if is_dicom_address(server.url):
        return DimsePacs(DicomAddress.parse(server.url), unhurried=unhurried)
    return DicomWebPacs(server, unhurried=unhurried)


def try_connection(server: PacsServer) -> str:
    """Say what the PACS offers, or raise a `PacsError` with the cause."""
    with connect(server, unhurried=False) as pacs:
        return pacs.test()
