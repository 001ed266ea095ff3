"""An HTTP client that retries as the docs say to, and keeps every request with its answer."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from uuid import UUID

import httpx

# How long anything may take before it counts as a stall. Faults and a busy machine need much of it.
PATIENCE = 180


class Finding(Exception):
    """The product broke a promise."""


@dataclass
class Exchange:
    """A request and its final answer. `sent` and `answered` are seconds since the epoch."""

    service: str
    path: str
    body: dict | bytes
    subject: str
    status: int
    answer: dict
    sent: float
    answered: float

    @property
    def accepted(self):
        return self.status < 300

    @property
    def refusal(self):
        return None if self.accepted else self.answer["code"]


class Caller:
    def __init__(self, stack, dice):
        self._urls, self._token, self._dice = stack.urls, cache(stack.token), dice
        self.http = httpx.AsyncClient(timeout=30, trust_env=False, verify=False)
        self.log = []

    def new_id(self):
        return str(UUID(int=self._dice.getrandbits(128), version=4))

    async def post(self, service, path, subject="operator", wait=False, **body):
        """The request gets an id, unless it is given `id=None`."""
        body = {"id": self.new_id()} | body
        body = {name: value for name, value in body.items() if value is not None}
        return await self.send(service, path, body, subject, wait)

    async def must(self, service, path, **body):
        """For a request that nothing should refuse. Gives the answer."""
        exchange = await self.post(service, path, **body)
        if not exchange.accepted:
            raise Finding(f"{path} was refused: {exchange.answer} for {exchange.body}")
        return exchange.answer

    async def send(self, service, path, body, subject="operator", wait=False):
        content = {"content": body} if isinstance(body, bytes) else {"json": body}
        headers, sent = {"Prefer": "wait=20"} if wait else {}, time.time()
        response = await self._insist("POST", service, path, subject, headers, **content)
        answer = response.status_code, response.json(), sent, time.time()
        self.log.append(exchange := Exchange(service, path, body, subject, *answer))
        return exchange

    async def amend(self, service, path, **body):
        (await self._insist("PATCH", service, path, "operator", {}, json=body)).raise_for_status()

    async def read(self, service, path, **query):
        response = await self._insist("GET", service, path, "auditor", {}, params=query)
        if not response.is_success:
            raise Finding(f"GET {path} gave {response.text}")
        return response

    async def get(self, service, path, **query):
        return (await self.read(service, path, **query)).json()

    async def items(self, service, path, **query):
        found, query = [], {"limit": 1000} | query
        while True:
            page = await self.get(service, path, **query)
            found += page["items"]
            if page["next"] is None:
                return found
            query["cursor"] = page["next"]

    async def _insist(self, method, service, path, subject, headers, **request):
        url = f"{self._urls[service]}/v1/{path}"
        headers = headers | {"Authorization": f"Bearer {self._token(subject)}"}

        async def answered():
            with suppress(httpx.TransportError):
                response = await self.http.request(method, url, headers=headers, **request)
                if response.status_code == 500:
                    raise Finding(f"{method} {path} gave {response.text}")
                return response if response.status_code != 503 else None

        return await until(answered, f"{method} {path} has had no answer")


async def until(check, otherwise):
    """Wait until `check` gives something true, and return that."""
    deadline = time.monotonic() + PATIENCE
    while not (result := await check()):
        if time.monotonic() > deadline:
            raise Finding(f"stall: after {PATIENCE} s, {otherwise}")
        await asyncio.sleep(0.02)
    return result
