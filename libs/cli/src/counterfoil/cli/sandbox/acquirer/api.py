"""The simulated acquirer's HTTP API, as docs/acquirer.md describes it."""

import asyncio
import re
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from fractions import Fraction
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal, get_args

import httpx
import msgspec
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from counterfoil.cli.sandbox.acquirer import callbacks
from counterfoil.cli.sandbox.acquirer.book import Book, Entry, Kind
from counterfoil.cli.sandbox.script import Behaviour, Script, less_one_unit
from counterfoil.common.errors import Problem
from counterfoil.common.http.calls import read_body

# `first` is acknowledged before the call is answered. `late` answers "pending", and calls later.
Timing = Literal["after", "first", "late", "never"]

_LONGEST_REQUEST = 16 * 1024


class Order(msgspec.Struct, forbid_unknown_fields=True):
    reference: str
    amount: Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,78}(\.[0-9]{1,18})?\Z")]
    currency: str
    token: str | None = None
    name: str | None = None
    bank: str | None = None
    description: str | None = None
    charge: str | None = None


class Acquirer:
    def __init__(self, script: Script, path: Path | None = None) -> None:
        """`path` keeps its record through a restart."""
        self.script = script
        self.api_key = secrets.token_hex(24)
        self.callback_secret = f"whsec_{secrets.token_hex(24)}"
        self.callbacks: Timing = "after"
        self.late_by = 1.0
        self.retry_after: str | None = "1"
        # After this many seconds a key is forgotten, and sending it again moves money again.
        self.key_lifetime = 86_400.0
        # By method and key, how often it was called.
        self.calls: Counter[tuple[str, str]] = Counter()
        self.routes = [
            Route("/v1/operations/{key}", self._answer_question),
            *(
                Route(f"/v1/{kind}s", partial(self._take, kind), methods=["POST"])
                for kind in get_args(Kind)
            ),
        ]
        self._book = Book(path)
        self._owed: asyncio.Queue[tuple[Entry, int, float, asyncio.Event]] = asyncio.Queue()

    @property
    def record(self) -> list[Entry]:
        return list(self._book.entries.values())

    async def send_back(self, key: str, amount: str | None = None) -> None:
        """A chargeback, or a bounce. For money that is back already, repeat the callback.

        Each call with an `amount` is a further reversal, which may exceed what is left.
        """
        original = self._book.operations.get(key)
        if original is None or original.status != "succeeded":
            raise Problem("not_found", f"the acquirer moved no money for the key {key}")
        reversal = replace(
            original,
            id=f"rv_{secrets.token_hex(16) if amount else original.id.removeprefix('op_')}",
            amount=amount or original.amount,
            status="reversed",
            at=time.time(),
            reason="fraudulent" if original.kind == "charge" else "account_closed",
            owed=True,
        )
        self._call_back(self._book.save(reversal))

    @asynccontextmanager
    async def calling_back(self, http: httpx.AsyncClient, url: str) -> AsyncIterator[None]:
        slots = asyncio.Semaphore(8)

        async def tell(entry: Entry, copies: int, delay: float, told: asyncio.Event) -> None:
            await asyncio.sleep(delay)
            async with slots:
                for _ in range(copies):
                    await callbacks.deliver(http, url, self.callback_secret, entry)
            entry.owed = False
            self._book.save(entry)
            told.set()

        async def keep_telling() -> None:
            async with asyncio.TaskGroup() as group:
                while True:
                    group.create_task(tell(*await self._owed.get()))

        for entry in self.record:
            if entry.owed:
                self._call_back(entry)
        async with asyncio.TaskGroup() as group:
            telling = group.create_task(keep_telling())
            yield
            telling.cancel()

    async def _answer_question(self, request: Request) -> Response:
        if refusal := self._turn_away(request):
            return refusal
        entry = self._book.operations.get(request.path_params["key"])
        return self._show(entry, 200) if entry else _problem(404, "unknown_key")

    async def _take(self, kind: Kind, request: Request) -> Response:
        if refusal := self._turn_away(request):
            return refusal
        try:
            body = await read_body(dict(request.headers.raw), request.receive, _LONGEST_REQUEST)
            order = msgspec.json.decode(body, type=Order)
        except (ValueError, Problem):
            return _problem(400, "invalid_request")
        key, digest = request.headers["idempotency-key"], sha256(kind.encode() + body).hexdigest()
        earlier = self._book.operations.get(key)
        if earlier and time.time() < earlier.at + self.key_lifetime:
            return self._show(earlier) if earlier.request == digest else _problem(422, "key_reused")
        behaviour = self.script.take()
        if behaviour == "down":
            return self._unavailable()
        if behaviour == "time_out":
            return await _say_nothing(request)
        entry = Entry(key, kind, "succeeded", order.amount, order.currency, time.time(), digest)
        self._book.save(self._decide(entry, order, behaviour))
        if behaviour == "lose_answer":
            return await _say_nothing(request)
        copies = 2 if behaviour == "answer_twice" else 1
        delay = self.late_by if self.callbacks == "late" else 0
        told = self._call_back(entry, copies, delay) if entry.owed else None
        if behaviour == "return" and entry.status == "succeeded":
            await self.send_back(key)
        if told and self.callbacks == "first":
            await told.wait()
        return self._show(entry)

    def _decide(self, entry: Entry, order: Order, behaviour: Behaviour) -> Entry:
        entry.charge = order.charge
        entry.owed = self.callbacks != "never" and behaviour != "lose_answer"
        left = self._book.left_to_refund(order.charge, order.currency)
        if entry.kind == "refund" and Fraction(order.amount) > left:
            entry.status, entry.reason = "declined", "exceeds_charge"
        elif behaviour == "refuse" or (entry.kind != "refund" and not order.token):
            entry.status, entry.reason = "declined", "do_not_honor"
        elif behaviour == "settle_short":
            entry.amount = less_one_unit(order.amount)
        return entry

    def _call_back(self, entry: Entry, copies: int = 1, delay: float = 0) -> asyncio.Event:
        told = asyncio.Event()
        self._owed.put_nowait((entry, copies, delay, told))
        return told

    def _turn_away(self, request: Request) -> Response | None:
        key = request.headers.get("idempotency-key", "")
        self.calls[request.method, key] += 1
        if self.script.usual == "down":
            return self._unavailable()
        given = request.headers.get("authorization", "").encode()
        if not secrets.compare_digest(given, f"Bearer {self.api_key}".encode()):
            return _problem(401, "unauthorized")
        return None if re.fullmatch(r"[\w-]{1,64}", key) else _problem(400, "key_required")

    def _unavailable(self) -> Response:
        response = _problem(503, "unavailable")
        if self.retry_after:
            response.headers["Retry-After"] = self.retry_after
        return response

    def _show(self, entry: Entry, status: int | None = None) -> Response:
        if self.callbacks == "late" and time.time() < entry.at + self.late_by:
            return JSONResponse(
                {"id": entry.id, "key": entry.key, "status": "pending"}, status or 202
            )
        declined = entry.status == "declined"
        return JSONResponse(callbacks.shown(entry), status or (402 if declined else 201))


def _problem(status: int, code: str) -> Response:
    return JSONResponse({"code": code}, status)


async def _say_nothing(request: Request) -> Response:
    """Holds the connection until the caller gives up."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    return Response(status_code=504)
