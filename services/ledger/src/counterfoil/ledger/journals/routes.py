from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Query
from starlette.responses import Response

from counterfoil.common.database import Pool
from counterfoil.common.fields import Strict
from counterfoil.common.http.api import BATCH_BODY_LIMIT, Api
from counterfoil.common.http.batches import Items, Results
from counterfoil.common.http.calls import Call
from counterfoil.common.http.paging import Page
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id
from counterfoil.common.messages.commands import (
    AtomicBatchRequest,
    JournalRequest,
    PostBatch,
    ReversalRequest,
    ReverseJournal,
    TransferRequest,
)
from counterfoil.common.messages.ledger import Journal
from counterfoil.ledger.journals.search import JournalQuery, search
from counterfoil.ledger.writing import reading
from counterfoil.ledger.writing.door import Door, ItemResult, respond


class TransferBatch(Strict):
    transfers: Items[TransferRequest]


class JournalBatch(Strict):
    journals: Items[JournalRequest]


@dataclass
class AtomicBatch:
    id: Id
    journals: Sequence[Journal]


def add_routes(api: Api, pool: Pool, door: Door) -> None:
    @api.write("/v1/transfers", Journal, dry_run=True)
    async def post_transfer(call: Call, body: TransferRequest) -> Response:
        """A journal of two entries. Paying from a customer debits their account."""
        return respond(await door.outcome(call, call.identify(body.id), body))

    @api.write("/v1/journals", Journal, dry_run=True)
    async def post_journal(call: Call, body: JournalRequest) -> Response:
        """Up to 1,000 entries, which must balance in each currency on its own."""
        return respond(await door.outcome(call, call.identify(body.id), body))

    @api.write(
        "/v1/transfers/batch", Results[ItemResult], [200], limit=BATCH_BODY_LIMIT, dry_run=True
    )
    async def post_transfers(call: Call, body: TransferBatch) -> Response:
        """Decided in order, each on its own: one refusal does not stop the rest."""
        return await door.each(call, body.transfers, TransferRequest)

    @api.write(
        "/v1/journals/batch", Results[ItemResult], [200], limit=BATCH_BODY_LIMIT, dry_run=True
    )
    async def post_journals(call: Call, body: JournalBatch) -> Response:
        """Decided in order, each on its own: one refusal does not stop the rest."""
        return await door.each(call, body.journals, JournalRequest)

    @api.write("/v1/batches", AtomicBatch, limit=BATCH_BODY_LIMIT, dry_run=True)
    async def post_atomically(call: Call, body: AtomicBatchRequest) -> Response:
        """All or none. A refusal is the batch id's outcome, and leaves its journals' ids unused."""
        outcome = await door.command(call, PostBatch, body)
        return respond(outcome, lambda posted: AtomicBatch(posted.result.id, posted.members))

    @api.write("/v1/journals/{id}/reversal", Journal, dry_run=True)
    async def reverse_journal(call: Call, id: Id, body: ReversalRequest) -> Response:
        """Post the opposite entries. A journal is reversed once at most, and floors still hold."""
        return respond(await door.command(call, ReverseJournal, body, journal=id))

    @api.read("/v1/journals")
    async def search_journals(query: Annotated[JournalQuery, Query()]) -> Page[Journal]:
        """A page may be short, or empty, while `next` is not null."""
        return await search(pool, query)

    @api.read("/v1/journals/{id}")
    async def get_journal(id: Id) -> Journal:
        results = [outcome.result for outcome in (await reading.outcomes(pool, [id])).values()]
        return found(next((r for r in results if isinstance(r, Journal)), None), f"journal {id}")
