"""What the finance team does with a float that only manual journals and statements touch."""

from simulation.actions import action
from simulation.bank import CAPITAL
from simulation.caller import Finding

_CHARGES = "expense.charges.GBP"


async def _new_float(bank):
    """An account whose statement opens at 100.00, as its books do."""
    code = f"asset.float.agent{bank.serial()}.GBP"
    for each in (code, _CHARGES, CAPITAL.format("GBP")):
        await bank.call.must("ledger", "accounts", id=None, code=each)
    await bank.call.must("payments", "reconciliations", id=None, account=code, grace_days=0)
    ends = {"debit": code, "credit": CAPITAL.format("GBP")}
    reference = f"CAPITAL{bank.serial():06}"
    await bank.call.must(
        "ledger", "transfers", **ends, amount="100.00", metadata={"reference": reference}
    )
    return code, reference


async def _reconcile(bank, code, reference):
    """The statement has the capital, and then a stranger's direct debit of 25.00."""
    statement = (
        "date,amount,currency,reference,description,balance\n"
        f"{bank.today},100.00,GBP,{reference},Capital,100.00\n"
        f"{bank.today},-25.00,GBP,GYM{bank.serial():06},Direct debit,75.00\n"
    )
    await bank.call.send("payments", f"reconciliations/{code}/statements", statement.encode())
    await bank.call.must("payments", "reconciliations/run", id=None)
    return await bank.call.get("payments", f"reconciliations/{code}")


@action(1)
async def reconcile_our_payment_against_a_strangers_debit(bank):
    code, reference = await _new_float(bank)
    await bank.call.must("ledger", "transfers", debit=_CHARGES, credit=code, amount="25.00")
    if (await _reconcile(bank, code, reference))["reconciled"]:
        raise Finding(f"14: {code} reads as reconciled on an amount and a date alone")


@action(1)
async def propose_two_corrections_of_one_break(bank):
    code, reference = await _new_float(bank)
    await _reconcile(bank, code, reference)
    await bank.advance(1)
    await bank.call.must("payments", "reconciliations/run", id=None)
    (case,) = await bank.call.items("payments", "breaks", account=code, status="open")
    entries = [
        {"account": _CHARGES, "direction": "debit", "amount": "25.00"},
        {"account": code, "direction": "credit", "amount": "25.00"},
    ]
    body = {
        "entries": entries,
        "reason": "bank charge",
        "metadata": {"reference": case["reference"]},
    }
    proposals = [await bank.call.post("ledger", "proposals", who, **body) for who in ("one", "two")]
    for proposal in proposals:
        if proposal.accepted:
            path = f"proposals/{proposal.body['id']}/approve"
            await bank.call.post("ledger", path, "approver", id=None)
    if (posted := (await bank.call.get("ledger", f"accounts/{code}"))["posted"]) != "75.00":
        raise Finding(f"11: two corrections of one break left {code} at {posted}, not 75.00")
