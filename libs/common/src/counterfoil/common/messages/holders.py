"""How payments asks the customers service who holds the accounts that are about to pay out.

A reply holds names. So it is not an event: it has a topic of its own, which soon expires and which
only payments reads.
"""

from dataclasses import dataclass

from counterfoil.common.chart import AccountCode
from counterfoil.common.ids import Id
from counterfoil.common.messages.envelope import MessageType


@dataclass(slots=True)
class HolderQuery:
    """`payments` gives, by a payment's id, the account that it pays from."""

    payments: dict[Id, AccountCode]


@dataclass(slots=True, repr=False)
class HolderReply:
    """`names` gives, by a payment's id, its account's holder, or null if there is none.

    A payment is left out while the answer is not certain, and its sender asks again.
    """

    names: dict[Id, str | None]


QUERY = MessageType("payments.holder_query.v1", HolderQuery, "Who holds these accounts?")
REPLY = MessageType("customers.holder_reply.v1", HolderReply, "The names of their holders.")
