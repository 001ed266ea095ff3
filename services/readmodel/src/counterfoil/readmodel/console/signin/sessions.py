"""Sessions, kept in the database so that every replica knows them.

A session is worth only what its access token is: that is checked on every request, so a change
of role or a withdrawn key takes effect here as it does at the services.
"""

import asyncio
import time
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

import msgspec
from starlette.requests import Request

from counterfoil.common.auth import Caller, Verifier
from counterfoil.common.database import FAULTS, Pool, transaction
from counterfoil.common.errors import Problem
from counterfoil.common.settings import Settings
from counterfoil.readmodel.console.signin import store
from counterfoil.readmodel.console.signin.browser import Browser
from counterfoil.readmodel.console.signin.keys import Secret
from counterfoil.readmodel.console.signin.model import NoRole, Person, SignInFailed, Tokens

if TYPE_CHECKING:
    from counterfoil.readmodel.console.signin.provider import Provider

_LEAST = "readmodel:read"
# Use is recorded no more often than this, so that reading a page seldom writes.
_USE_STEP = timedelta(seconds=30)
# Longer than a renewal can take. It frees the claim of a replica that died.
_LEASE = timedelta(seconds=20)
_WAIT_SECONDS, _POLL_SECONDS, _PAUSE_SECONDS = 10, 0.05, 10


class Sessions:
    def __init__(
        self, pool: Pool, verifier: Verifier, settings: Settings, provider: "Provider | None"
    ) -> None:
        self.provider = provider
        self.browser = Browser(settings.console_url)
        # By subject, all who have signed in through the provider.
        self.names: dict[str, str] = {}
        self._names_version = 0
        self._pool, self._verifier = pool, verifier
        self._idle = timedelta(minutes=settings.console_idle_minutes)
        self._life = timedelta(hours=settings.console_session_hours)

    def who(self, actor: str) -> str:
        return self.names.get(actor, actor)

    async def person(self, request: Request) -> Person | None:
        """Raises `unavailable` when it cannot tell: an outage signs nobody out."""
        if request.method not in ("GET", "HEAD"):
            self.browser.refuse_other_sites(request)
        secret = self.browser.secret(request, "session")
        if secret is None:
            return None
        try:
            # A live page asks again by itself, which is no sign that anyone is there.
            return await self._resume(secret, is_use="x-refresh" not in request.headers)
        except FAULTS:
            raise Problem("unavailable", "The console cannot reach its database.") from None

    async def open(self, tokens: Tokens, name: str | None = None) -> Secret:
        try:
            caller = await self._verifier.require(_bearer(tokens), _LEAST)
        except Problem as problem:
            if problem.code == "forbidden":
                raise NoRole(f"{name or 'This token'} has no role in this console.") from None
            if problem.code == "unauthorized":
                raise SignInFailed(f"The access token was refused: {problem.detail}.") from None
            raise
        secret = Secret()
        async with transaction(self._pool) as tx:
            await store.take_turn(tx)
            await store.add(tx, secret.id, caller.subject, _sealed(secret, tokens), self._life)
            await store.remove_stale(tx, caller.subject, self._idle)
            if name:
                await store.name(tx, caller.subject, name)
        return secret

    async def close(self, request: Request) -> Tokens | None:
        secret = self.browser.secret(request, "session")
        sealed = await store.remove(self._pool, secret.id) if secret else None
        return _opened(secret, sealed) if secret and sealed else None

    async def _resume(self, secret: Secret, is_use: bool) -> Person | None:
        give_up = time.monotonic() + _WAIT_SECONDS
        while stored := await store.find(self._pool, secret.id, self._idle):
            tokens = _opened(secret, stored.tokens)
            if tokens is None:
                return None
            caller = await self._caller(tokens)
            if self.provider and tokens.refresh and (not caller or tokens.renew_at < time.time()):
                # A refresh token may be good for one use, so one request of all replicas' has it.
                if await store.claim_renewal(self._pool, secret.id, stored.tokens, _LEASE):
                    renewal = self._renew(self.provider, secret, tokens, caller)
                    tokens, caller = await asyncio.shield(renewal)
                elif caller is None:
                    if time.monotonic() > give_up:
                        raise Problem("unavailable", "The sign-in provider is not answering.")
                    await asyncio.sleep(_POLL_SECONDS)
                    continue
            if caller is None:
                await store.remove(self._pool, secret.id)
                return None
            if is_use and stored.unused_for > _USE_STEP:
                await store.mark_used(self._pool, secret.id)
            await self._learn_names(stored.staff_version)
            name = self.who(caller.subject)
            return Person(caller.subject, name, caller.scopes, tokens.access, secret.word("csrf"))
        return None

    async def _renew(
        self, provider: "Provider", secret: Secret, old: Tokens, caller: Caller | None
    ) -> tuple[Tokens, Caller | None]:
        """While the provider is away, the old token serves for as long as it is good."""
        try:
            new = await provider.renew(old)
        except Problem:
            later = replace(old, renew_at=time.time() + _PAUSE_SECONDS)
            await store.end_renewal(self._pool, secret.id, _sealed(secret, later))
            if caller is None:
                raise
            return old, caller
        if new is None:
            return old, None
        await store.end_renewal(self._pool, secret.id, _sealed(secret, new))
        try:
            return new, await self._verifier.require(_bearer(new), _LEAST)
        except Problem as problem:
            if problem.code == "forbidden":
                return new, None
            # Its key may be one that we are yet to fetch.
            detail = f"The provider's new token was refused: {problem.detail}."
            raise Problem("unavailable", detail) from None

    async def _caller(self, tokens: Tokens) -> Caller | None:
        try:
            return await self._verifier.require(_bearer(tokens), _LEAST)
        except Problem as problem:
            if problem.code == "unavailable":
                raise
            return None

    async def _learn_names(self, version: int) -> None:
        if version != self._names_version:
            after = self._names_version if version > self._names_version else 0
            self.names.update(await store.names_after(self._pool, after))
            self._names_version = version


def _bearer(tokens: Tokens) -> bytes:
    return f"Bearer {tokens.access}".encode()


def _sealed(secret: Secret, tokens: Tokens) -> bytes:
    return secret.seal(msgspec.json.encode(tokens))


def _opened(secret: Secret, sealed: bytes) -> Tokens | None:
    plain = secret.open(sealed)
    return msgspec.json.decode(plain, type=Tokens) if plain else None
