"""What callers ask for."""

from typing import Annotated

from pydantic import Field, StringConstraints

from counterfoil.common.chart import AccountCode
from counterfoil.common.fields import Label, Metadata, Moment, MustBe, Sentence, Strict
from counterfoil.common.ids import Id
from counterfoil.common.money import Amount
from counterfoil.common.vocabulary import Resolution
from counterfoil.payments.rails.model import Parties, Party

# Control characters, and the two others that XML cannot hold.
_UNFIT = r"\x00-\x1f\x7f-\x9f\ufffe\uffff"

Line = Annotated[
    str,
    StringConstraints(max_length=140, pattern=rf"^[^{_UNFIT}]*[^\s{_UNFIT}][^{_UNFIT}]*$"),
    MustBe("one line of 1 to 140 characters"),
]


class Outsider(Strict):
    """Someone beyond a rail. None of this goes into events or journals."""

    rail: Label
    account: Line = Field(description="An IBAN or account number, or the acquirer's token.")
    name: Line | None = None
    bank: Line | None = Field(default=None, description="A BIC.")
    remittance: Line | None = Field(default=None, description="Shown on their statement.")
    customer_name: Line | None = Field(
        default=None, description="The payer's name, used only for an account with no holder."
    )
    end_to_end_id: Line | None = None

    def parties(self, *, pays: bool) -> Parties:
        theirs, ours = Party(self.name, self.account, self.bank), Party(self.customer_name)
        references = {"end_to_end_id": self.end_to_end_id} if self.end_to_end_id else {}
        payer, payee = (theirs, ours) if pays else (ours, theirs)
        return Parties(payer, payee, self.remittance, references)


class PaymentRequest(Strict):
    """Give `quote`, or `amount` with `source` or `payer` and with `destination` or `payee`."""

    id: Id | None = None
    source: AccountCode | None = Field(
        default=None, description="The customer's account that pays."
    )
    destination: AccountCode | None = Field(
        default=None, description="A customer's account or a loan's, in the same currency."
    )
    amount: Amount | None = None
    payee: Outsider | None = Field(default=None, description="For a payout.")
    payer: Outsider | None = Field(default=None, description="For a charge.")
    quote: Id | None = None
    execute_at: Moment | None = Field(default=None, description="At once, if left out or past.")
    metadata: Metadata | None = Field(
        default=None, description="Copied to journals and to events, so no personal data."
    )


class RefundRequest(Strict):
    id: Id | None = None
    amount: Amount | None = Field(
        default=None, description="In the delivered currency. By default, all that is left."
    )
    customer_name: Line | None = Field(
        default=None,
        description="The payer's name, used only for an account with no holder. By default, the "
        "name that the payment was addressed to.",
    )
    metadata: Metadata | None = None


class CancelRequest(Strict):
    reason: Sentence | None = None


class PaymentReplayRequest(Strict):
    """With neither `ids` nor a filter, every payment that needs attention."""

    ids: Annotated[list[Id], Field(max_length=10_000)] | None = None
    rail: Label | None = None
    code: Label | None = None
    reason: Sentence | None = None


class ResolveRequest(Strict):
    """`settled` and `rejected` say what a rail did. The rest place money that is in suspense."""

    id: Id | None = None
    outcome: Resolution
    reason: Annotated[Sentence, Field(min_length=1)]
    account: AccountCode | None = Field(default=None, description="Where `move` puts it.")
