"""A cookie's random value, and all that is derived from it.

The server keeps no key. Any replica can serve a browser, and the database alone opens nothing.
"""

import hmac
import os
import re
import secrets
from base64 import urlsafe_b64encode
from dataclasses import dataclass, field

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NONCE = 12


@dataclass(frozen=True)
class Secret:
    text: str = field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)

    @classmethod
    def read(cls, cookie: str | None) -> "Secret | None":
        return cls(cookie) if cookie and re.fullmatch(r"[\w-]{43}", cookie, re.ASCII) else None

    @property
    def id(self) -> bytes:
        return self._derive("id")

    def word(self, purpose: str) -> str:
        return urlsafe_b64encode(self._derive(f"word {purpose}")).decode().rstrip("=")

    def seal(self, plain: bytes) -> bytes:
        nonce = os.urandom(_NONCE)
        return nonce + AESGCM(self._derive("key")).encrypt(nonce, plain, None)

    def open(self, sealed: bytes) -> bytes | None:
        try:
            return AESGCM(self._derive("key")).decrypt(sealed[:_NONCE], sealed[_NONCE:], None)
        except (InvalidTag, ValueError):
            return None

    def _derive(self, purpose: str) -> bytes:
        return hmac.digest(self.text.encode(), purpose.encode(), "sha256")
