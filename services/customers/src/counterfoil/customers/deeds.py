"""Where the customers service keeps who did what. A customer is named only by their reference."""

from counterfoil.common.audit.model import Source

_WHOSE = "t.customer", "(SELECT reference FROM customer WHERE id = t.customer)"
_CHANGE = """CASE
    WHEN t.erased THEN 'customer_erased'
    WHEN t.version = 1 THEN 'customer_created'
    ELSE 'customer_amended' END
"""

SOURCES = [
    Source("customers", "customer_change", _CHANGE, *_WHOSE, at="t.made_at", id="t.customer"),
    Source("customers", "account", "'account_requested'", *_WHOSE, "t.code"),
    Source("customers", "loan", "'loan_approved'", *_WHOSE, "t.amount || ' ' || t.currency"),
]
