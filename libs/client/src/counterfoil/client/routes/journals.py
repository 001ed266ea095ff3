from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Literal

from counterfoil.client.answers import Batch, JournalResult, Results
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.items import NewEntry, NewJournal, NewTransfer, identified
from counterfoil.client.listing import Listing
from counterfoil.client.session import Request, Session, path
from counterfoil.client.values import AnyId, Money, given, minted, written_if_given
from counterfoil.common.messages.ledger import Journal


class AsyncJournals:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def transfer(
        self,
        debit: str,
        credit: str,
        amount: Money,
        *,
        kind: str | None = None,
        operation_id: AnyId | None = None,
        effective_date: date | None = None,
        metadata: Mapping[str, str] | None = None,
        debit_version: int | None = None,
        credit_version: int | None = None,
        id: AnyId | None = None,
        dry_run: bool = False,
    ) -> Journal:
        """A journal of two entries. Paying from a customer debits their account."""
        body = NewTransfer(
            debit,
            credit,
            amount,
            id=minted(id),
            kind=kind,
            operation_id=operation_id,
            effective_date=effective_date,
            metadata=metadata,
            debit_version=debit_version,
            credit_version=credit_version,
        ).body()
        return await self._session.create("ledger", "/v1/transfers", body, Journal, dry_run=dry_run)

    async def post(
        self,
        entries: Sequence[NewEntry],
        *,
        kind: str | None = None,
        operation_id: AnyId | None = None,
        effective_date: date | None = None,
        metadata: Mapping[str, str] | None = None,
        id: AnyId | None = None,
        dry_run: bool = False,
    ) -> Journal:
        """Entries made with `debit` and `credit`, which must balance in each currency."""
        body = NewJournal(
            entries,
            id=minted(id),
            kind=kind,
            operation_id=operation_id,
            effective_date=effective_date,
            metadata=metadata,
        ).body()
        return await self._session.create("ledger", "/v1/journals", body, Journal, dry_run=dry_run)

    async def transfer_many(
        self, transfers: Iterable[NewTransfer], *, dry_run: bool = False
    ) -> list[JournalResult]:
        """Up to 10,000, in order, each on its own. A refusal is in its result, and not raised."""
        return await self._many("transfers", transfers, dry_run)

    async def post_many(
        self, journals: Iterable[NewJournal], *, dry_run: bool = False
    ) -> list[JournalResult]:
        """Up to 10,000, in order, each on its own. A refusal is in its result, and not raised."""
        return await self._many("journals", journals, dry_run)

    async def post_atomically(
        self,
        journals: Iterable[NewTransfer | NewJournal],
        *,
        id: AnyId | None = None,
        dry_run: bool = False,
    ) -> Batch:
        """Up to 1,000, all or none. Members without ids get theirs from the batch's."""
        body = {"id": minted(id), "journals": [journal.body() for journal in journals]}
        return await self._session.create("ledger", "/v1/batches", body, Batch, dry_run=dry_run)

    async def reverse(
        self,
        journal: AnyId,
        *,
        effective_date: date | None = None,
        metadata: Mapping[str, str] | None = None,
        id: AnyId | None = None,
        dry_run: bool = False,
    ) -> Journal:
        """Post the opposite entries, once at most."""
        body = given(id=minted(id), effective_date=effective_date, metadata=metadata)
        where = path("/v1/journals/{}/reversal", journal)
        return await self._session.create("ledger", where, body, Journal, dry_run=dry_run)

    async def get(self, id: AnyId) -> Journal:
        return await self._session.get("ledger", path("/v1/journals/{}", id), Journal)

    def search(
        self,
        *,
        account: str | None = None,
        prefix: str | None = None,
        currency: str | None = None,
        min_amount: Money | None = None,
        max_amount: Money | None = None,
        from_date: date | None = None,
        to_date: date | None = None,
        kind: str | None = None,
        operation_id: AnyId | None = None,
        metadata: Mapping[str, str] | None = None,
        order: Literal["oldest", "newest"] | None = None,
        reverses: AnyId | None = None,
        scan: int | None = None,
        page_size: int | None = None,
    ) -> Listing[Journal]:
        """Those that match every filter given. The dates are effective dates."""
        return self._session.each(
            "ledger",
            "/v1/journals",
            Journal,
            account=account,
            prefix=prefix,
            currency=currency,
            min_amount=written_if_given(min_amount),
            max_amount=written_if_given(max_amount),
            kind=kind,
            operation_id=operation_id,
            metadata=metadata,
            order=order,
            reverses=reverses,
            scan=scan,
            limit=page_size,
            **{"from": from_date, "to": to_date},
        )

    async def _many(
        self, name: str, items: Iterable[NewTransfer | NewJournal], dry_run: bool
    ) -> list[JournalResult]:
        ids, bodies = identified(items)
        query = {"dry_run": dry_run or None}
        request = Request("ledger", "POST", f"/v1/{name}/batch", {name: bodies}, query, ids=ids)
        return (await self._session.call(request, Results[JournalResult])).results


class Journals(Twin):
    transfer = blocking(AsyncJournals.transfer)
    post = blocking(AsyncJournals.post)
    transfer_many = blocking(AsyncJournals.transfer_many)
    post_many = blocking(AsyncJournals.post_many)
    post_atomically = blocking(AsyncJournals.post_atomically)
    reverse = blocking(AsyncJournals.reverse)
    get = blocking(AsyncJournals.get)
    search = iterating(AsyncJournals.search)
