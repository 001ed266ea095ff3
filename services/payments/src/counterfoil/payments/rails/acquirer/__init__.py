"""Charges, payouts and refunds through an acquirer, over the HTTP of docs/acquirer.md."""
