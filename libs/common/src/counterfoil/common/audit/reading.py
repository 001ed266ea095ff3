"""Merges a service's sources, newest first. A cursor holds the place reached in each."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Query
from pydantic import Field, TypeAdapter

from counterfoil.common.audit import store
from counterfoil.common.audit.model import AuditPage, AuditQuery, Deed, Source
from counterfoil.common.audit.store import Seen
from counterfoil.common.database import Pool, snapshot
from counterfoil.common.fields import Moment
from counterfoil.common.http.api import Api
from counterfoil.common.ids import Id


@dataclass
class Place:
    """The sources that go by time share one order, and so one place."""

    time: tuple[Moment, Id] | None = None
    numbers: dict[str, Annotated[int, Field(ge=0, lt=2**63)]] = field(default_factory=dict)

    def begin_at(self, heads: Sequence[Seen]) -> None:
        """So that what is written after the first page does not turn up in a later one."""
        self.numbers = {h.source.table: int(h.key) + 1 for h in heads if h.source.numbered}
        if times := [head.at for head in heads if not head.source.numbered]:
            self.time = max(times), store.LAST_ID

    def move_past(self, seen: Seen) -> None:
        if seen.source.numbered:
            self.numbers[seen.source.table] = int(seen.key)
        else:
            self.time = seen.at, seen.key


_PLACE = TypeAdapter(Place)


def add_audit_route(api: Api, pool: Pool, sources: Sequence[Source]) -> None:
    every = [*sources, store.recorded("repairs")]

    @api.read(f"/v1/{api.service}/audit", "audit:read")
    async def read_audit_trail(query: Annotated[AuditQuery, Query()]) -> AuditPage:
        """Who did what in this service, newest first. Follow `next` even if a page is empty."""
        place = query.after(_PLACE) or Place()
        async with snapshot(pool) as tx:
            # A plan that was made while a table was small must not sort it once it is large.
            await tx.execute("SET LOCAL enable_sort = off; SET LOCAL jit = off")
            runs = [
                await store.by_number(tx, source, query, place.numbers.get(source.table))
                if source.numbered
                else await store.by_time(tx, source, query, place.time)
                for source in every
                if query.wants(source.kind)
            ]
        if query.cursor is None:
            place.begin_at([run[0] for run in runs if run])
        return _merged(runs, place, query)


def _merged(runs: Sequence[Sequence[Seen]], place: Place, query: AuditQuery) -> AuditPage:
    deeds: list[Deed] = []
    for seen in heapq.merge(*runs, key=lambda seen: (seen.at, seen.key), reverse=True):
        if len(deeds) == query.limit:
            return AuditPage(deeds, deeds[-1].cursor, deeds[-1].at)
        place.move_past(seen)
        cursor = query.cursor_at(place)
        if seen.fields:
            actor, action, subject, label, detail = seen.fields
            kind = seen.source.kind
            deeds.append(Deed(seen.at, kind, actor, action, subject, label, detail, cursor))
        # That table may have more, which must come before what is left of the others.
        if seen.ends_scan:
            return AuditPage(deeds, cursor, seen.at)
    return AuditPage(deeds, None, None)
