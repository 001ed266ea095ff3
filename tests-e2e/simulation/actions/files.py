"""Payroll files, sent more than once, by several senders, and with uploads that pause."""

import time
from dataclasses import dataclass
from decimal import Decimal

from simulation.actions import action
from simulation.actions.customers import OUTSIDE_IBAN
from simulation.bank import Instruction
from simulation.caller import Finding, until

_HEADER = "source,destination,amount,currency,name,message id\n"


@dataclass
class PaymentFile:
    rows: list[str]
    lines: list[Instruction]

    def text(self, rows=None):
        return _HEADER + "".join(self.rows[:rows])


def _write_file(bank):
    source, message = bank.account(usable=True), f"payroll-{bank.serial()}"
    file = PaymentFile([], [])
    for _ in range(4):
        serial = bank.serial()
        amount, name = f"{Decimal(1000 + serial).scaleb(-2):f}", f"Payee {serial}"
        if bank.dice.random() < 0.5:
            line = Instruction(source.code, None, amount, time.time(), rail="bank", payee=name)
            to = OUTSIDE_IBAN
        else:
            destination = bank.account(but=source)
            line, to = (
                Instruction(source.code, destination.code, amount, time.time()),
                destination.iban,
            )
        file.rows.append(f"{source.number},{to},{amount},EUR,{name},{message}\n")
        file.lines.append(line)
    bank.files.append(file)
    bank.instructions += file.lines
    return file


@action(4)
async def send_a_file(bank, file=None):
    again = bank.files and bank.dice.random() < 0.6
    file = file or (bank.dice.choice(bank.files) if again else _write_file(bank))
    sender = bank.dice.choice(["payroll", "treasury", "sftp"])
    if sender == "sftp":
        await _put_whole(bank, f"list-{bank.serial()}.csv", file)
    else:
        await bank.call.send("payments", "files", file.text().encode(), sender)


@action(1)
async def pause_an_upload_after_two_rows(bank):
    """A whole file of another payroll follows it, so its collection shows that this was seen."""
    file, name = _write_file(bank), f"list-{bank.serial()}.csv"
    (bank.stack.sftp_home / "inbox" / name).write_text(file.text(rows=2))
    for _ in range(2):
        await _put_whole(
            bank,
            f"list-{bank.serial()}.csv",
            bank.files[0] if bank.files[1:] else _write_file(bank),
        )
    if [each for each in await bank.call.items("payments", "files") if each["lines"] == 2]:
        raise Finding(f"14: the first two rows of {name} were taken for a whole file")
    await _put_whole(bank, name, file)


async def _put_whole(bank, name, file):
    """With its marker. Returns once it has been taken from the inbox and received."""
    inbox = bank.stack.sftp_home / "inbox"
    (inbox / name).write_text(file.text())
    (inbox / f"{name}.ok").touch()
    await bank.settle()

    async def filed():
        await bank.settle()
        return [*bank.stack.sftp_home.glob(f"reports/*-{name}.pain002.xml")]

    await until(filed, f"{name} has no report")
