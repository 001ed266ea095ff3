"""Payments: what became of them, and making, refunding and cancelling them."""
