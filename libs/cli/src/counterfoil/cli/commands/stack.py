"""Commands for the local stack."""

import os
from itertools import compress
from pathlib import Path
from typing import Annotated

import typer

from counterfoil.cli.bench.plan import Part, Plan, parts_for
from counterfoil.cli.commands.options import Data, Json, progress
from counterfoil.cli.failure import Failure
from counterfoil.cli.views import print_json

app = typer.Typer()


@app.command()
def up(
    data: Data = None,
    port: Annotated[int, typer.Option(min=1, max=65516, help="The first of 20 ports.")] = 8400,
    one_process: Annotated[
        bool,
        typer.Option("--one-process", help="Run the services together, with no Kafka or Java."),
    ] = False,
    sandbox: Annotated[
        bool,
        typer.Option("--sandbox", help="Simulate the rails, apart from real books."),
    ] = False,
    demo: Annotated[
        bool, typer.Option("--demo", help="Drive a small bank. Implies --sandbox.")
    ] = False,
    rails_apart: Annotated[
        bool, typer.Option("--rails-apart", help="Give each rail a process of its own.")
    ] = False,
) -> None:
    """Run PostgreSQL, Kafka and the five services until Ctrl-C."""
    import asyncio

    if one_process and rails_apart:
        raise Failure("Give --one-process or --rails-apart, not both.")
    progress("Starting Counterfoil")
    from counterfoil.cli.stack import up
    from counterfoil.cli.stack.folder import Folder

    sandbox = sandbox or demo
    folder = Folder(data) if data else Folder.default(sandbox)
    work = up.up(
        folder, port, one_process=one_process, sandbox=sandbox, demo=demo, rails_apart=rails_apart
    )
    asyncio.run(up.until_signalled(work))


@app.command()
def status(data: Data = None, json: Json = False) -> None:
    """Show the local stack's parts. Exits 0 only when it is ready."""
    import asyncio

    from counterfoil.cli import tokens
    from counterfoil.cli.stack.folder import Folder
    from counterfoil.cli.stack.status import status

    folder = Folder.find(data)
    found = asyncio.run(status(folder))
    if json:
        print_json(found)
    elif found["pids"]["supervisor"]:
        urls = found["urls"] | ({"sandbox": found["sandbox"]["url"]} if found["sandbox"] else {})
        for name, pid in found["pids"].items():
            state = "not ready" if name in found["waiting_for"] else "ready" if pid else "not used"
            print(f"{name:<13} {state:<10} {pid or '':<8} {urls.get(name, '')}".rstrip())
        if found["ready"]:
            print(f"\nDashboard: {tokens.dashboard_link(folder.path, found['urls']['readmodel'])}")
    if not found["pids"]["supervisor"]:
        raise Failure(f"The stack in {folder.path} is not running. Start it: counterfoil up")
    if not found["ready"]:
        raise Failure(f"Not ready: {', '.join(found['waiting_for'])}.")


@app.command()
def token(
    data: Data = None,
    scope: Annotated[
        list[str] | None, typer.Option(help="Repeatable. All, if none is named.")
    ] = None,
    role: Annotated[
        list[str] | None, typer.Option(help="Repeatable: viewer, operator, approver or admin.")
    ] = None,
    subject: Annotated[str, typer.Option(help="Recorded as the maker of each write.")] = "local",
    seconds: Annotated[int, typer.Option(min=1, help="How long it lasts.")] = 12 * 3600,
    link: Annotated[bool, typer.Option("--link", help="As a link to the console.")] = False,
) -> None:
    """Print a bearer token for the local stack, or COUNTERFOIL_CLIENT_ID's from the provider."""
    from counterfoil.cli import tokens
    from counterfoil.cli.stack.folder import Addresses, Folder
    from counterfoil.common.roles import ROLES, scopes_of

    if data is None and os.environ.get("COUNTERFOIL_CLIENT_ID"):
        from counterfoil.cli.settings import providers_token

        if scope or role or link or (subject, seconds) != ("local", tokens.LIFETIME):
            raise Failure(
                "With COUNTERFOIL_CLIENT_ID set, the provider decides what a token holds."
            )
        print(providers_token())
        return
    if unknown := set(role or ()) - set(ROLES):
        raise Failure(f"There is no role {min(unknown)}. Choose from: {' '.join(ROLES)}")
    if not (subject.strip() and subject.isprintable()):
        raise Failure(f"--subject takes a name, and not {subject!a}.")
    if unknown := set(scope or ()) - set(tokens.SCOPES):
        raise Failure(f"There is no scope {min(unknown)}. Choose from: {' '.join(tokens.SCOPES)}")
    scopes = sorted(scopes_of(role or ()).union(scope or ())) or tokens.SCOPES
    signed = tokens.sign(_key_folder(data), scopes, subject, seconds)
    if link:
        folder = Folder.find(data)
        signed = tokens.link(Addresses(folder, folder.state().port).url("readmodel"), signed)
    print(signed)


