"""How many decimals each asset has.

The ledger's table is the authority. A service that reads amounts keeps a copy, which starts as
ISO 4217 and follows the ledger's events. An asset's decimals never change, so they are cached.
"""

from collections.abc import Collection, Iterable, Mapping

from iso4217 import Currency

from counterfoil.common.database import Pool, columns
from counterfoil.common.messages.ledger import AssetRegistered


class Assets:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._decimals: dict[str, int] = {}

    async def add(self, decimals: Mapping[str, int]) -> None:
        await self._pool.execute(
            """
            INSERT INTO asset (code, decimals) SELECT * FROM unnest($1::text[], $2::smallint[])
            ON CONFLICT DO NOTHING
            """,
            *columns(sorted(decimals.items())),
        )

    async def follow(self, events: Iterable[object]) -> None:
        if added := {e.code: e.decimals for e in events if isinstance(e, AssetRegistered)}:
            await self.add(added)

    async def decimals(self, codes: Collection[str]) -> Mapping[str, int]:
        """A mapping that holds, among others, each of these assets that exists."""
        if missing := [code for code in codes if code not in self._decimals]:
            rows = await self._pool.fetch(
                "SELECT code, decimals FROM asset WHERE code = ANY($1)", missing
            )
            self._decimals.update((row["code"], row["decimals"]) for row in rows)
        return self._decimals


async def open_assets(pool: Pool) -> Assets:
    assets = Assets(pool)
    # Gold, the SDR and the like have no minor unit in ISO 4217; users register those themselves.
    await assets.add({iso.code: iso.exponent for iso in Currency if iso.exponent is not None})
    return assets
