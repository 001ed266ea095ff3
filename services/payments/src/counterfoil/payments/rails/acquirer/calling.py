"""The calls to the acquirer: one for each instruction, a bounded number at a time."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from functools import partial

import httpx

from counterfoil.payments.rails.acquirer import rules
from counterfoil.payments.rails.acquirer.model import Options
from counterfoil.payments.rails.model import Action, Instruction, Note, Parties, Patience, Report
from counterfoil.payments.retry_after import seconds_to_wait

MAX_ANSWER = 64 * 1024

# How many timeouts a call may take in all, with its wait for a connection.
_ROUNDS = 4
# With `Retry-After`, these speak for the whole API and not for one key.
_BUSY = (429, 503)
# So that one wild header cannot stop the rail for a day.
_LONGEST_QUIET = 60


class _TooLarge(Exception):
    pass


@asynccontextmanager
async def connect(options: Options, *, direct: bool) -> AsyncIterator[list[httpx.AsyncClient]]:
    """A client for each call at once: a shared one looks over all its connections at every step.

    `direct` leaves out the environment's proxy. No redirect is followed.
    """
    client = partial(
        httpx.AsyncClient,
        base_url=str(options.url),
        headers={
            "Authorization": f"Bearer {options.api_key.get_secret_value().strip()}",
            "Accept": "application/json",
            # A compressed answer could be of any size.
            "Accept-Encoding": "identity",
        },
        timeout=None,
        trust_env=not direct,
        verify=httpx.create_ssl_context(trust_env=not direct),
    )
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(client()) for _ in range(options.concurrency)]


class AcquirerRail:
    names_payer = False

    def __init__(self, options: Options, clients: list[httpx.AsyncClient]) -> None:
        self.patience = Patience(
            options.pauses,
            timedelta(seconds=options.key_lifetime),
            batch=options.concurrency,
            deadline=options.timeout * _ROUNDS + 1,
        )
        self._free = list(clients)
        self._timeout = options.timeout
        self._slots = asyncio.Semaphore(len(clients))
        self._quiet_until = 0.0

    def check(self, action: Action, amount: str, currency: str, parties: Parties) -> None:
        rules.check(action, parties)

    async def send(self, instructions: Sequence[Instruction]) -> Sequence[Report]:
        return await self._call_each(instructions, sending=True)

    async def ask(self, instructions: Sequence[Instruction]) -> Sequence[Report]:
        return await self._call_each(instructions, sending=False)

    async def _call_each(self, instructions: Sequence[Instruction], sending: bool) -> list[Report]:
        async with asyncio.TaskGroup() as group:
            calls = [group.create_task(self._call(each, sending)) for each in instructions]
        return [call.result() for call in calls]

    async def _call(self, instruction: Instruction, sending: bool) -> Report:
        body = rules.request_body(instruction) if sending else None
        try:
            # Each ends by itself, so that the batch's deadline never loses the others' answers.
            async with asyncio.timeout(self._timeout * _ROUNDS), self._slots:
                if (wait := self._quiet_until - time.monotonic()) > 0:
                    note = Note("Not called: the acquirer had asked us to wait")
                    return Report(instruction.key, "unknown", note, retry_after=wait)
                http = self._free.pop()
                try:
                    answer = await self._exchange(http, instruction, body)
                finally:
                    self._free.append(http)
        except (TimeoutError, httpx.HTTPError, _TooLarge) as error:
            summary = f"{'Sent' if sending else 'Asked'}: {_why(error)}"
            note = Note(summary, body.decode() if body else None)
            return Report(instruction.key, "unknown", note)
        if answer.status in _BUSY:
            quiet = min(answer.retry_after, _LONGEST_QUIET)
            self._quiet_until = max(self._quiet_until, time.monotonic() + quiet)
        return rules.read_answer(instruction, answer, body)

    async def _exchange(
        self, http: httpx.AsyncClient, instruction: Instruction, body: bytes | None
    ) -> rules.Answer:
        headers = {"Idempotency-Key": instruction.key}
        if instruction.traceparent:
            headers["traceparent"] = instruction.traceparent
        method, path = "GET", f"v1/operations/{instruction.key}"
        if body:
            method, path = "POST", f"v1/{instruction.action}s"
            headers["Content-Type"] = "application/json"
        # httpx's own timeouts are for each read, so an answer that trickles would never end.
        async with (
            asyncio.timeout(self._timeout),
            http.stream(method, path, content=body, headers=headers) as response,
        ):
            answer = bytearray()
            async for chunk in response.aiter_raw():
                answer += chunk
                if len(answer) > MAX_ANSWER:
                    raise _TooLarge
        wait = seconds_to_wait(response.headers, time.time())
        return rules.Answer(response.status_code, bytes(answer), wait)


def _why(error: Exception) -> str:
    match error:
        case TimeoutError():
            return "the acquirer did not answer in time"
        case _TooLarge():
            return f"the acquirer's answer was over {MAX_ANSWER:,} bytes"
        case httpx.ConnectError():
            return f"the acquirer could not be reached: {error}"
    # Other errors may quote what was on the wire.
    return f"the call to the acquirer failed with {type(error).__name__}"
