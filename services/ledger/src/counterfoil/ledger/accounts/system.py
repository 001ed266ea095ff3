"""Keeps open the accounts that a service depends on.

The writer refuses to close one. But books may hold one that was closed before that rule, or before
payments named it for a fee, and money that needs it could then never be booked. So the ledger
reopens it, with a control that is recorded and published like any other.
"""

import logging
from collections.abc import Collection

from counterfoil.common.chart import FLOAT_PREFIX
from counterfoil.common.database import Pool
from counterfoil.common.errors import or_raise
from counterfoil.common.ids import derive_id, fingerprint
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.ledger.accounts import control_store
from counterfoil.ledger.model import Origin
from counterfoil.ledger.writing.model import Control
from counterfoil.ledger.writing.writer import Writer

log = logging.getLogger(__name__)

# No producer's topic can have this name, and PostgreSQL lets no other owner reopen an account.
OWNER = "ledger:system"


async def keep_for_payments(writer: Writer, pool: Pool, codes: Collection[str]) -> None:
    """Payments has asked for these accounts. A fee account's code alone does not show that."""
    if needed := [code for code in codes if code.startswith(("revenue.", FLOAT_PREFIX))]:
        await control_store.add_payments_accounts(pool, needed)
        await reopen(writer, pool)


async def reopen(writer: Writer, pool: Pool) -> None:
    origin, controls = Origin("ledger", new_traceparent(), OWNER), []
    for code, version in (await control_store.closed_system_accounts(pool)).items():
        id, why = derive_id("reopening", code, version), "a service depends on this account"
        head = id, fingerprint("reopening", id), origin, None
        controls.append(Control(*head, code, (), "open", None, why, "reopen"))
    for control, outcome in zip(controls, await writer.post(controls), strict=True):
        if or_raise(outcome).fresh:
            log.warning("reopened a system account", extra={"account": control.account})
