"""Faults that leave the books balanced. The simulation alone has to find each of them."""

from mutants.model import Defect, Edit

_LEDGER = "services/ledger/src/counterfoil/ledger/"
_PAYMENTS = "services/payments/src/counterfoil/payments/"
_TRIGGERS = _LEDGER + "migrations/0013_enforcement.sql"

_CLOSING_REFUSED = "        if problem := self._check(control, record.positions, owed, outcomes):\n"
_POST_INTEREST = """\
            if accrued and owed and accrued.counterpart in record.positions:
                record.journal(_postings(control, 0, accrued, owed)[0])
"""

_FAULTS = {
    "conversions round half to even": [
        (_PAYMENTS + "quotes/pricing.py", "floor(converted)", "round(converted)")
    ],
    "a round trip may gain": [
        (
            _PAYMENTS + "quotes/rate_book.py",
            "rate_rules.check_round_trips(rate, newest, datetime.now(UTC))",
            "pass",
        )
    ],
    "a rate jumps unconfirmed": [
        (_PAYMENTS + "quotes/rate_book.py", "if not confirmed:", "if False:")
    ],
    "a refused closing posts interest": [
        (_LEDGER + "accounts/closing.py", _CLOSING_REFUSED, _CLOSING_REFUSED + _POST_INTEREST)
    ],
    "a future credit can be spent": [
        (_LEDGER + "writing/recorder.py", "if reverses or day > self.day else", "if False else"),
        (_TRIGGERS, "IF defers THEN", "IF false THEN"),
    ],
    "a chargeback after a refund spares the customer": [
        (_PAYMENTS + "payments/returns.py", "    if not left:\n", "    if True:\n"),
        (
            _PAYMENTS + "payments/work.py",
            "if not (parent.marks and parent.marks.overdrawn):",
            "if True:",
        ),
    ],
    "a floor stops a chargeback": [
        (_LEDGER + "writing/rules.py", "shortfall > 0 and code not in force:", "shortfall > 0:")
    ],
    "suspense can be closed": [
        (_LEDGER + "accounts/closing.py", "if code in self.system:", "if False:")
    ],
    "unsettled money is credited": [
        (
            _PAYMENTS + "rails/bank/terms.py",
            "return terms if terms.awaits or terms.date else None",
            "return None",
        )
    ],
    "another bank's money is credited": [
        (_PAYMENTS + "rails/bank/terms.py", 'return whose == "other" or is_associates or', "return")
    ],
    "a payout without a quote is free": [
        (_PAYMENTS + "payments/intake.py", "order.price = corridors.price(", "corridors.price(")
    ],
    "a closed corridor pays": [
        (_PAYMENTS + "quotes/corridors.py", "if not corridor.enabled:", "if False:")
    ],
    "a card is charged for a closed account": [
        (_LEDGER + "operations/service.py", "if each.check and problem:", "if False:")
    ],
    "a payout to our own IBAN leaves": [
        (_PAYMENTS + "payments/own_accounts.py", "if account is None:", "if True:")
    ],
    "a typed name is sent as the payer's": [
        (
            _PAYMENTS + "payers/service.py",
            "payer.name, holders[id])",
            "payer.name, payer.name or holders[id])",
        )
    ],
    "a weaker freeze replaces a stronger": [
        (
            _LEDGER + "accounts/freezes.py",
            'if "all" in in_force.values():',
            'if list(in_force.values())[-1:] == ["all"]:',
        ),
        (_TRIGGERS, "IF controlled IS NOT NULL THEN", "IF false THEN"),
    ],
    "an account closes under a pending payout": [
        (_LEDGER + "operations/rules.py", "if code not in stored:", "if True:")
    ],
    "a transfer to the same account posts": [
        (_LEDGER + "journals/rules.py", "len(lines) == 2 and lines[0][0] == lines[1][0]", "False")
    ],
    "each sender's copy of a file is paid": [
        (
            _PAYMENTS + "rails/files/reading.py",
            "findings.debtors = checker.debtors",
            "findings.debtors, findings.message_id = "
            "checker.debtors, findings.message_id and findings.message_id + arrival.sender",
        )
    ],
    "half an upload is paid": [
        (_PAYMENTS + "rails/files/wholeness.py", "found.proves_whole or hopeless", "True")
    ],
    "a break is corrected twice": [
        (
            _PAYMENTS + "reconciliation/corrections.py",
            'refusal = _check(asked["break"], case, standing, adds)',
            "refusal = None",
        )
    ],
    "an amount and a date reconcile": [
        (
            _PAYMENTS + "reconciliation/matching.py",
            "suggested = matched.rule = 'amount_and_date'",
            "suggested = false",
        )
    ],
    "reports net overdrafts": [
        (_LEDGER + "reports/store.py", "{_OVERDRAWN} AS overdrawn", "0 AS overdrawn")
    ],
    "corridors are not recovered": [
        (
            _PAYMENTS + "restores/records.py",
            'Recoverable(recovery.CORRIDOR_SET, "corridors", _ID, terms.is_stored, terms.store),',
            "",
        )
    ],
}

UNDONE_FIXES = [
    Defect(
        f"simulated: {name}",
        tuple(Edit(*edit) for edit in edits),
        ("tests-e2e/simulation/seeds.py",),
        elsewhere_too=False,
    )
    for name, edits in _FAULTS.items()
]
