"""The fixed choices that a service, the client and the command line must agree on.

It imports nothing of ours, so that the command line can list them in its help at no cost.
"""

from typing import Literal

Service = Literal["ledger", "payments", "customers", "readmodel"]
LetterStatus = Literal["parked", "replayed", "discarded"]

# The ledger.
AccountStatus = Literal["open", "frozen_debits", "frozen", "closed"]
ProductKind = Literal["deposit", "loan", "reserve"]
Cycle = Literal["daily", "monthly", "annual"]
DayCount = Literal["actual/365", "actual/360"]
ProposalStatus = Literal["pending", "approved", "posted", "refused", "rejected", "withdrawn"]
# `accrued` is interest that has been earned and is in no journal yet.
Basis = Literal["posted", "accrued"]

# Payments.
PaymentStatus = Literal["pending", "completed", "failed", "returned", "needs_attention"]
PaymentKind = Literal[
    "internal",
    "payout",
    "charge",
    "incoming",
    "refund",
    "return",
    "adjustment",
    "loan_payout",
    "loan_repayment",
]
Resolution = Literal["settled", "rejected", "move", "send_back", "leave"]
QuoteStatus = Literal["pending", "open", "refused", "used", "released", "expired"]
FileStatus = Literal["paying", "done", "refused", "interrupted"]
# How a payment file or a statement came in.
Door = Literal["upload", "sftp"]
EndpointStatus = Literal["enabled", "disabled"]
DeliveryStatus = Literal["pending", "delivered", "failed"]
Side = Literal["ledger", "statement"]
# A match by amount and date alone is `suggested` until a person confirms it.
MatchStatus = Literal["suggested", "matched"]
ItemStatus = Literal["open", "suggested", "matched"]
BreakKind = Literal["missing_here", "missing_there", "amount", "currency", "duplicate"]
BreakStatus = Literal["open", "cleared", "resolved"]

# The read model.
Span = Literal["minutes", "day", "month", "year"]
