"""Closes and reopens periods again from their events."""

from datetime import date

from counterfoil.common.database import Connection
from counterfoil.common.errors import Problem
from counterfoil.common.ids import RECOVERED, derive_id
from counterfoil.common.messages.ledger import PeriodChanged
from counterfoil.ledger.days import store as calendar
from counterfoil.ledger.periods import store as periods
from counterfoil.ledger.periods.model import Action


async def is_stored(db: Connection, event: PeriodChanged) -> bool:
    return bool(await db.fetch("SELECT FROM period_change WHERE id = $1", event.id))


async def store(tx: Connection, event: PeriodChanged) -> None:
    now = await calendar.hold_alone(tx)
    last = max(event.was or date.min, event.closed_through or date.min)
    if last >= (await calendar.unfinished(tx) or now.date):
        raise Problem("day_not_finished", f"{last} has not been run again")
    if now.closed_through != event.was:
        # An earlier change has no event. This event shows where that change left the books.
        later = (event.was or date.min) > (now.closed_through or date.min)
        action: Action = "closed" if later else "reopened"
        id, days = derive_id("period before", event.id), (now.closed_through, event.was)
        await periods.insert(tx, id, RECOVERED, action, days, "restore", "its event was lost")
    await periods.insert(
        *(tx, event.id, bytes.fromhex(event.fingerprint), event.action),
        *((event.was, event.closed_through), event.actor, event.reason, event.recorded_at),
    )
