"""Encrypt what must be stored, but must not be readable from the database, the file store or a backup.

The key derives from the site's secret key (IRMA_SECRET_KEY, or the file `secret-key`), which none of those holds.
Each purpose has a key of its own, so a value that is copied to another use cannot be decrypted there.
"""

import base64
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings

_NONCE_BYTES = 12


class CannotDecrypt(Exception):
    """The value was encrypted under another secret key or for another purpose, or it has been altered."""


def encrypt(plain: bytes, purpose: str) -> bytes:
    """AES-256-GCM, in memory, for values of less than 2 GB."""
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + _cipher(purpose).encrypt(nonce, plain, None)


def decrypt(encrypted: bytes, purpose: str) -> bytes:
    try:
        return _cipher(purpose).decrypt(encrypted[:_NONCE_BYTES], encrypted[_NONCE_BYTES:], None)
    except (InvalidTag, ValueError):
        raise CannotDecrypt from None


def encrypt_text(plain: str, purpose: str) -> str:
    """For a text column. Empty text stays empty."""
    return base64.b64encode(encrypt(plain.encode(), purpose)).decode() if plain else ""


def decrypt_text(encrypted: str, purpose: str) -> str:
    try:
        return decrypt(base64.b64decode(encrypted), purpose).decode() if encrypted else ""
    except ValueError:
        raise CannotDecrypt from None


def _cipher(purpose: str) -> AESGCM:
    derivation = HKDF(SHA256(), length=32, salt=b"IRMA Coder encryption 1", info=purpose.encode())
    return AESGCM(derivation.derive(os.fsencode(settings.SECRET_KEY)))
