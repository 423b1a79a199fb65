"""The certificates for connections to and from a PACS. They apply to no other connection of the site."""

import os
import ssl
from pathlib import Path

from coding.pacs.client import PacsError


def authorities() -> str | None:
    """The file or folder of the certificate authorities that are trusted for a PACS, if the site names one."""
    return _path_in("IRMA_PACS_CA_BUNDLE") or _path_in("REQUESTS_CA_BUNDLE")


def for_calling() -> ssl.SSLContext:
    """For a DICOM connection to a PACS. Our own certificate is shown if the site has one and the PACS asks for it."""
    context = _context(ssl.PROTOCOL_TLS_CLIENT, authorities())
    if not authorities():
        context.load_default_certs()
    return context


def for_receiving(*, verify_callers: bool) -> ssl.SSLContext:
    if not _path_in("IRMA_DICOM_CERTIFICATE"):
        raise PacsError("TLS needs a certificate. Set IRMA_DICOM_CERTIFICATE and IRMA_DICOM_KEY to its PEM files.")
    # The public authorities would admit anyone who has a certificate from one of them.
    trusted = _path_in("IRMA_PACS_CA_BUNDLE") if verify_callers else None
    if verify_callers and not trusted:
        raise PacsError("Set IRMA_PACS_CA_BUNDLE to the authorities that sign the callers' certificates.")
    context = _context(ssl.PROTOCOL_TLS_SERVER, trusted)
    context.verify_mode = ssl.CERT_REQUIRED if verify_callers else ssl.CERT_NONE
    return context


def for_health_check() -> ssl.SSLContext:
    """For a C-ECHO to our own receiver. It carries no data, and goes to an address that no certificate names."""
    context = _context(ssl.PROTOCOL_TLS_CLIENT, None)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _context(protocol: int, trusted: str | None) -> ssl.SSLContext:
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        if trusted:
            context.load_verify_locations(**{"capath" if Path(trusted).is_dir() else "cafile": trusted})
    except OSError:
        raise PacsError("The file of the PACS's certificate authorities holds no PEM certificate.") from None
    try:
        if certificate := _path_in("IRMA_DICOM_CERTIFICATE"):
            context.load_cert_chain(certificate, _path_in("IRMA_DICOM_KEY"), password="")
    except OSError:
        raise PacsError(
            "IRMA_DICOM_CERTIFICATE and IRMA_DICOM_KEY must be a PEM certificate and its key, without a password."
        ) from None
    return context


def _path_in(variable: str) -> str | None:
    path = os.environ.get(variable, "").strip()
    if path and not os.access(path, os.R_OK):
        raise PacsError(f"The file that {variable} names is missing, or cannot be read.")
    return path or None
