from collections.abc import Mapping, Sequence
from datetime import date, datetime

from counterfoil.client.answers import Hold
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.items import NewEntry
from counterfoil.client.listing import Listing
from counterfoil.client.session import Session, path
from counterfoil.client.values import AnyId, Money, given, minted, written, written_if_given
from counterfoil.common.messages.ledger import HoldChange, Journal


class AsyncHolds:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def place(
        self,
        account: str,
        amount: Money,
        *,
        expires_at: datetime | None = None,
        kind: str | None = None,
        operation_id: AnyId | None = None,
        metadata: Mapping[str, str] | None = None,
        expected_version: int | None = None,
        id: AnyId | None = None,
        dry_run: bool = False,
    ) -> HoldChange:
        """Reserve funds: `available` falls, and `posted` stays."""
        body = given(
            id=minted(id),
            account=account,
            amount=written(amount),
            expires_at=expires_at,
            kind=kind,
            operation_id=operation_id,
            metadata=metadata,
            expected_version=expected_version,
        )
        return await self._session.create("ledger", "/v1/holds", body, HoldChange, dry_run=dry_run)

    async def capture(
        self,
        hold: AnyId,
        *,
        credit: str | None = None,
        debit: str | None = None,
        entries: Sequence[NewEntry] | None = None,
        amount: Money | None = None,
        kind: str | None = None,
        operation_id: AnyId | None = None,
        effective_date: date | None = None,
        metadata: Mapping[str, str] | None = None,
        id: AnyId | None = None,
        dry_run: bool = False,
    ) -> Journal:
        """Post it, in full unless `amount` is given. What is not captured is released.

        The other side is one of `credit`, `debit` (for a hold on an asset) and `entries`.
        """
        body = given(
            id=minted(id),
            credit=credit,
            debit=debit,
            entries=None if entries is None else [entry.body() for entry in entries],
            amount=written_if_given(amount),
            kind=kind,
            operation_id=operation_id,
            effective_date=effective_date,
            metadata=metadata,
        )
        where = path("/v1/holds/{}/capture", hold)
        return await self._session.create("ledger", where, body, Journal, dry_run=dry_run)

    async def release(
        self, hold: AnyId, *, id: AnyId | None = None, dry_run: bool = False
    ) -> HoldChange:
        where, body = path("/v1/holds/{}/release", hold), {"id": minted(id)}
        return await self._session.create("ledger", where, body, HoldChange, dry_run=dry_run)

    async def get(self, id: AnyId) -> Hold:
        return await self._session.get("ledger", path("/v1/holds/{}", id), Hold)

    def on(self, account: str, *, page_size: int | None = None) -> Listing[Hold]:
        """Those that still hold funds on an account."""
        where = path("/v1/accounts/{}/holds", account)
        return self._session.each("ledger", where, Hold, limit=page_size)


class Holds(Twin):
    place = blocking(AsyncHolds.place)
    capture = blocking(AsyncHolds.capture)
    release = blocking(AsyncHolds.release)
    get = blocking(AsyncHolds.get)
    on = iterating(AsyncHolds.on)
