"""The `counterfoil` command. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc
import io
import sys

import typer
from typer.core import TyperGroup
from typer.models import CommandInfo, TyperInfo

from counterfoil.cli.commands import (
    accounts,
    backups,
    breaks,
    closing,
    customers,
    days,
    dead_letters,
    deployment,
    files,
    inspecting,
    lending,
    movements,
    moving,
    operations,
    paying,
    payments,
    quotes,
    reading,
    reconciling,
    reports,
    stack,
    webhooks,
)
from counterfoil.cli.failure import Failure
from counterfoil.cli.tables import printable

_MODULES = (
    *(stack, accounts, movements, paying, payments, quotes, files, webhooks, reading),
    *(customers, days, lending, reports, closing, reconciling, breaks),
    *(inspecting, moving, operations, dead_letters, backups, deployment),
)


def _app_for(words: list[str]) -> typer.Typer:
    """Typer builds every command that it is given, so it is given only those that may be meant."""
    app = typer.Typer(
        help="The open money core: a double-entry ledger and the payment services around it.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    named = words[0] if words else None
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
    its_own = [command for command in app.registered_commands if _name_of(command) == named]
    if its_own or any(group.name == named for group in app.registered_groups):
        app.registered_commands = its_own
    return app


def _name_of(command: CommandInfo) -> str:
    assert command.callback
    return command.name or typer.main.get_command_name(command.callback.__name__)


def _give_help(app: typer.Typer, names: list[str]) -> None:
    """Exits, if these name a command. Parsing its parents' options would load pydantic."""
    command = typer.main.get_command(app)
    for name in names:
        if not isinstance(command, TyperGroup) or name not in command.commands:
            return
        command = command.commands[name]
    command.main(["--help"], prog_name=" ".join(["counterfoil", *names]))


def _start_quickly() -> None:
    # Nearly all that start-up makes is kept to the end, so looking for garbage in it is wasted.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # httpx would load a command line of its own, and with it Click, Rich and Pygments.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


def main() -> None:
    _start_quickly()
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
    from counterfoil.client.errors import CounterfoilError
    from counterfoil.common.errors import Problem

    if isinstance(error, Failure | Problem | OSError):
        return str(error) or repr(error)
    if isinstance(error, CounterfoilError):
        return printable(str(error))
    # Only now, so that an everyday refusal does not wait for these to load.
    from asyncpg import PostgresError
    from pydantic import ValidationError
    from pydantic_settings import SettingsError

    match error:
        case SettingsError():
            return str(error)
        case PostgresError():
            return f"PostgreSQL said: {error}"
        case ValidationError(title=title) if title.endswith("Settings"):
            first = error.errors()[0]
            name = "__".join(filter(str.isidentifier, map(str, first["loc"])))
            return f"COUNTERFOIL_{name.upper()}: {first['msg']}"
    return None
