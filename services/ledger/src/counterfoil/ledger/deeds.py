"""Where the ledger keeps who did what."""

from functools import partial

from counterfoil.common.audit.model import Source
from counterfoil.common.audit.store import recorded

_ACCOUNT = "(SELECT code FROM account WHERE id = t.account)"
# Where a control's action does not say what it did, that is how the state that it left differs from
# the one before.
_CONTROL = """(
    SELECT CASE
        WHEN t.scope = 'all' THEN 'account_frozen'
        WHEN t.scope = 'debits' THEN 'account_frozen_debits'
        WHEN t.lifts IS NOT NULL THEN 'account_unfrozen'
        WHEN t.action = 'reopen' THEN 'account_reopened'
        WHEN t.status = coalesce(was.status, 'open') THEN CASE
            WHEN t.floor IS DISTINCT FROM
                CASE WHEN was.status IS NULL THEN a.floor ELSE was.floor END
            THEN 'floor_set' ELSE 'account_confirmed' END
        WHEN t.status = 'open' THEN 'account_unfrozen'
        ELSE 'account_' || t.status END
    FROM account a LEFT JOIN LATERAL (
        SELECT status, floor FROM account_change
        WHERE account = a.id AND version < t.version ORDER BY version DESC LIMIT 1
    ) was ON true
    WHERE a.id = t.account
)"""
_JOURNAL = """CASE
    WHEN t.reverses IS NOT NULL THEN 'journal_reversed'
    WHEN t.captures IS NOT NULL THEN 'hold_captured'
    ELSE 'journal_posted' END
"""
_DECISION = """
    'proposal_' || CASE WHEN t.status IN ('rejected', 'withdrawn') THEN t.status ELSE 'approved' END
"""

_record = partial(Source, at="t.recorded_at")

SOURCES = [
    _record("journals", "journal", _JOURNAL, detail="t.kind", numbered=True),
    _record(
        "holds",
        "account_change",
        "CASE t.cause WHEN 'held' THEN 'hold_placed' ELSE 'hold_released' END",
        _ACCOUNT,
        detail="t.kind",
        only="t.cause IN ('held', 'released')",
        numbered=True,
    ),
    _record(
        "refusals",
        "refusal",
        "CASE WHEN t.fingerprint IS NULL THEN 'id_voided' ELSE 'request_refused' END",
        detail="t.detail",
        numbered=True,
    ),
    Source("accounts", "account", "'account_opened'", "t.code", at="t.opened_at", numbered=True),
    _record(
        "controls",
        "account_change",
        _CONTROL,
        _ACCOUNT,
        detail="t.reason",
        where="t.cause = 'control'",
    ),
    Source(
        "approvals",
        "proposal",
        "'proposal_made'",
        detail="t.reason",
        actor="t.proposed_by",
        at="t.proposed_at",
    ),
    Source(
        "approvals", "proposal", _DECISION, detail="t.note", actor="t.decided_by", at="t.decided_at"
    ),
    _record(
        "approvals",
        "period_change",
        "'period_' || t.action",
        label="CASE t.action WHEN 'closed' THEN t.closed_through ELSE t.closed_through + 1 END",
        detail="t.reason",
    ),
    Source(
        "settings",
        "product_rate",
        "'interest_rate_set'",
        "t.product",
        detail="trim_scale(t.annual_rate::numeric * 100) || '% a year from ' || t.starts",
        at="t.set_at",
    ),
    Source(
        "settings",
        "asset",
        "'asset_registered'",
        "t.code",
        at="t.registered_at",
        id="md5(t.code)::uuid",
        where="t.actor IS NOT NULL",
    ),
    Source("settings", "clock_move", "'day_advanced'", label="t.day", at="t.moved_at"),
    recorded("settings"),
]
