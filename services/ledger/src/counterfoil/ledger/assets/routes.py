from dataclasses import dataclass
from typing import Annotated

from fastapi import Query
from pydantic import TypeAdapter
from starlette.responses import Response

from counterfoil.common.database import Pool, transaction
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, created
from counterfoil.common.http.paging import Page, PageQuery
from counterfoil.common.messages.commands import RegisterAsset
from counterfoil.common.money import Currency
from counterfoil.ledger.assets import store
from counterfoil.ledger.model import Origin

_CODE: TypeAdapter[str] = TypeAdapter(Currency)


@dataclass
class Asset:
    code: Currency
    decimals: int


def add_routes(api: Api, pool: Pool) -> None:
    @api.write("/v1/assets", Asset)
    async def register_asset(call: Call, body: RegisterAsset) -> Response:
        """Add an asset that ISO 4217 lacks. Its decimals can never change."""
        async with transaction(pool) as tx:
            asset, fresh = await store.register(tx, body, Origin(call.actor, call.traceparent))
        return created(Asset(asset.code, asset.decimals), fresh)

    @api.read("/v1/assets")
    async def list_assets(query: Annotated[PageQuery, Query()]) -> Page[Asset]:
        assets = await store.page(pool, query.after(_CODE) or "", query.fetch)
        return query.page([Asset(a.code, a.decimals) for a in assets], lambda asset: asset.code)
