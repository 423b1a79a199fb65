"""Choose the client for a PACS by its address."""

from coding.models import PacsServer
from coding.pacs.client import Pacs
from coding.pacs.dicomweb import DicomWebPacs


def connect(server: PacsServer, *, unhurried: bool = True) -> Pacs:
    """Pass `unhurried=False` when someone waits for the answer: it gives fewer tries and a shorter time-out."""
    return DicomWebPacs(server, unhurried=unhurried)
