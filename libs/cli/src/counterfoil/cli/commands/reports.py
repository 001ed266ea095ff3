"""Commands for the finance team's reports."""

from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from counterfoil.cli import views
from counterfoil.cli.commands import daily
from counterfoil.cli.commands.daily import Currency, From, To
from counterfoil.cli.commands.options import Data, Json
from counterfoil.cli.failure import Failure

if TYPE_CHECKING:
    from counterfoil.client.routes.reports import ReportName

app = typer.Typer(
    name="reports", help="Trial balance, balance sheet and other reports.", no_args_is_help=True
)

On = Annotated[date | None, daily.day_option("--on", "The business day by default.")]
Depth = Annotated[int | None, typer.Option(help="Add up headings by this many first parts.")]
Accrued = Annotated[
    bool, typer.Option("--accrued/--posted-only", help="Include interest that is not yet posted.")
]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")]


@app.command()
def trial_balance(
    on: On = None,
    currency: Currency = None,
    depth: Depth = None,
    accrued: Accrued = True,
    csv: Csv = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Debits and credits by heading."""
    _show("trial-balance", data, json, csv, on=on, currency=currency, depth=depth, accrued=accrued)


@app.command()
def balance_sheet(
    on: On = None,
    currency: Currency = None,
    depth: Depth = None,
    accrued: Accrued = True,
    csv: Csv = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Assets, liabilities and equity."""
    _show("balance-sheet", data, json, csv, on=on, currency=currency, depth=depth, accrued=accrued)


@app.command()
def profit_and_loss(
    first: From = None,
    last: To = None,
    currency: Currency = None,
    depth: Depth = None,
    accrued: Accrued = True,
    csv: Csv = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Revenue and expenses between two days."""
    span = {"from_date": first, "to_date": last, "currency": currency}
    _show("profit-and-loss", data, json, csv, depth=depth, accrued=accrued, **span)


@app.command()
def float_cover(
    on: On = None,
    currency: Currency = None,
    csv: Csv = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Whether the float covers what is owed."""
    _show("float-cover", data, json, csv, on=on, currency=currency)


@app.command()
def fx_exposure(
    on: On = None,
    currency: Currency = None,
    csv: Csv = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """The position and net assets in each currency."""
    _show("fx-exposure", data, json, csv, on=on, currency=currency)


@app.command()
def reserve(
    on: On = None,
    currency: Currency = None,
    csv: Csv = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """The reserve that is required, and what is held."""
    _show("reserve", data, json, csv, on=on, currency=currency)


@app.command()
def interest_margin(
    first: From = None,
    last: To = None,
    currency: Currency = None,
    csv: Csv = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Each day's interest and net interest margin."""
    _show("interest-margin", data, json, csv, from_date=first, to_date=last, currency=currency)


def _show(name: "ReportName", data: Data, json: bool, csv: bool, **asked: Any) -> None:
    if json and csv:
        raise Failure("Pass --json or --csv, not both.")
    with daily.connect(data) as client:
        if csv:
            views.show_file(client.reports.download(name, **asked))
        else:
            report = getattr(client.reports, name.replace("-", "_"))(**asked)
            views.show(report, partial(views.reports.report, name), json)
