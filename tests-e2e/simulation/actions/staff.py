"""What the bank's staff do to customers, accounts and prices."""

from datetime import timedelta
from decimal import Decimal

from simulation.actions import action
from simulation.bank import CAPITAL, Account, Customer
from simulation.caller import Finding, until
from support.paying import soon

# One of the first currency buys this much of the second, before a spread of 2% each way.
MARKET = {("EUR", "JPY"): Decimal(160), ("EUR", "GEM"): Decimal("0.1")}
CORRIDORS = [("EUR", "EUR", "bank"), ("EUR", "EUR", "acquirer"), ("EUR", "JPY", "bank")]


async def open_account(bank, customer, currency, product=None):
    path, body = f"customers/{customer.id}/accounts", {"id": bank.call.new_id()}
    body |= {"currency": currency, "product": product}

    async def decided():
        answer = await bank.call.must("customers", path, wait=True, **body)
        return answer["status"] != "pending" and answer

    opened = await until(decided, "an account has not opened")
    number = opened["account_number"]
    others = await bank.call.items("ledger", "accounts", prefix=f"liability.customer.{number}.")
    if opened["status"] != "open" or [each["owner"] for each in others] != ["customers"]:
        raise Finding(f"13: the account number {number} was taken already: {opened}")
    (holder,) = (await bank.call.get("customers", "customers/holders", number=number))["holders"]
    account = Account(opened["code"], number, holder["iban"], customer, product, bank.today)
    bank.accounts.append(account)
    return account


async def fund(bank, account, amount):
    """The customer pays in at the counter, which the bank's own capital stands for."""
    ends = {"debit": CAPITAL.format(account.currency), "credit": account.code}
    return await bank.call.post("ledger", "transfers", **ends, amount=amount)


@action(2)
async def welcome_a_customer(bank, saver=True):
    name = f"Customer {bank.serial()}"
    customer = Customer((await bank.call.must("customers", "customers", name=name))["id"], name)
    product = bank.dice.choice([None, "daily", "monthly", "monthly"]) if saver else None
    account = await open_account(bank, customer, "EUR", product)
    if saver:
        await fund(bank, account, bank.dice.choice(["900.00", "20000.00"]))
    return account


@action(1)
async def import_an_account_with_the_next_number(bank):
    number = max(int(account.number) for account in bank.accounts) + 1
    code = f"liability.customer.{number}.{bank.dice.choice(['EUR', 'JPY'])}"
    await bank.call.must("ledger", "accounts", id=None, code=code)
    await welcome_a_customer(bank)


@action(2)
async def transfer(bank, source=None, destination=None, amount=None):
    source = source or bank.account()
    destination = destination or bank.account(but=source)
    backdated = amount is None and bank.dice.random() < 0.3
    day = str(bank.today - timedelta(bank.dice.randint(1, 20))) if backdated else None
    body = {"debit": source.code, "credit": destination.code, "amount": amount or bank.amount()}
    exchange = await bank.call.post("ledger", "transfers", **body, effective_date=day)
    if exchange.accepted and (obstacle := bank.obstacle(source, destination)):
        raise Finding(f"13: {body} was posted though an account is {obstacle}")


@action(1)
async def post_an_atomic_batch(bank):
    one = bank.account()
    there = {"debit": one.code, "credit": bank.account(but=one).code}
    journals = [there | {"id": bank.call.new_id(), "amount": bank.amount()} for _ in range(3)]
    await bank.expect_no_change_if_refused(bank.call.post("ledger", "batches", journals=journals))


@action(2)
async def grant_an_overdraft_that_is_used(bank):
    account = bank.account(usable=True)
    floor = await bank.call.post("ledger", f"accounts/{account.code}/floor", floor="-3500.00")
    amount = Decimal((await bank.balance(account))["available"]) + 700
    if floor.accepted and amount > 0:
        await transfer(bank, account, bank.account(but=account), f"{amount:f}")


@action(4)
async def freeze_or_unfreeze(bank):
    frozen = [account for account in bank.accounts if account.freezes and not account.closed_on]
    account = bank.dice.choice(frozen) if frozen else bank.account(usable=True)
    if account.freezes and bank.dice.random() < 0.55:
        return await unfreeze(bank, account, bank.dice.choice([*account.freezes]))
    scope, path = bank.dice.choice(["all", "debits"]), f"accounts/{account.code}/freeze"
    exchange = await bank.call.post("ledger", path, scope=scope, reason="under review")
    if exchange.accepted:
        account.freezes[exchange.body["id"]], account.ever_frozen = scope, True
    return await _expect_status(bank, account)


async def unfreeze(bank, account, freeze):
    named = freeze if len(account.freezes) > 1 or bank.dice.random() < 0.5 else None
    await bank.call.must("ledger", f"accounts/{account.code}/unfreeze", freeze=named)
    del account.freezes[freeze]
    await _expect_status(bank, account)


