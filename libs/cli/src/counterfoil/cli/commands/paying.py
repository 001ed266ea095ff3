"""Commands that begin payments, and what they share with those that act on one."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from counterfoil.cli import views
from counterfoil.cli.commands import daily
from counterfoil.cli.commands.daily import Amount, Id, Meta, Wait
from counterfoil.cli.commands.options import Data, Json
from counterfoil.cli.failure import Failure
from counterfoil.cli.tables import printable

if TYPE_CHECKING:
    from counterfoil.client import Outsider
    from counterfoil.common.messages.payments import Payment

app = typer.Typer()

Source = Annotated[str, typer.Argument(help="The customer's account that pays.")]
Destination = Annotated[str, typer.Argument(help="The customer's account that is paid.")]
At = Annotated[datetime | None, daily.moment_option("--at", "Schedule it for then.")]
Rail = Annotated[str, typer.Option(help="Such as bank or acquirer.")]
Name = Annotated[str | None, typer.Option(help="The other party's name.")]
Bank = Annotated[str | None, typer.Option(help="Their bank's BIC.")]
Remittance = Annotated[str | None, typer.Option(help="Shown on their statement.")]
CustomerName = Annotated[
    str | None, typer.Option(help="The payer's name, if no customer holds the account.")
]
EndToEnd = Annotated[str | None, typer.Option(help="Your reference, passed on unchanged.")]


@app.command()
def pay(
    source: Source,
    destination: Destination,
    amount: Amount,
    at: At = None,
    meta: Meta = None,
    wait: Wait = 30,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Make a payment between customers."""
    _pay(source, destination, amount, at, meta, wait, id, data, json)


@app.command()
def payout(
    source: Source,
    payee: Annotated[str, typer.Argument(help="An IBAN, account number or acquirer's token.")],
    amount: Amount,
    rail: Rail,
    name: Name = None,
    bank: Bank = None,
    remittance: Remittance = None,
    customer_name: CustomerName = None,
    end_to_end_id: EndToEnd = None,
    at: At = None,
    meta: Meta = None,
    wait: Wait = 30,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Pay someone outside the bank."""
    from counterfoil.client import Outsider

    to = Outsider(
        *(rail, payee, name),
        bank=bank,
        remittance=remittance,
        customer_name=customer_name,
        end_to_end_id=end_to_end_id,
    )
    _pay(source, to, amount, at, meta, wait, id, data, json)


@app.command()
def charge(
    payer: Annotated[str, typer.Argument(help="The acquirer's token for the card.")],
    destination: Destination,
    amount: Amount,
    rail: Rail = "acquirer",
    name: Name = None,
    remittance: Remittance = None,
    at: At = None,
    meta: Meta = None,
    wait: Wait = 30,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Fund a customer's account from a card."""
    from counterfoil.client import Outsider

    card = Outsider(rail, payer, name, remittance=remittance)
    _pay(card, destination, amount, at, meta, wait, id, data, json)


def _pay(
    source: "str | Outsider",
    destination: "str | Outsider",
    amount: str,
    at: datetime | None,
    meta: list[str] | None,
    wait: int,
    id: str | None,
    data: Data,
    json: bool,
) -> None:
    metadata = daily.metadata_in(meta)
    with daily.writing(data, id, service="payments") as (client, id):
        payment = client.payments.pay(
            source, destination, amount, execute_at=at, metadata=metadata, id=id, wait=wait
        )
    conclude(payment, id, json)


def conclude(payment: "Payment", id: str, json: bool) -> None:
    """Show a payment that was asked for. Exits 0 only if it is completed or scheduled."""
    done = payment.status == "completed" or views.payments.is_scheduled(payment)
    if json or done:
        views.show(payment, views.payments.payment, json)
    if payment.status == "failed":
        raise Failure(printable(f"{payment.code}: {payment.reference} failed: {payment.detail}"))
    if payment.status == "returned":
        raise Failure(f"returned: {payment.reference} was sent back by the other side.")
    if not done:
        unended(payment, id)


def unended(payment: "Payment", id: str | None) -> None:
    if payment.status == "needs_attention":
        why = f"{payment.reference} needs attention ({payment.code}: {payment.detail})."
        daily.stop_undecided(f"{why} See: counterfoil payments show {payment.reference}")
    daily.undecided(f"{payment.reference} is still {payment.status}.", id)
