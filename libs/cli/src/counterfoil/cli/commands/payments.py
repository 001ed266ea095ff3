"""Commands that find payments and act on them."""

from typing import Annotated

import typer

from counterfoil.cli import views
from counterfoil.cli.commands import daily, paying
from counterfoil.cli.commands.daily import Id, Limit, Meta, Wait
from counterfoil.cli.commands.options import Data, Json, progress
from counterfoil.cli.failure import Failure
from counterfoil.common.vocabulary import PaymentKind, PaymentStatus, Resolution

app = typer.Typer(
    name="payments", help="Inspect, refund, cancel, replay or resolve them.", no_args_is_help=True
)

Payment = Annotated[str, typer.Argument(help="Its reference, its id, or the name given to --id.")]
Rail = Annotated[str | None, typer.Option(help="Only those on this rail.")]
Code = Annotated[str | None, typer.Option(help="Only those with this code.")]
Reason = Annotated[str | None, typer.Option(help="Kept in the payment's trail.")]


@app.command("list")
def list_payments(
    status: PaymentStatus | None = None,
    code: Code = None,
    kind: PaymentKind | None = None,
    rail: Rail = None,
    parent: Annotated[str | None, typer.Option(help="Only this one's refunds and returns.")] = None,
    limit: Limit = 100,
    data: Data = None,
    json: Json = False,
) -> None:
    """List payments, newest first."""
    with daily.connect(data, "payments") as client:
        found = client.payments.search(
            status=status,
            code=code,
            kind=kind,
            rail=rail,
            parent=None if parent is None else daily.payment_in(client, parent),
            page_size=daily.page_size(limit),
        )
        views.show_list(found, views.payments.payments, limit, json)


@app.command()
def show(
    payment: Payment,
    messages: Annotated[
        bool, typer.Option("--messages", help="With the rail's messages, which carry names.")
    ] = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Show one with its price, steps, refunds, returns and trail."""
    from msgspec import structs, to_builtins

    from counterfoil.client.errors import Forbidden

    with daily.connect(data, "payments") as client:
        it = client.payments.get(daily.payment_in(client, payment))
        children = list(client.payments.search(parent=it.id, page_size=1000))[::-1]
        try:
            lines = client.payments.trail(it.id, page_size=1000)
            trail = [line if messages else structs.replace(line, body=None) for line in lines]
        except Forbidden:
            progress("The trail is left out: it needs the scope operate or admin.")
            trail = None
    if json:
        views.print_json(to_builtins(it) | {"children": children, "trail": trail})
    else:
        views.payments.whole_payment(it, children)
        views.payments.trail(trail or [])


@app.command()
def refund(
    payment: Payment,
    amount: Annotated[
        str | None, typer.Argument(help="In the delivered currency. All that is left, if left out.")
    ] = None,
    customer_name: paying.CustomerName = None,
    meta: Meta = None,
    wait: Wait = 30,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Send a payment back, in full or in part."""
    metadata = daily.metadata_in(meta)
    with daily.writing(data, id, service="payments") as (client, id):
        parent = daily.payment_in(client, payment)
        made = client.payments.refund(
            parent, amount, customer_name=customer_name, metadata=metadata, id=id, wait=wait
        )
    paying.conclude(made, id, json)


@app.command()
def cancel(
    payment: Payment, reason: Reason = None, wait: Wait = 30, data: Data = None, json: Json = False
) -> None:
    """Stop a payment that has not left, and unwind it."""
    with daily.repeatable(data) as client:
        it = client.payments.cancel(daily.payment_in(client, payment), reason=reason, wait=wait)
    if json or it.ended_at:
        views.show(it, views.payments.payment, json)
    if not it.ended_at:
        paying.unended(it, None)


@app.command()
def replay(
    payments: Annotated[list[str] | None, typer.Argument(metavar="[PAYMENT]...")] = None,
    every: Annotated[bool, typer.Option("--all", help="All that need attention.")] = False,
    rail: Rail = None,
    code: Code = None,
    reason: Reason = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Try again those that need attention. Nothing is paid twice by it."""
    if bool(payments) == every:
        raise Failure("Name some payments, or pass --all.")
    with daily.repeatable(data) as client:
        # A mistyped one is refused here, where the service would pass over it.
        ids = {client.payments.get(daily.payment_in(client, p)).id: p for p in payments or ()}
        done = client.payments.replay(None if every else ids, rail=rail, code=code, reason=reason)
    views.show(done, views.payments.resumed, json)
    if left := max(len(ids) - done.replayed, 0):
        raise Failure(f"Not replayed: {left:,}. They need no attention, or need resolving instead.")


@app.command()
def resolve(
    payment: Payment,
    outcome: Resolution,
    reason: Annotated[str, typer.Option(help="How you know. Kept in the payment's trail.")],
    account: Annotated[str | None, typer.Option(help="Where `move` puts the money.")] = None,
    wait: Wait = 30,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Decide one that needs attention.

    `settled` and `rejected` say what the rail did. `move`, `send_back` and `leave` place money
    that is in suspense.
    """
    with daily.writing(data, id, service="payments") as (client, id):
        which = daily.payment_in(client, payment)
        it = client.payments.resolve(
            which, outcome, reason=reason, account=account, id=id, wait=wait
        )
    if json or it.ended_at:
        views.show(it, views.payments.payment, json)
    if not it.ended_at:
        paying.unended(it, id)
