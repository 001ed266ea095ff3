"""The typed client for Counterfoil's services.

Exceptions are in `counterfoil.client.errors`, the types of answers in `counterfoil.client.answers`
and `counterfoil.common.messages`, and subscriptions in `counterfoil.client.events`.
"""

from counterfoil.client import errors
from counterfoil.client.clients import AsyncClient, Client
from counterfoil.client.credentials import ClientCredentials
from counterfoil.client.items import (
    NewAccount,
    NewEntry,
    NewFee,
    NewJournal,
    NewPayment,
    NewTransfer,
    Outsider,
    QuotedPayment,
    credit,
    debit,
)
from counterfoil.client.retries import Retries
from counterfoil.client.values import id_for, new_id

__all__ = [
    "AsyncClient",
    "Client",
    "ClientCredentials",
    "NewAccount",
    "NewEntry",
    "NewFee",
    "NewJournal",
    "NewPayment",
    "NewTransfer",
    "Outsider",
    "QuotedPayment",
    "Retries",
    "credit",
    "debit",
    "errors",
    "id_for",
    "new_id",
]
