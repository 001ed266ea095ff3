"""Commands for quotes, and the corridors and rates that price them."""

import re
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from counterfoil.cli import views
from counterfoil.cli.commands import daily, paying
from counterfoil.cli.commands.daily import Id, Limit, Meta, Wait
from counterfoil.cli.commands.options import Data, Json
from counterfoil.cli.failure import Failure
from counterfoil.cli.tables import printable

if TYPE_CHECKING:
    from counterfoil.client import NewFee

app = typer.Typer()
quotes = typer.Typer(help="Price a payment, then execute it.", no_args_is_help=True)
corridors = typer.Typer(help="Where money may go, and their fees.", no_args_is_help=True)
rates = typer.Typer(help="Exchange rates.", no_args_is_help=True)
app.add_typer(quotes, name="quotes")
app.add_typer(corridors, name="corridors")
app.add_typer(rates, name="rates")

Quote = Annotated[str, typer.Argument(help="The quote's id, or the name given to its --id.")]
From = Annotated[str, typer.Argument(metavar="FROM", help="The currency that is paid.")]
To = Annotated[str, typer.Argument(metavar="TO", help="The currency that is delivered.")]
Rail = Annotated[str | None, typer.Option(help="Within the bank, if left out.")]

_FEE = re.compile(r"([^=]+)=(?:([0-9.]+)|(?:([0-9.]+)\+)?([0-9.]+)%)")


@quotes.command()
def make(
    source: paying.Source,
    destination: Annotated[
        str, typer.Argument(help="A customer's account or, with --rail, the payee's outside.")
    ],
    amount: Annotated[str, typer.Argument(help="What the source pays, fees included.")],
    rail: Rail = None,
    currency: Annotated[str | None, typer.Option(help="What the payee gets.")] = None,
    name: paying.Name = None,
    bank: paying.Bank = None,
    remittance: paying.Remittance = None,
    customer_name: paying.CustomerName = None,
    end_to_end_id: paying.EndToEnd = None,
    wait: Wait = 30,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Price a conversion or payout, and hold its funds."""
    from counterfoil.client import Outsider

    about = {"name": name, "bank": bank, "remittance": remittance}
    about |= {"customer_name": customer_name, "end_to_end_id": end_to_end_id}
    if rail is None and any(about.values()):
        raise Failure("A payee's details go with --rail.")
    to = destination if rail is None else Outsider(rail, destination, **about)
    with daily.writing(data, id, service="payments") as (client, id):
        quote = client.quotes.create(source, to, amount, currency=currency, id=id, wait=wait)
    if json or quote.status not in ("refused", "pending"):
        views.show(quote, views.payments.quote, json)
    if quote.status == "refused":
        raise Failure(printable(f"{quote.code}: {quote.detail}"))
    if quote.status == "pending":
        daily.undecided("Its funds are not held yet.", id)


@quotes.command()
def execute(
    quote: Quote,
    meta: Meta = None,
    wait: Wait = 30,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Make the payment that a quote priced."""
    metadata = daily.metadata_in(meta)
    with daily.writing(data, id, service="payments") as (client, id):
        payment = client.payments.execute(daily.id_in(quote), metadata=metadata, id=id, wait=wait)
    paying.conclude(payment, id, json)


@quotes.command()
def show(quote: Quote, data: Data = None, json: Json = False) -> None:
    """Show a quote."""
    with daily.connect(data, "payments") as client:
        views.show(client.quotes.get(daily.id_in(quote)), views.payments.quote, json)


@quotes.command()
def release(quote: Quote, data: Data = None, json: Json = False) -> None:
    """Free a quote's funds before it expires."""
    with daily.repeatable(data) as client:
        views.show(client.quotes.release(daily.id_in(quote)), views.payments.quote, json)


@corridors.command("set")
def set_corridor(
    source: From,
    destination: To,
    rail: Rail = None,
    fees: Annotated[
        list[str] | None,
        typer.Option("--fee", metavar="ACCOUNT=FEE", help="0.50, 1.5% or 0.50+1.5%. Repeatable."),
    ] = None,
    quote_seconds: Annotated[
        int | None, typer.Option(help="How long its quotes last. 300 by default.")
    ] = None,
    disabled: Annotated[
        bool, typer.Option("--disabled", help="Refuse payments and quotes.")
    ] = False,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Open a corridor, or replace the whole of one."""
    with daily.writing(data, id, service="payments") as (client, id):
        corridor = client.corridors.set(
            source,
            destination,
            rail=rail,
            fees=map(_fee, fees or ()),
            quote_seconds=quote_seconds,
            enabled=not disabled,
            id=id,
        )
    views.show(corridor, views.payments.corridor, json)


@corridors.command("list")
def list_corridors(limit: Limit = 100, data: Data = None, json: Json = False) -> None:
    """List those in force."""
    with daily.connect(data, "payments") as client:
        found = client.corridors.all(page_size=daily.page_size(limit))
        views.show_list(found, views.payments.corridors, limit, json)


@rates.command("set")
def set_rate(
    source: From,
    destination: To,
    rate: Annotated[str, typer.Argument(help="What one of FROM buys, before the spread.")],
    until: Annotated[datetime, daily.moment_option("--until", "When it goes stale.")],
    spread: Annotated[str | None, typer.Option(help="A percentage, such as 0.5.")] = None,
    confirm: Annotated[bool, typer.Option("--confirm", help="A large move is meant.")] = False,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Set the rate in one direction."""
    percent = spread and spread.removesuffix("%")
    with daily.writing(data, id, service="payments") as (client, id):
        made = client.rates.set(
            *(source, destination, rate),
            valid_until=until,
            spread_percent=percent,
            confirm=confirm,
            id=id,
        )
    views.show(made, views.payments.rate, json)


@rates.command("list")
def list_rates(limit: Limit = 100, data: Data = None, json: Json = False) -> None:
    """List the newest for each direction."""
    with daily.connect(data, "payments") as client:
        found = client.rates.all(page_size=daily.page_size(limit))
        views.show_list(found, views.payments.rates, limit, json)


def _fee(text: str) -> "NewFee":
    from counterfoil.client import NewFee

    if not (found := _FEE.fullmatch(text)):
        raise Failure(f"--fee is like revenue.fee.EUR=0.50, =1.5% or =0.50+1.5%, and not {text!a}.")
    return NewFee(found[1], fixed=found[2] or found[3], percent=found[4])
