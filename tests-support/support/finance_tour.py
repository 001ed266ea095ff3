"""The part of the client's tour that a finance team would make. Its books are in francs."""

import asyncio
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction

import pytest

from counterfoil.client import NewAccount, credit, debit, errors
from support.basics import eventually
from support.reconciling import IBAN, Line, camt, day

FLOAT, CAPITAL = "asset.float.finance.CHF", "equity.capital.CHF"


def tour_interest_and_loans(client):
    products, today = client.products, client.days.get().date
    saver = products.create("saver", "deposit", "0.036", cycle="annual", day_count="actual/360")
    loan = products.create("personal", "loan", Decimal("0.0730"), cycle="daily")
    later = products.set_rate("saver", "0.05", starts=today + timedelta(30))
    assert (later.annual_rate, later.rates[0]) == ("0.036", saver.rates[0])
    assert list(products.all(page_size=1)) == [loan, products.get("saver")]
    with pytest.raises(errors.DayEnded):
        products.set_rate("saver", "0.05", starts=today - timedelta(1))

    client.accounts.open_many([NewAccount(FLOAT, floor=None), NewAccount(CAPITAL, floor=None)])
    with pytest.raises(errors.WrongProduct):
        client.accounts.open("revenue.odd.CHF", product="saver")
    spare = client.accounts.open("liability.customer.spare.CHF").code
    assert client.accounts.start_interest(spare, "saver").since == today
    customer = client.customers.create("Borrower").id
    account = client.customers.open_account(customer, "CHF", product="saver")
    assert (account.status, account.product) == ("open", "saver")
    client.journals.transfer(FLOAT, account.code, "1000")
    asyncio.run(eventually(lambda: client.readmodel.headroom("CHF").headroom == "850.00"))
    with pytest.raises(errors.ExceedsHeadroom):
        client.loans.open(customer, account.code, "850.01", product="personal")
    lent = client.loans.open(customer, account.code, "600", product="personal")
    assert lent.status == "paid_out"
    assert list(client.loans.of(customer, page_size=1)) == [client.loans.get(customer, lent.id)]
    assert client.payments.pay(account.code, lent.account, "100").kind == "loan_repayment"

    assert client.days.advance(today + timedelta(1)).finished_through == today
    assert Fraction(client.accounts.interest(account.code).accrued_exactly) == Fraction("0.15")
    assert client.accounts.interest(lent.account).posted == "0.10"


def tour_reports(client):
    reports, last = client.reports, client.days.get().finished_through
    on = {"on": last, "currency": "CHF"}
    span = {"from_date": last, "to_date": last, "currency": "CHF"}
    detail = {"depth": 1, "accrued": False}
    assert reports.trial_balance(**on, **detail).items[0].debits == "1500.10"
    assert reports.balance_sheet(**on, **detail).items[0].liabilities.total == "1500.00"
    assert reports.profit_and_loss(**span, **detail).items[0].profit == "0.10"
    assert reports.profit_and_loss(**span).items[0].profit == "-0.05"
    assert reports.float_cover(**on).items[0].float == "1000.00"
    assert reports.fx_exposure(**on).items[0].position == "0.00"
    assert reports.reserve(**on).items[0].required == "225.00"
    assert Decimal(reports.interest_margin(**span).items[0].net_interest) == Decimal("-0.05")
    for name in ("trial-balance", "balance-sheet", "float-cover", "fx-exposure", "reserve"):
        assert b"CHF" in b"".join(reports.download(name, **on))
    for name in ("profit-and-loss", "interest-margin"):
        assert b"CHF" in b"".join(reports.download(name, **span))


def tour_closing(client, approver):
    old, entries = date(2019, 6, 30), [debit(FLOAT, "1"), credit(CAPITAL, "1")]
    closed = client.periods.close(old, reason="audited")
    with pytest.raises(errors.PeriodClosed):
        client.proposals.propose(entries, reason="late", effective_date=old)
    reopened = client.periods.reopen(date(2019, 1, 1), reason="a late invoice")
    assert list(client.periods.all(page_size=1)) == [reopened, closed]

    proposals = client.proposals
    late = proposals.propose(entries, reason="late", effective_date=old, metadata={"a": "b"})
    with pytest.raises(errors.SamePerson):
        proposals.approve(late.id)
    queue = {"proposed_by": late.proposed_by, "not_proposed_by": "approver", "page_size": 1}
    assert list(proposals.search(status="pending", **queue)) == [late]
    assert next(proposals.search(decided=False, newest_first=True)) == late
    posted = approver.proposals.approve(late.id, note="seen")
    assert (proposals.get(late.id), client.journals.get(posted.journal).effective_date) == (
        posted,
        old,
    )
    first, second = (proposals.propose(reverses=posted.journal, reason="undo") for _ in range(2))
    assert approver.proposals.reject(first.id, note="no").status == "rejected"
    assert proposals.withdraw(second.id, note="no").status == "withdrawn"


def tour_reconciliation(client):
    statements, reconciliations = client.bank_statements, client.reconciliations
    float = client.accounts.open("asset.float.proved.CHF").code
    settings = {"identifiers": IBAN, "grace_days": 1, "match_days": 1, "auto_confirm": False}
    assert reconciliations.set(float, profile={"dates": "dmy"}, **settings).profile
    assert reconciliations.set(float, profile=None).identifiers == [IBAN]
    client.journals.transfer(float, CAPITAL, "7", effective_date=day(2))

    (wrong,) = statements.load(camt(1, 20, "0", [], "1", currency="CHF")).statements
    assert list(statements.search(account=float, adds_up=False, page_size=1)) == [wrong]
    assert statements.withdraw(wrong.id, reason="a draft").statement == wrong.id
    lines = [Line(9, "3"), Line(10, "4"), Line(11, "5")]
    (right,) = statements.load(camt(1, 20, "0", lines, currency="CHF"), account=float).statements
    assert statements.get(right.id) == right
    assert reconciliations.run().breaks_open == 4

    (ours,) = reconciliations.items(float, side="ledger", status="open", page_size=1)
    three, four, _ = reconciliations.items(float, side="statement")
    numbers = [ours.number, three.number, four.number]
    mistake = reconciliations.match(float, numbers, reason="a guess")
    assert reconciliations.undo(float, mistake.match, reason="unsure").items == [three, four, ours]
    match = reconciliations.match(float, numbers, reason="paid in two parts")
    assert list(reconciliations.matches(float, status="matched", date=day(9))) == [match]
    newest = reconciliations.matches(match=match.match, newest_first=True, page_size=1)
    assert list(newest) == [match]
    assert reconciliations.confirm(float, [match.match], through=match.match).confirmed == 0
    assert list(reconciliations.items(float, match=match.match)) == match.items
    reconciliations.run()
    (case,) = client.breaks.search(account=float, status="open", kind="missing_here", page_size=1)
    assert list(client.breaks.search(reference=case.reference, newest_first=True)) == [case]
    assert client.breaks.counterparts(case.id).exact == []
    owned = client.breaks.assign(case.id, "treasury")
    assert list(client.breaks.search(owner="treasury", assigned=True, min_age_days=1)) == [owned]
    journal = client.journals.transfer(float, CAPITAL, case.difference, effective_date=day(19))
    resolved = client.breaks.resolve(case.id, reason="interest", journal=journal.id)
    assert (resolved.status, client.breaks.get(case.id)) == ("resolved", resolved)
    reconciliations.run()
    assert reconciliations.get(float).reconciled
    assert float in [each.account for each in reconciliations.all(page_size=1)]
