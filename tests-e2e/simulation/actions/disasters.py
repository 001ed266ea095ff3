"""Backups, and the loss of all that was written since the last one."""

from simulation.actions import files, greedy
from simulation.caller import Finding


async def back_up(bank):
    await bank.stack.back_up()


async def lose_the_databases(bank):
    """Kafka has every event, so recovery must bring back all, and nothing may be paid again."""
    await bank.settle()
    before = await _state(bank)
    report = await bank.stack.restore_and_recover()
    if not report["released"]:
        raise Finding(f"recovery failed though no event was lost: {report}")
    await bank.settle()
    if changed := sorted(set((await _state(bank)).items()) ^ set(before.items())):
        raise Finding(f"recovery changed the books, or left something to type in: {changed}")
    # Names are in no event, so they are the one thing that staff enter again.
    for customer in {account.customer.id: account.customer for account in bank.accounts}.values():
        if not customer.erased:
            await bank.call.amend("customers", f"customers/{customer.id}", name=customer.name)
    await greedy.repeat_old_requests(bank, count=25)
    for file in bank.files[-2:]:
        await files.send_a_file(bank, file)


async def _state(bank):
    accounts = await bank.call.items("ledger", "accounts")
    state = {a["code"]: (a["posted"], a["available"], a["floor"], a["status"]) for a in accounts}
    for service, path in (("payments", "corridors"), ("payments", "rates")):
        state[path] = tuple(sorted(item["id"] for item in await bank.call.items(service, path)))
    for proposal in await bank.call.items("ledger", "proposals"):
        state[proposal["id"]] = proposal["status"]
    for product in await bank.call.items("ledger", "products"):
        state[product["code"]] = tuple(rate["annual_rate"] for rate in product["rates"])
    state["closed"] = (await bank.call.get("ledger", "day"))["closed_through"]
    return state
