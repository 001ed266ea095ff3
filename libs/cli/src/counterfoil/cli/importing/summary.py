"""A report in words."""

from collections.abc import Iterator

from counterfoil.cli.importing.model import Report

_SHOWN = 50


def lines(report: Report) -> Iterator[str]:
    yield from (f"Note: {note}" for note in report.notes[:_SHOWN])
    yield from map(str, report.problems[:_SHOWN])
    if report.problem_count and not report.written:
        return
    yield f"Accounts: {report.accounts:,}, of which new: {report.new_accounts:,}."
    new = report.posted if report.written else report.journals - report.already_posted
    yield (
        f"Journals: {report.journals:,}. Already in the ledger: {report.already_posted:,}. "
        f"{'Posted' if report.written else 'To post'}: {new:,}."
    )
    for total in report.totals:
        yield (
            f"{total.currency}: net debits of {total.files} in the files and {total.ledger} "
            f"in the ledger. Accounts: {total.accounts:,}."
        )
    for tie in report.differences[:_SHOWN]:
        yield f"{tie.account}: the files add {tie.files}, and the ledger has {tie.ledger} of it."
    if report.ok:
        yield "Every account ties out." if report.written else "No problems. Nothing was written."


def failure(report: Report) -> str:
    if not report.written:
        shown = f", of which {_SHOWN} are shown" if report.problem_count > _SHOWN else ""
        return f"Problems: {report.problem_count:,}{shown}. Nothing was written."
    differing = f"Accounts that do not tie out: {len(report.differences):,}."
    if report.problem_count:
        return f"Refused: {report.problem_count:,}. {differing} Mend the cause and import again."
    return differing
