from hashlib import sha256

from starlette.requests import Request

from counterfoil.common.auth import Verifier
from counterfoil.common.errors import Problem
from counterfoil.readmodel.console.signin.model import Person

COOKIE = "counterfoil"


class Sessions:
    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier

    async def person(self, request: Request) -> Person | None:
        return await self.bearer_of(request.cookies.get(COOKIE, ""))

    async def bearer_of(self, token: str) -> Person | None:
        try:
            caller = await self._verifier.require(f"Bearer {token}".encode(), "readmodel:read")
        except Problem:
            return None
        csrf = sha256(token.encode()).hexdigest()
        return Person(caller.subject, caller.subject, caller.scopes, token, csrf)
