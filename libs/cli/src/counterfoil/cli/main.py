"""The `counterfoil` command. Each command imports what it needs, so that `--help` is quick."""

import sys

import typer

from counterfoil.cli.commands import (
    accounts,
    deployment,
    files,
    inspecting,
    movements,
    moving,
    operations,
    paying,
    payments,
    quotes,
    reports,
    stack,
    webhooks,
)
from counterfoil.cli.failure import Failure

app = typer.Typer(
    help="The open money core: a double-entry ledger and the payment services around it.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for commands in (
    *(stack, accounts, movements, paying, payments, quotes, files, webhooks),
    *(reports, inspecting, moving, operations, deployment),
):
    app.add_typer(commands.app)


def main() -> None:
    try:
        app(prog_name="counterfoil")
    except Exception as error:
        line = _one_line(error)
        if line is None:
            raise
        sys.exit(line)


def _one_line(error: Exception) -> str | None:
    """What to tell the user, or None for a fault of ours, which deserves its traceback."""
    from asyncpg import PostgresError
    from pydantic import ValidationError
    from pydantic_settings import SettingsError

    from counterfoil.cli.tables import printable
    from counterfoil.client.errors import CounterfoilError
    from counterfoil.common.errors import Problem

    match error:
        case Failure() | Problem() | OSError() | SettingsError():
            return str(error) or repr(error)
        case CounterfoilError():
            return printable(str(error))
        case PostgresError():
            return f"PostgreSQL said: {error}"
        case ValidationError(title=title) if title.endswith("Settings"):
            first = error.errors()[0]
            return f"COUNTERFOIL_{str(first['loc'][0]).upper()}: {first['msg']}"
    return None
