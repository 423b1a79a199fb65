"""The address of a PACS that speaks classic DICOM: dicom://AE_TITLE@host:port, or dicoms:// for TLS."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from coding.errors import Refused

EXAMPLE = "dicom://AE_TITLE@pacs.example.org:104"
VALID_AE_TITLE = re.compile(r"[ -\[\]-~]{1,16}")

_ADDRESS = re.compile(r"(?i)(dicoms?)://([^:]+)@([a-z0-9._-]+|\[[0-9a-f:.]+\]):([0-9]{1,5})/?")


def is_dicom_address(url: str) -> bool:
    return url.strip().lower().startswith(("dicom:", "dicoms:"))


class DicomAddress(NamedTuple):
    ae_title: str
    host: str
    port: int
    uses_tls: bool

    @classmethod
    def parse(cls, url: str) -> "DicomAddress":
        parts = _ADDRESS.fullmatch(url.strip())
        if not parts or not 0 < int(parts[4]) < 2**16:
            raise Refused(f"A DICOM address has an AE title, a host and a port, as {EXAMPLE} has.")
        title = unquote(parts[2]).strip()
        if not VALID_AE_TITLE.fullmatch(title):
            raise Refused("An AE title has 1 to 16 ASCII characters, and no backslash.")
        try:
            host = str(urlsplit(f"//{parts[3]}").hostname).encode("idna").decode()
        except ValueError:
            raise Refused("The host in the address is neither a name nor an IP address.") from None
        return cls(title, host, int(parts[4]), parts[1].lower() == "dicoms")

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'dicoms' if self.uses_tls else 'dicom'}://{quote(self.ae_title, safe='')}@{host}:{self.port}"
