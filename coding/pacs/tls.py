"""The certificates for connections to and from a PACS. They apply to no other connection of the site."""

import os

from coding.pacs.client import PacsError


def authorities() -> str | None:
    """The file or folder of the certificate authorities that are trusted for a PACS, if the site names one."""
    return _path_in("IRMA_PACS_CA_BUNDLE") or _path_in("REQUESTS_CA_BUNDLE")


def _path_in(variable: str) -> str | None:
    path = os.environ.get(variable, "").strip()
    if path and not os.access(path, os.R_OK):
        raise PacsError(f"The file that {variable} names is missing, or cannot be read.")
    return path or None