@app.command()
def rotate_key(
    data: Data = None,
    revoke: Annotated[
        bool, typer.Option("--revoke", help="End every token and link made so far.")
    ] = False,
    public: Annotated[
        Path | None, typer.Option(help="The public keys' folder, if it is not the same.")
    ] = None,
) -> None:
    """Replace the key that signs the local stack's tokens. Nothing needs a restart."""
    from counterfoil.cli import tokens

    private = _key_folder(data)
    public = public or private
    if not (public / tokens.PUBLIC_KEYS).exists():
        raise Failure(f"There is no {tokens.PUBLIC_KEYS} in {public}. Name its folder: --public")
    tokens.rotate(private, public, revoke)
    fate = "stop working within five minutes" if revoke else "work until they expire"
    print(f"There is a new key. Tokens and links from the last one {fate}.")


def _key_folder(data: Path | None) -> Path:
    """Compose keeps its key in a folder that is not a stack's."""
    from counterfoil.cli import tokens
    from counterfoil.cli.stack.folder import Folder

    return data if data and (data / tokens.PRIVATE_KEY).exists() else Folder.find(data).path


_Superseded = Annotated[bool, typer.Option(hidden=True)]


@app.command()
def bench(
    json: Json = False,
    only: Annotated[
        list[Part] | None,
        typer.Option(
            metavar="PART",
            help=f"Repeatable: {', '.join(Part)}. Without it, all but costs and scale.",
        ),
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, help="Each rate is the median of these.")] = 3,
    seconds: Annotated[int, typer.Option(min=1, help="For each workload in each round.")] = 3,
    steady_seconds: Annotated[int, typer.Option(min=1, help="For each sustained load.")] = 130,
    journals: Annotated[
        int, typer.Option(min=1000, help="To import on one account, and the fewest to rebuild.")
    ] = 100_000,
    file_lines: Annotated[
        int, typer.Option(min=1001, max=1_000_000, help="Payments in the large file.")
    ] = 100_000,
    day_accounts: Annotated[
        int, typer.Option(min=1001, max=10_000_000, help="Accounts in the large business day.")
    ] = 100_000,
    statement_lines: Annotated[
        int, typer.Option(min=1001, max=400_000, help="Lines in the large statement.")
    ] = 100_000,
    crowd: Annotated[
        int, typer.Option(min=500, max=100_000, help="Holds, proposals and the like, for features.")
    ] = 10_000,
    scale_journals: Annotated[
        int, typer.Option(min=1, help="What the scale part fills the books to.")
    ] = 10_000_000,
    scale_accounts: Annotated[
        int, typer.Option(min=10_000, max=10_000_000, help="Accounts in the scale part.")
    ] = 1_000_000,
    files_only: _Superseded = False,
    days_only: _Superseded = False,
    statements_only: _Superseded = False,
    costs_only: _Superseded = False,
) -> None:
    """Measure a stack of its own against pgbench. If it is stopped, it prints what it has."""
    import uvloop

    from counterfoil.cli.bench import report, run
    from counterfoil.cli.stack.up import until_signalled

    flags = (files_only, days_only, statements_only, costs_only)
    flagged = compress((Part.FILES, Part.DAYS, Part.STATEMENTS, Part.COSTS), flags)
    sizes = (journals, file_lines, day_accounts, statement_lines, crowd)
    parts = parts_for([*(only or ()), *flagged])
    plan = Plan(parts, rounds, seconds, steady_seconds, *sizes, scale_journals, scale_accounts)
    work = run.bench(plan, progress, print_json if json else report.show)
    if not uvloop.run(until_signalled(work)):
        raise Failure("Stopped before the end.")


@app.command(hidden=True)
def serve_together(data: Annotated[Path, typer.Option()]) -> None:
    """The child process of `up --one-process`."""
    from counterfoil.cli import serving
    from counterfoil.cli.stack.folder import Addresses, Folder

    serving.serve_together(Addresses(Folder(data), Folder(data).state().port))


@app.command(hidden=True)
def serve_sandbox(data: Annotated[Path, typer.Option()]) -> None:
    """The child process of `up --sandbox`."""
    from counterfoil.cli import serving
    from counterfoil.cli.stack.folder import Addresses, Folder

    serving.serve_sandbox(Addresses(Folder(data), Folder(data).state().port))


@app.command(hidden=True)
def drive_demo(data: Annotated[Path, typer.Option()]) -> None:
    """The child process of `up --demo`."""
    import asyncio

    from counterfoil.cli.demo.run import drive
    from counterfoil.cli.stack import rails
    from counterfoil.cli.stack.folder import Addresses, Folder
    from counterfoil.cli.target import Target

    state = Folder(data).state()
    if not state.sandbox:
        raise Failure("The demo runs only on sandbox data.")
    addresses = Addresses(Folder(data), state.port)
    sandbox = rails.describe(addresses)
    target = Target.local(addresses, "demo")
    asyncio.run(drive(target, sandbox["url"], Path(sandbox["sftp"]["folder"])))
