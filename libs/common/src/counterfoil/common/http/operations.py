"""The routes that every service has for its operators."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Query
from starlette.responses import Response

from counterfoil.common.audit import store as audit
from counterfoil.common.auth import OPERATE
from counterfoil.common.bus import dead_letters
from counterfoil.common.bus.dead_letters import DeadLetter
from counterfoil.common.bus.history import History, Target, publish_again
from counterfoil.common.bus.inbox import Inbox, cause_of
from counterfoil.common.database import Pool, is_passing
from counterfoil.common.errors import Problem
from counterfoil.common.fields import Strict
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, answer
from counterfoil.common.http.paging import TIME_AND_ID, Page, PageQuery
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id
from counterfoil.common.messages.envelope import Record
from counterfoil.common.vocabulary import LetterStatus


class DeadLetterQuery(PageQuery):
    status: LetterStatus = "parked"


class ReplayRequest(Strict):
    id: Id | None = None
    topic: Target = "replay"


@dataclass
class Replayed:
    id: str
    events: int


def add_dead_letter_routes(api: Api, pool: Pool, inboxes: Sequence[Inbox]) -> None:
    path = f"/v1/{api.service}/dead-letters"
    by_group = {inbox.subscription.group: inbox for inbox in inboxes}

    async def find(id: str) -> tuple[DeadLetter, Record]:
        return found(await dead_letters.find(pool, id), f"dead letter {id}")

    @api.read(path, OPERATE)
    async def list_dead_letters(query: Annotated[DeadLetterQuery, Query()]) -> Page[DeadLetter]:
        """Records that this service could not handle, oldest first."""
        letters = await dead_letters.page(pool, query.status, query.after(TIME_AND_ID), query.fetch)
        return query.page(letters, lambda letter: (letter.parked_at, letter.id))

    @api.write(path + "/{id}/replay", DeadLetter, [200], scope=OPERATE)
    async def replay_dead_letter(call: Call, id: Id) -> Response:
        """Hand the record to its consumer again. If it still fails, it stays as it was."""
        letter, record = await find(id)
        if letter.status == "replayed":
            return answer(letter)
        try:
            await by_group[letter.consumer].replay(record)
        except Exception as error:
            if is_passing(error):
                raise
            raise Problem("replay_failed", cause_of(error)) from error
        return answer(await dead_letters.close(pool, id, "replayed", call.actor))

    @api.write(path + "/{id}/discard", DeadLetter, [200], scope=OPERATE)
    async def discard_dead_letter(call: Call, id: Id) -> Response:
        """Take the record off the list. It is kept, and can still be replayed."""
        letter, _ = await find(id)
        if letter.status != "parked":
            return answer(letter)
        return answer(await dead_letters.close(pool, id, "discarded", call.actor))


def add_history_route(api: Api, pool: Pool, history: Sequence[History]) -> None:
    @api.write(f"/v1/{api.service}/replays", Replayed, [200], scope="admin")
    async def replay_history(call: Call, body: ReplayRequest) -> Response:
        """Publish this service's history again. Answers when all of it is in the outbox."""
        id = call.identify(body.id)
        # First, because a replay that is cut short has still published some of it.
        await audit.record(pool, "repairs", call.actor, "history_replayed", id, api.service)
        count = await publish_again(pool, api.service, history, id, body.topic, call.traceparent)
        return answer(Replayed(id, count))
