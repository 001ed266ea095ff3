"""A simulated bank that speaks ISO 20022 on the bank rail's two topics."""

from counterfoil.cli.sandbox.bank.bank import Bank
from counterfoil.cli.sandbox.bank.messages import BIC

__all__ = ["BIC", "Bank"]
