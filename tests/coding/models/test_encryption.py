import pytest
from hypothesis import given
from hypothesis import strategies as st

from coding.models.encryption import CannotDecrypt, decrypt, decrypt_text, encrypt, encrypt_text


@given(st.text())
def test_text_comes_back_whole(text):
    assert decrypt_text(encrypt_text(text, "a purpose"), "a purpose") == text


def test_equal_values_cannot_be_told_to_be_equal():
    assert encrypt(b"same", "a purpose") != encrypt(b"same", "a purpose")


def test_another_purpose_another_key_or_any_alteration_is_refused(settings):
    encrypted = encrypt(b"Zebrowood", "a purpose")
    altered = [encrypted[:n] + bytes([encrypted[n] ^ 1]) + encrypted[n + 1 :] for n in range(len(encrypted))]
    for value in [*altered, encrypted[:5], b""]:
        with pytest.raises(CannotDecrypt):
            decrypt(value, "a purpose")
    with pytest.raises(CannotDecrypt):
        decrypt(encrypted, "another purpose")
    settings.SECRET_KEY += "changed"
    with pytest.raises(CannotDecrypt):
        decrypt(encrypted, "a purpose")
