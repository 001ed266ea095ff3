"""Commands for customers and their accounts."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from counterfoil.cli import views
from counterfoil.cli.commands import daily
from counterfoil.cli.commands.daily import As, Id, Limit, Wait
from counterfoil.cli.commands.options import Data, Json
from counterfoil.cli.failure import Failure
from counterfoil.cli.tables import printable

if TYPE_CHECKING:
    from counterfoil.client import Client

app = typer.Typer(name="customers", help="Add, find and erase customers.", no_args_is_help=True)

Who = Annotated[str, typer.Argument(help="Their reference, their id, or the name given to --id.")]
_REFERENCE = re.compile(r"cust-([A-Z]{1,8}-)?[0-9]{6,20}")


@app.command()
def add(
    name: str,
    email: str | None = None,
    id: Id = None,
    person: As = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Add a customer."""
    with daily.writing(data, id, service="customers", person=person) as (client, id):
        views.show(
            client.customers.create(name, email=email, id=id), views.customers.customer, json
        )


@app.command()
def show(customer: Who, data: Data = None, json: Json = False) -> None:
    """Show a customer and their accounts."""
    with daily.connect(data, "customers") as client:
        found = client.customers.get(customer_in(client, customer))
        accounts = list(client.customers.accounts(found.id))
    if json:
        views.print_json({"customer": found, "accounts": accounts})
        return
    views.customers.customer(found)
    if accounts:
        print()
        views.customers.accounts(accounts)


@app.command("list")
def list_customers(
    name: Annotated[str | None, typer.Option(help="Any part of their name.")] = None,
    limit: Limit = 100,
    data: Data = None,
    json: Json = False,
) -> None:
    """List customers, oldest first."""
    with daily.connect(data, "customers") as client:
        found = client.customers.search(name=name, page_size=daily.page_size(limit))
        views.show_list(found, views.customers.customers, limit, json)


@app.command("open")
def open_account(
    customer: Who,
    currency: str,
    product: Annotated[str | None, typer.Option(help="A deposit product's code.")] = None,
    wait: Wait = 30,
    id: Id = None,
    person: As = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Open an account for a customer."""
    with daily.writing(data, id, service="customers", person=person) as (client, id):
        holder = customer_in(client, customer)
        account = client.customers.open_account(holder, currency, product=product, id=id, wait=wait)
    if json or account.status == "open":
        views.show(account, views.customers.account, json)
    if account.status == "failed":
        raise Failure(printable(f"The account was not opened: {account.detail}"))
    if account.status == "pending":
        daily.undecided("The account is not open yet.", id)


@app.command()
def erase(
    customer: Who,
    close_accounts: Annotated[
        bool, typer.Option("--close-accounts", help="Close their accounts, if all are empty.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm. It cannot be undone.")] = False,
    person: As = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Erase a customer's name and email for good. The books stay as they are."""
    with daily.repeatable(data, "customers", person) as client:
        found = client.customers.get(customer_in(client, customer))
        if not yes:
            whom = printable(f"{found.name} ({found.reference})")
            raise Failure(f"This would erase {whom} for good. To go ahead, pass --yes.")
        views.show(
            client.customers.erase(found.id, close_accounts=close_accounts),
            views.customers.customer,
            json,
        )


def customer_in(client: "Client", text: str) -> str:
    """The id of the customer who has this reference, id or name."""
    if _REFERENCE.fullmatch(text.strip()):
        for customer in client.customers.search(reference=text.strip()):
            return customer.id
    return daily.id_in(text)
