"""What each action is called, and the page of the record that it was done to."""

from dataclasses import dataclass
from urllib.parse import quote

from counterfoil.client.answers.audit import Deed
from counterfoil.common.audit.model import Kind
from counterfoil.readmodel.console.templates import grouped, words

KINDS: dict[Kind, str] = {
    "controls": "Freezes, floors and closures",
    "approvals": "Approvals and period closes",
    "customers": "Customers and loans",
    "refunds": "Refunds",
    "files": "Payment files",
    "repairs": "Cancellations and repairs",
    "reconciliation": "Reconciliation",
    "settings": "Settings",
    "payments": "Payments",
    "journals": "Journals and transfers",
    "holds": "Holds",
    "quotes": "Quotes and exchange rates",
    "accounts": "Ledger accounts opened",
    "refusals": "Refused requests",
}

_BY_PAGE: dict[str | None, dict[str, str]] = {
    "/accounts/{}": {
        "account_opened": "Opened an account",
        "account_frozen": "Froze an account",
        "account_frozen_debits": "Froze an account's debits",
        "account_unfrozen": "Unfroze an account",
        "account_closed": "Closed an account",
        "account_reopened": "Reopened an account that a service depends on",
        "account_confirmed": "Set an account as it already was",
        "floor_set": "Changed an account's floor",
        "hold_placed": "Placed a hold",
        "hold_released": "Released a hold",
        "interest_started": "Started interest on an account",
    },
    "/journals/{}": {
        "journal_posted": "Posted a journal",
        "journal_reversed": "Reversed a journal",
        "hold_captured": "Captured a hold",
    },
    "/approvals/{}": {
        "proposal_made": "Proposed a journal",
        "proposal_approved": "Approved a journal",
        "proposal_rejected": "Rejected a journal",
        "proposal_withdrawn": "Withdrew a proposed journal",
    },
    "/payments/{}": {
        "payment_made": "Made a payment",
        "refund_made": "Refunded a payment",
        "payment_cancelled": "Asked to cancel a payment",
        "payment_replayed": "Replayed a parked payment",
        "payment_resolved": "Resolved a parked payment",
    },
    "/files/{}": {
        "file_sent": "Sent a payment file",
        "file_refused": "Sent a file that was refused",
    },
    "/customers/{}": {
        "customer_created": "Added a customer",
        "customer_amended": "Changed a customer's details",
        "customer_erased": "Erased a customer's personal data",
        "account_requested": "Opened a customer's account",
        "loan_approved": "Approved a loan",
    },
    "/reconciliation/breaks/{}": {
        "break_assigned": "Assigned a break",
        "break_unassigned": "Left a break unassigned",
        "break_resolved": "Resolved a break",
    },
    "/reconciliation": {
        "items_matched": "Matched items by hand",
        "matches_confirmed": "Confirmed suggested matches",
        "match_undone": "Undid a match",
        "reconciliation_set_up": "Saved reconciliation settings",
        "statement_loaded": "Loaded a bank statement",
        "statement_withdrawn": "Withdrew a bank statement",
    },
    "/dead-letters": {
        "dead_letter_replayed": "Replayed a dead letter",
        "dead_letter_discarded": "Discarded a dead letter",
    },
    None: {
        "period_closed": "Closed the books through",
        "period_reopened": "Reopened the books from",
        "request_refused": "Was refused",
        "id_voided": "Voided an id",
        "interest_rate_set": "Set a product's interest rate",
        "asset_registered": "Registered an asset",
        "day_advanced": "Moved the business day to",
        "quote_made": "Took a quote",
        "quote_released": "Released a quote",
        "rate_set": "Set an exchange rate",
        "corridor_set": "Set a corridor's fees",
        "webhook_created": "Added a webhook",
        "webhook_rotated": "Changed a webhook's secret",
        "webhook_enabled": "Enabled a webhook",
        "webhook_disabled": "Disabled a webhook",
        "deliveries_replayed": "Sent a webhook's events again",
        "rails_released": "Released the rails after a restore",
        "history_replayed": "Published history again",
        "rebuild_begun": "Began rebuilding the read model",
    },
}
_WITH_AMOUNT = {"payment_made", "refund_made", "quote_made", "loan_approved"}
ACTIONS = {name: (said, page) for page, names in _BY_PAGE.items() for name, said in names.items()}


@dataclass
class Line:
    deed: Deed
    said: str
    link: str | None
    detail: str


def line(deed: Deed) -> Line:
    said, page = ACTIONS.get(deed.action, (words(deed.action), None))
    detail = deed.detail or ""
    if deed.action in _WITH_AMOUNT:
        amount, _, currency = detail.partition(" ")
        detail = f"{grouped(amount)} {currency}"
    return Line(deed, said, page and page.format(quote(deed.subject, safe="")), detail)
