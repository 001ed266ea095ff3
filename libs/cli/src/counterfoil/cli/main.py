"""The `counterfoil` command. Each command imports what it needs, so that `--help` is quick."""

import io
import sys

import typer
from typer.core import TyperGroup
from typer.models import TyperInfo

from counterfoil.cli.commands import (
    accounts,
    backups,
    breaks,
    closing,
    customers,
    days,
    deployment,
    files,
    finance,
    inspecting,
    lending,
    movements,
    moving,
    operations,
    paying,
    payments,
    quotes,
    reconciling,
    reports,
    stack,
    webhooks,
)
from counterfoil.cli.failure import Failure

_MODULES = (
    *(stack, accounts, movements, paying, payments, quotes, files, webhooks, reports),
    *(customers, days, lending, finance, closing, reconciling, breaks),
    *(inspecting, moving, operations, backups, deployment),
)


def _app_for(words: list[str]) -> typer.Typer:
    """Typer builds every command that it is given, so only the group that is named gets its own."""
    app = typer.Typer(
        help="The open money core: a double-entry ledger and the payment services around it.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    named = next((word for word in words if not word.startswith("-")), None)
    for part in (module.app for module in _MODULES):
        if isinstance(part.info.name, str):
            groups = [TyperInfo(part, name=part.info.name)]
        else:
            groups = part.registered_groups
            app.registered_commands += part.registered_commands
        for group in groups:
            assert group.typer_instance
            whole = group.typer_instance
            shown = whole if group.name == named else typer.Typer(help=whole.info.help)
            app.add_typer(shown, name=group.name)
    if words and any(group.name == words[0] for group in app.registered_groups):
        app.registered_commands.clear()
    return app


def _give_help(app: typer.Typer, names: list[str]) -> None:
    """Exits, if these name a command. Parsing its parents' options would load pydantic."""
    command = typer.main.get_command(app)
    for name in names:
        if not isinstance(command, TyperGroup) or name not in command.commands:
            return
        command = command.commands[name]
    command.main(["--help"], prog_name=" ".join(["counterfoil", *names]))


def main() -> None:
    words = sys.argv[1:]
    app = _app_for(words)
    if words[-1:] == ["--help"]:
        _give_help(app, words[:-1])
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the locale cannot spell is shown escaped.
        sys.stdout.reconfigure(errors="backslashreplace")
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
