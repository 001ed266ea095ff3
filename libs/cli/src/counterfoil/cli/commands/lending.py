"""Commands for loans, and for how much is left to lend."""

from typing import Annotated

import typer

from counterfoil.cli import views
from counterfoil.cli.commands import daily
from counterfoil.cli.commands.customers import Who, customer_in
from counterfoil.cli.commands.daily import Amount, Id, Limit, Wait
from counterfoil.cli.commands.options import Data, Json
from counterfoil.cli.failure import Failure
from counterfoil.cli.tables import printable

app = typer.Typer()
loans = typer.Typer(help="Lend to customers.", no_args_is_help=True)
app.add_typer(loans, name="loans")


@app.command()
def headroom(currency: str, data: Data = None, json: Json = False) -> None:
    """Show how much is left to lend in a currency."""
    with daily.connect(data, "readmodel") as client:
        views.show(client.readmodel.headroom(currency), views.days.headroom, json)


@loans.command("open")
def open_loan(
    customer: Who,
    destination: Annotated[str, typer.Argument(help="Their account, which gets the money.")],
    amount: Amount,
    product: Annotated[str, typer.Option(help="A loan product's code.")],
    wait: Wait = 30,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Open a loan and pay it out. To repay it, pay its account."""
    with daily.writing(data, id, service="customers") as (client, id):
        loan = client.loans.open(
            customer_in(client, customer), destination, amount, product=product, id=id, wait=wait
        )
    if json or loan.status == "paid_out":
        views.show(loan, views.days.loan, json)
    if loan.status == "failed":
        raise Failure(printable(f"{loan.code}: the loan failed: {loan.detail}"))
    if loan.status == "pending":
        daily.undecided("The loan is not paid out yet.", id)


@loans.command("list")
def list_loans(customer: Who, limit: Limit = 100, data: Data = None, json: Json = False) -> None:
    """List a customer's loans, oldest first."""
    with daily.connect(data, "customers") as client:
        found = client.loans.of(customer_in(client, customer), page_size=daily.page_size(limit))
        views.show_list(found, views.days.loans, limit, json)


@loans.command()
def show(
    customer: Who,
    loan: Annotated[str, typer.Argument(help="The loan's id, or the name given to its --id.")],
    data: Data = None,
    json: Json = False,
) -> None:
    """Show a loan. What is owed is its account's balance."""
    with daily.connect(data, "customers") as client:
        found = client.loans.get(customer_in(client, customer), daily.id_in(loan))
    views.show(found, views.days.loan, json)
