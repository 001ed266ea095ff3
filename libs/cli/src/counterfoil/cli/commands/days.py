"""Commands for the business day, products and interest."""

import re
from datetime import date, timedelta
from typing import Annotated

import typer

from counterfoil.cli import views
from counterfoil.cli.commands import daily
from counterfoil.cli.commands.daily import Code, Id, Limit
from counterfoil.cli.commands.options import Data, Json
from counterfoil.cli.failure import Failure
from counterfoil.common.vocabulary import Cycle, DayCount, ProductKind

app = typer.Typer()
day = typer.Typer(help="The business day.", no_args_is_help=True)
products = typer.Typer(help="Deposit, loan and reserve products.", no_args_is_help=True)
interest = typer.Typer(help="An account's interest.", no_args_is_help=True)
app.add_typer(day, name="day")
app.add_typer(products, name="products")
app.add_typer(interest, name="interest")

Product = Annotated[str, typer.Argument(help="The product's code, such as saver.")]
Rate = Annotated[str, typer.Argument(help="For a year, with its sign, such as 1.5%.")]

_PERCENT = re.compile(r"([0-9]{1,3}(?:\.[0-9]{1,10})?) ?%")


@day.command("show")
def show_day(data: Data = None, json: Json = False) -> None:
    """Show the business day, and the last that is finished and closed."""
    with daily.connect(data) as client:
        views.show(client.days.get(), views.days.calendar, json)


@day.command()
def advance(
    to: Annotated[date | None, daily.day_option("--to", "The new business day.")] = None,
    days: Annotated[
        int | None, typer.Option(min=1, max=3660, help="By this many. One by default.")
    ] = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Move a sandbox's clock on, and run each day that passes."""
    from counterfoil.client.errors import OutcomeUnknown

    if to and days:
        raise Failure("Pass --to or --days, not both.")
    with daily.connect(data) as client:
        to = to or client.days.get().date + timedelta(days or 1)
        try:
            calendar = client.days.advance(to)
        except (OutcomeUnknown, KeyboardInterrupt) as error:
            # The same --days again would go twice as far.
            daily.stop_undecided(f"{daily.unknown(error)} Run: counterfoil day advance --to {to}")
    views.show(calendar, views.days.calendar, json)


@products.command()
def add(
    product: Product,
    kind: ProductKind,
    rate: Rate,
    cycle: Annotated[Cycle, typer.Option(help="How often interest is posted.")] = "monthly",
    day_count: DayCount = "actual/365",
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Add a product, with its first rate."""
    with daily.writing(data, id) as (client, id):
        made = client.products.create(
            product, kind, _fraction(rate), cycle=cycle, day_count=day_count, id=id
        )
    views.show(made, views.days.product, json)


@products.command("rate")
def set_rate(
    product: Product,
    rate: Rate,
    starts: Annotated[
        date | None, daily.day_option("--from", "Its first day. The business day by default.")
    ] = None,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Change a product's rate, now or from a later day."""
    with daily.writing(data, id) as (client, id):
        changed = client.products.set_rate(product, _fraction(rate), starts=starts, id=id)
    views.show(changed, views.days.product, json)


@products.command("list")
def list_products(limit: Limit = 100, data: Data = None, json: Json = False) -> None:
    """List products, with the business day's rates."""
    with daily.connect(data) as client:
        found = client.products.all(page_size=daily.page_size(limit))
        views.show_list(found, views.days.products, limit, json)


@products.command("show")
def show_product(product: Product, data: Data = None, json: Json = False) -> None:
    """Show a product, with all its rates."""
    with daily.connect(data) as client:
        views.show(client.products.get(product), views.days.product, json)


@interest.command()
def start(code: Code, product: Product, data: Data = None, json: Json = False) -> None:
    """Give a product to an account that has none. Safe to repeat."""
    with daily.repeatable(data, "ledger") as client:
        views.show(client.accounts.start_interest(code, product), views.days.accrual, json)


@interest.command("show")
def show_interest(code: Code, data: Data = None, json: Json = False) -> None:
    """Show what has been posted, and what has accrued since."""
    with daily.connect(data) as client:
        views.show(client.accounts.interest(code), views.days.accrual, json)


def _fraction(rate: str) -> str:
    from decimal import Decimal

    # Without the sign, 0.5 might be meant as a half of one percent or as fifty.
    if not (found := _PERCENT.fullmatch(rate.strip())):
        raise Failure(f"A rate is a percentage with its sign, such as 1.5%, and not {rate!a}.")
    return format(Decimal(found[1]).scaleb(-2).normalize(), "f")
