"""Sets exchange rates, and gives them out for quotes. Both need all the rates in force."""

from datetime import UTC, datetime

from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.payments.quotes import rate_rules, store
from counterfoil.payments.quotes.model import Rate
from counterfoil.payments.quotes.rate_rules import Rates


class RateBook:
    def __init__(self, pool: Pool, most_move_percent: str) -> None:
        self._pool = pool
        self._most_move_percent = most_move_percent
        # The version of the rates that was last found to make no gain. Expiry only takes rates
        # away, so that finding stands until another rate is set.
        self._sound_version: str | None = None

    async def set(self, rate: Rate, meaning: bytes, *, confirmed: bool) -> tuple[Rate, bool]:
        """The rate that has this id, and whether it is this one. A refusal leaves the id free."""
        async with transaction(self._pool) as tx:
            await store.lock_rates(tx)
            newest = await _newest(tx)
            stored, fresh = await store.add_term(tx, rate, meaning)
            if fresh:
                rate_rules.check_round_trips(rate, newest, datetime.now(UTC))
                if not confirmed:
                    rate_rules.check_move(rate, newest, self._most_move_percent)
        return stored, fresh

    async def to_quote(self, source: str, destination: str) -> Rate | None:
        """The newest rate, unless it is on a gaining round trip.

        `set` lets no such rate in, but an earlier release did, and a recovery may bring one back.
        """
        if source == destination:
            return None
        rate, version = await store.rate_and_version(self._pool, source, destination)
        if rate is None or version == self._sound_version:
            return rate
        newest = await _newest(self._pool)
        gaining = rate_rules.gaining(newest.values(), datetime.now(UTC))
        if not gaining:
            self._sound_version = version
        rate = newest[source, destination]
        if cycle := gaining.get(rate.id):
            raise rate_rules.unquotable(cycle)
        return rate


async def _newest(db: Pool | Connection) -> Rates:
    named = await store.terms(db, Rate, None, None)
    return {(rate.source_currency, rate.destination_currency): rate for _, rate in named}