async def _expect_status(bank, account):
    if (status := (await bank.balance(account))["status"]) != account.status:
        raise Finding(f"13: {account.code} is {status} under the freezes {account.freezes}")


def _may_leave(bank):
    """The first two customers stay, so that there is always someone to pay."""
    staying = [bank.accounts[0].customer, bank.accounts[3].customer]
    return [a for a in bank.accounts if a.customer not in staying and not a.closed_on]


@action(2)
async def close_account(bank, account=None, sweep=None):
    if account is None and not _may_leave(bank):
        return
    account = account or bank.dice.choice(_may_leave(bank))
    sweep = bank.dice.random() < 0.7 if sweep is None else sweep
    pay_to = bank.account(account.currency, but=account).code if sweep else None
    closing = bank.call.post("ledger", f"accounts/{account.code}/close", pay_to=pay_to)
    if (await bank.expect_no_change_if_refused(closing)).accepted:
        account.closed_on = bank.today


@action(1)
async def erase_customer(bank, customer=None, empty_first=None):
    if customer is None and not _may_leave(bank):
        return
    customer = customer or bank.dice.choice(_may_leave(bank)).customer
    theirs = [a for a in bank.accounts if a.customer is customer and not a.closed_on]
    for account in theirs if empty_first or bank.dice.random() < 0.7 else ():
        if Decimal(available := (await bank.balance(account))["available"]) > 0:
            await transfer(bank, account, bank.account(account.currency, but=account), available)
    path = f"customers/{customer.id}/erasure"
    erasure = bank.call.post("customers", path, id=None, close_accounts=True)
    if (await bank.expect_no_change_if_refused(erasure)).accepted:
        customer.erased = True
        for account in theirs:
            account.closed_on = bank.today


@action(1)
async def try_to_close_one_of_the_banks_own_accounts(bank):
    code = bank.dice.choice(["liability.in_transit.EUR", "liability.suspense.EUR"])
    if (await bank.call.post("ledger", f"accounts/{code}/close")).accepted:
        raise Finding(f"10: {code} was closed, so money that moves outside cannot be booked")


@action(4)
async def move_the_day(bank):
    await bank.advance(bank.dice.choice([1, 1, 2, 6]))


@action(1)
async def change_a_products_rate(bank):
    path = f"products/{bank.dice.choice(['daily', 'monthly'])}/rates"
    rate = bank.dice.choice(["0.015", "0.073", "0.2"])
    await bank.call.must("ledger", path, annual_rate=rate, starts=str(bank.today))


@action(1)
async def close_a_period(bank):
    await bank.call.post("ledger", "periods/close", through=str(bank.today - timedelta(10)))


@action(3)
async def set_a_corridor(bank, corridor=None, enabled=None):
    source, destination, rail = corridor or bank.dice.choice(CORRIDORS)
    fixed, percent = bank.dice.choice([("0.25", "0"), ("0", "1.5"), ("1.00", "0.333")])
    fees = [{"account": f"revenue.fee.{source}", "fixed": fixed, "percent": percent}]
    await bank.call.must(
        *("payments", "corridors"),
        source_currency=source,
        destination_currency=destination,
        rail=rail,
        fees=fees if rail else [],
        enabled=bank.dice.random() < 0.7 if enabled is None else enabled,
    )


async def set_rate(bank, source, destination, rate):
    pair = {"source_currency": source, "destination_currency": destination}
    terms = {"rate": f"{rate:.10f}", "spread_percent": "2", "valid_until": soon(hours=2)}
    return await bank.call.post("payments", "rates", **pair, **terms)


@action(3)
async def move_a_rate(bank):
    """A small move, one that would let a round trip gain, or a slip of the decimal point."""
    (source, destination), rate = bank.dice.choice([*MARKET.items()])
    if bank.dice.random() < 0.5:
        source, destination, rate = destination, source, 1 / rate
    factor = Decimal(bank.dice.choice(["0.99", "1.01", "0.97", "1.08", "1.08", "100", "0.01"]))
    await set_rate(bank, source, destination, rate * factor)


@action(2)
async def sweep_the_acquirers_float(bank, leave=0):
    """The acquirer pays what it holds into our bank, as it does each day."""
    held = await bank.call.get("ledger", "accounts/asset.float.acquirer.EUR")
    if (amount := Decimal(held["available"]) - leave) > 0:
        ends = {"debit": "asset.float.bank.EUR", "credit": held["code"]}
        await bank.call.post("ledger", "transfers", **ends, amount=f"{amount:f}")


@action(2)
async def fund_a_float(bank, rail="acquirer", currency="EUR", amount="2000"):
    ends = {"debit": f"asset.float.{rail}.{currency}", "credit": CAPITAL.format(currency)}
    await bank.call.must("ledger", "transfers", **ends, amount=amount)
