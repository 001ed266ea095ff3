"""The way out. A message goes by the outbox, and its answer comes later, to `hearing`."""

import io
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from counterfoil.common.bus import outbox
from counterfoil.common.database import Pool, transaction
from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem, attempt
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.topics import TO_BANK
from counterfoil.payments.iso20022 import schemas
from counterfoil.payments.iso20022.reading import Document
from counterfoil.payments.rails.bank import composing, store
from counterfoil.payments.rails.bank.composing import ASKING, QUESTION, TRANSFER, Composer
from counterfoil.payments.rails.bank.model import Options
from counterfoil.payments.rails.model import Action, Instruction, Note, Parties, Patience, Report


class BankRail:
    names_payer = True

    def __init__(self, pool: Pool, directory: Directory, options: Options) -> None:
        self._pool = pool
        self._composer = Composer(directory, options.bic)
        self._schemas = options.schemas
        window = timedelta(seconds=options.duplicate_window)
        self.patience = Patience(options.pauses, window, batch=200, deadline=30)

    def check(self, action: Action, amount: str, currency: str, parties: Parties) -> None:
        composing.check(action, amount, currency, parties)

    async def send(self, instructions: Sequence[Instruction]) -> Sequence[Report]:
        reports, keys, envelopes = [], [], []
        for instruction in instructions:
            xml = attempt(self._transfer, instruction)
            if isinstance(xml, Problem):
                reports.append(_unwritable(instruction, xml))
                continue
            keys.append(instruction.key)
            envelopes.append(_envelope(instruction, instruction.key, TRANSFER, xml))
            reports.append(Report(instruction.key, "unknown", Note(f"sent {TRANSFER}", xml)))
        async with transaction(self._pool) as tx:
            await store.count_copies(tx, keys)
            await outbox.write(tx, TO_BANK, envelopes)
        return reports

    async def ask(self, instructions: Sequence[Instruction]) -> Sequence[Report]:
        reports, envelopes = [], []
        for instruction in instructions:
            id = ASKING + uuid4().hex
            xml = self._checked(self._composer.question(instruction, id, datetime.now(UTC)))
            envelopes.append(_envelope(instruction, id, QUESTION, xml))
            reports.append(Report(instruction.key, "unknown", Note(f"sent {QUESTION}", xml)))
        async with transaction(self._pool) as tx:
            await store.remember(tx, [instruction.key for instruction in instructions])
            await outbox.write(tx, TO_BANK, envelopes)
        return reports

    def _transfer(self, instruction: Instruction) -> str:
        return self._checked(self._composer.transfer(instruction))

    def _checked(self, xml: str) -> str:
        document = Document(io.BytesIO(xml.encode()))
        schemas.check(document.whole(), document.format, self._schemas)
        return xml


def _envelope(instruction: Instruction, id: str, format: str, xml: str) -> Envelope:
    return id, f"iso20022.{format}", instruction.key, instruction.traceparent, xml.encode()


def _unwritable(instruction: Instruction, problem: Problem) -> Report:
    """This copy did not leave, but an earlier one may have."""
    note = Note(f"not sent: {problem.detail}")
    if problem.code == "misconfigured":
        return Report(instruction.key, "unknown", note)
    report = Report(instruction.key, "rejected", note, of_resend=instruction.sends > 1)
    report.never_arrived = "it was never sent, because it could not be written as a valid message"
    return report
