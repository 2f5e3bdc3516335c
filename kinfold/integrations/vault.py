"""Secrets as the database holds them."""

import base64
import hmac

from cryptography.fernet import Fernet, InvalidToken

from kinfold.errors import Misconfigured


def _cipher(secret_key: str) -> Fernet:
    key = hmac.digest(secret_key.encode(), b"kinfold credentials", "sha256")
    return Fernet(base64.urlsafe_b64encode(key))


def seal(secret_key: str, secret: str) -> str:
    return _cipher(secret_key).encrypt(secret.encode()).decode()


def fingerprint(secret_key: str, secret: str) -> str:
    """A digest against which a guess cannot be tested without the key."""
    return hmac.digest(secret_key.encode(), f"fingerprint {secret}".encode(), "sha256").hex()


def unseal(secret_key: str, sealed: str) -> str:
    try:
        return _cipher(secret_key).decrypt(sealed).decode()
    except InvalidToken:
        raise Misconfigured(
            "secret_key_mismatch",
            "KINFOLD_SECRET_KEY is not the key that this secret was stored under. Give the API "
            "and all workers the earlier key, or replace the webhook's secret or the "
            "connection's credentials.",
        ) from None
