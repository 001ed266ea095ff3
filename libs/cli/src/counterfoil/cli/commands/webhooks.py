"""Commands for webhook endpoints and their deliveries."""

from datetime import datetime
from typing import Annotated

import typer

from counterfoil.cli import views
from counterfoil.cli.commands import daily
from counterfoil.cli.commands.daily import Id, Limit
from counterfoil.cli.commands.options import Data, Json, progress
from counterfoil.cli.failure import Failure
from counterfoil.common.vocabulary import DeliveryStatus

app = typer.Typer(name="webhooks", help="Send events to HTTP endpoints.", no_args_is_help=True)

Endpoint = Annotated[str, typer.Argument(help="Its id, or the name given to its --id.")]


@app.command()
def add(
    url: Annotated[str, typer.Argument(help="Where to post.")],
    types: Annotated[
        list[str] | None,
        typer.Option("--type", help="Such as payment_completed. Repeatable. All by default."),
    ] = None,
    description: str | None = None,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Make an endpoint, and print its secret."""
    from counterfoil.common.messages.payments import ALL

    names = {views.webhooks.short(type.name): type.name for type in ALL}
    wanted = [names.get(type, type) for type in types] if types else None
    with daily.writing(data, id, service="payments") as (client, id):
        endpoint = client.webhooks.create(url, types=wanted, description=description, id=id)
    views.show(endpoint, views.webhooks.endpoint, json)
    _about(endpoint.secret)


@app.command("list")
def list_endpoints(limit: Limit = 100, data: Data = None, json: Json = False) -> None:
    """List the endpoints, oldest first."""
    with daily.connect(data, "payments") as client:
        found = client.webhooks.all(page_size=daily.page_size(limit))
        views.show_list(found, views.webhooks.endpoints, limit, json)


@app.command()
def show(
    endpoint: Endpoint,
    delivery: Annotated[str | None, typer.Argument(help="A delivery's id.")] = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Show an endpoint, or one of its deliveries with its attempts and body."""
    endpoint = daily.id_in(endpoint)
    with daily.connect(data, "payments") as client:
        if delivery is None:
            views.show(client.webhooks.get(endpoint), views.webhooks.endpoint, json)
        else:
            views.show(client.webhooks.delivery(endpoint, delivery), views.webhooks.delivery, json)


@app.command()
def disable(endpoint: Endpoint, data: Data = None, json: Json = False) -> None:
    """Stop sending. Events from now on are not kept for it."""
    with daily.repeatable(data) as client:
        views.show(client.webhooks.disable(daily.id_in(endpoint)), views.webhooks.endpoint, json)


@app.command()
def enable(endpoint: Endpoint, data: Data = None, json: Json = False) -> None:
    """Send again what was pending, and events from now on."""
    with daily.repeatable(data) as client:
        views.show(client.webhooks.enable(daily.id_in(endpoint)), views.webhooks.endpoint, json)


@app.command()
def rotate(
    endpoint: Endpoint,
    overlap: Annotated[
        int | None, typer.Option(help="Seconds that the old secret signs too. A day by default.")
    ] = None,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Make a new secret, and print it."""
    with daily.writing(data, id, service="payments") as (client, id):
        rotated = client.webhooks.rotate(daily.id_in(endpoint), overlap_seconds=overlap, id=id)
    views.show(rotated, views.webhooks.endpoint, json)
    _about(rotated.secret)


@app.command()
def deliveries(
    endpoint: Endpoint,
    status: DeliveryStatus | None = None,
    payment: Annotated[str | None, typer.Option(help="Only this payment's events.")] = None,
    limit: Limit = 100,
    data: Data = None,
    json: Json = False,
) -> None:
    """List an endpoint's deliveries, newest first."""
    with daily.connect(data, "payments") as client:
        found = client.webhooks.deliveries(
            daily.id_in(endpoint),
            status=status,
            subject=None if payment is None else daily.payment_in(client, payment),
            page_size=daily.page_size(limit),
        )
        views.show_list(found, views.webhooks.deliveries, limit, json)


@app.command()
def replay(
    endpoint: Endpoint,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[DELIVERY]...")] = None,
    every: Annotated[
        bool, typer.Option("--all", help="All that were not delivered, or all of a --status.")
    ] = False,
    status: DeliveryStatus | None = None,
    since: Annotated[datetime | None, daily.moment_option("--since", "Events from then.")] = None,
    until: Annotated[datetime | None, daily.moment_option("--until", "Events before then.")] = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Send deliveries again."""
    if bool(ids) == every:
        raise Failure("Name some deliveries, or pass --all.")
    with daily.repeatable(data) as client:
        done = client.webhooks.replay(
            daily.id_in(endpoint), ids or None, status=status, since=since, until=until
        )
    views.show(done, views.webhooks.resumed, json)


def _about(secret: str | None) -> None:
    if secret:
        progress("Keep the secret now: it is not shown again.")
    else:
        progress("Its secret was shown before. For a new one, run: counterfoil webhooks rotate")
