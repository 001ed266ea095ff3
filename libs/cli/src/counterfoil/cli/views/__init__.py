"""How the daily commands show each kind of answer: as a table, or as JSON.

`--help` loads these modules, so they import the answers' types for annotations only.
"""

from counterfoil.cli.views import (
    customers,
    days,
    files,
    ledger,
    payments,
    reconciliation,
    reports,
    webhooks,
)
from counterfoil.cli.views.output import print_json, show, show_file, show_list

__all__ = [
    "customers",
    "days",
    "files",
    "ledger",
    "payments",
    "print_json",
    "reconciliation",
    "reports",
    "show",
    "show_file",
    "show_list",
    "webhooks",
]
