"""Where payments keeps who did what."""

from functools import partial

from counterfoil.common.audit.model import BODY_MADE_BY, Source, in_body
from counterfoil.common.audit.store import recorded

_AMOUNT = f"{in_body('amount')} || ' ' || {in_body('currency')}"
_PAIR = f"{in_body('source_currency')} || ' to ' || {in_body('destination_currency')}"
_IS_RATE = "starts_with(t.name, 'rate ')"

_in_json = partial(Source, actor=in_body("actor"), made_by=BODY_MADE_BY)
_payment = partial(_in_json, table="payment", label="t.reference", detail=_AMOUNT)

SOURCES = [
    _payment("payments", action="'payment_made'", only="t.kind <> 'refund'"),
    _payment("refunds", action="'refund_made'", where="t.kind = 'refund'"),
    _in_json("quotes", "quote", "'quote_made'", detail=_AMOUNT),
    _in_json("quotes", "term", "'rate_set'", label=_PAIR, detail=in_body("rate"), where=_IS_RATE),
    _in_json("settings", "term", "'corridor_set'", label=_PAIR, where=f"NOT {_IS_RATE}"),
    Source(
        "files",
        "file",
        "CASE t.status WHEN 'refused' THEN 'file_refused' ELSE 'file_sent' END",
        detail="'Lines: ' || t.lines",
        actor="t.sender",
        at="t.received_at",
    ),
    Source(
        "settings",
        "webhook_secret",
        "CASE t.id WHEN t.endpoint THEN 'webhook_created' ELSE 'webhook_rotated' END",
        "t.endpoint",
    ),
    recorded("quotes"),
    recorded("reconciliation"),
    recorded("settings"),
]
