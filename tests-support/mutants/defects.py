"""Mistakes that would lose, double or strand money. Each replaces text that occurs exactly once."""

from mutants.model import Edit, once, twice
from mutants.undone_fixes import UNDONE_FIXES

_LEDGER = "services/ledger/src/counterfoil/ledger/"
_PAYMENTS = "services/payments/src/counterfoil/payments/"
_COMMON = "libs/common/src/counterfoil/common/"
_RELAY = "services/outbox-relay/src/counterfoil/outbox_relay/"
_TRIGGERS = _LEDGER + "migrations/0013_enforcement.sql"

_JOURNALS = "services/ledger/tests/test_journals.py"
_IDEMPOTENCY = "services/ledger/tests/test_idempotency.py"
_ENFORCEMENT = "services/ledger/tests/test_enforcement.py"
_LOCKING = "services/ledger/tests/test_locking.py"
_ACQUIRER = "services/payments/tests/test_acquirer.py"
_QUOTES = "services/payments/tests/test_quotes.py"
_KAFKA = "libs/common/tests/test_kafka.py"

_OF_THE_LEDGER = [
    *twice(
        "a flipped sign",
        Edit(_LEDGER + "writing/model.py", "if debit == self.account", "if debit != self.account"),
        Edit(
            _TRIGGERS,
            "  + CASE WHEN e.debit = p.debit_normal",
            "  + CASE WHEN e.debit <> p.debit_normal",
        ),
        _JOURNALS,
        _JOURNALS,
    ),
    *twice(
        "no balance check",
        Edit(_LEDGER + "journals/drafts.py", "in imbalances(lines).items():", "in ():"),
        Edit(_TRIGGERS, "THEN amount ELSE -amount END) <> 0;", "THEN 0 END) <> 0;"),
        _JOURNALS,
        _ENFORCEMENT,
    ),
    *twice(
        "no floor check",
        Edit(_LEDGER + "writing/rules.py", "if shortfall > 0 and", "if False and"),
        Edit(_TRIGGERS, "IF some_under_floor THEN", "IF false THEN"),
        _JOURNALS,
        _ENFORCEMENT,
    ),
    *twice(
        "holds not counted",
        Edit(
            _LEDGER + "writing/rules.py",
            " - position.held - position.deferred",
            " - position.deferred",
        ),
        Edit(_TRIGGERS, "e.balance - e.held - e.deferred <", "e.balance - e.deferred <"),
        "services/ledger/tests/test_holds.py",
        _ENFORCEMENT,
    ),
    *twice(
        "no dedupe",
        Edit(
            _LEDGER + "writing/batch.py", "earlier := self.outcomes.get(draft.id)", "earlier := 0"
        ),
        Edit(_LEDGER + "migrations/0001_books.sql", "id     uuid PRIMARY KEY", "id uuid NOT NULL"),
        _IDEMPOTENCY,
        _ENFORCEMENT,
    ),
    *once(
        "a refusal not final",
        Edit(_LEDGER + "writing/recorder.py", "self._parts[-1].refusals.append(", "print("),
        _IDEMPOTENCY,
    ),
    *once(
        "no lock order",
        Edit(
            _LEDGER + "writing/loading.py",
            """ORDER BY account {"" if dry else "FOR NO KEY UPDATE"}""",
            """AND account = ANY(array(
                SELECT account FROM position WHERE account = ANY($1::text::integer[])
                ORDER BY random() {"" if dry else "FOR NO KEY UPDATE"}
            )) ORDER BY account""",
        ),
        _JOURNALS,
        _LOCKING,
    ),
    *once(
        "no locks",
        Edit(_LEDGER + "writing/loading.py", """{"" if dry else "FOR NO KEY UPDATE"}""", ""),
        _JOURNALS,
        _LOCKING,
    ),
    *once(
        "interest rounded up",
        Edit(
            _LEDGER + "interest/store.py",
            "div(accrued + parts, {PARTS})",
            "div(accrued + parts + {PARTS} - 1, {PARTS})",
        ),
        "services/ledger/tests/test_interest.py",
    ),
    *once(
        "a lease's epoch unchecked",
        Edit(_COMMON + "leases.py", "AND epoch = $2", "AND epoch >= $2"),
        "services/ledger/tests/test_days.py",
    ),
]

_OF_MESSAGES = [
    *once(
        "delete before acknowledgement",
        Edit(
            _RELAY + "relay.py",
            "await self._publish(rows)",
            "await store.delete(connection, rows); await self._publish(rows)",
        ),
        "services/outbox-relay/tests/test_relay.py",
    ),
    *once(
        "offsets committed before the effect",
        Edit(
            _COMMON + "bus/kafka/consuming.py",
            "await self._inbox.deliver(",
            "await consumer.commit(); await self._inbox.deliver(",
        ),
        _KAFKA,
    ),
    *once(
        "a passing fault parks the record",
        Edit(_COMMON + "bus/inbox.py", "if not is_passing(error):", "if True:"),
        _KAFKA,
    ),
    *once(
        "no dedupe in the read model",
        Edit(
            "services/readmodel/src/counterfoil/readmodel/projections/model.py",
            "if version > self.version:",
            "if True:",
        ),
        "services/readmodel/tests/test_readmodel.py",
    ),
]

_OF_PAYMENTS = [
    *once(
        "refund on timeout",
        Edit(
            _PAYMENTS + "rails/acquirer/calling.py",
            'Report(instruction.key, "unknown", note)',
            'Report(instruction.key, "rejected", note)',
        ),
        _ACQUIRER,
    ),
    *once(
        "refund when a rail's call raises",
        Edit(
            _PAYMENTS + "rails/dispatching.py",
            'Report(each.key, "unknown", note)',
            'Report(each.key, "rejected", note)',
        ),
        _ACQUIRER,
    ),
    *once(
        "refund when a resend is rejected",
        Edit(_PAYMENTS + "rails/news.py", " and report.of_resend:", " and False:"),
        "services/payments/tests/test_bank.py",
    ),
    *once(
        "refunds not capped",
        Edit(_PAYMENTS + "payments/rules.py", "0 < units <= left:", "0 < units:"),
        "services/payments/tests/test_refunds.py",
    ),
    *once(
        "a split rounded to the nearest",
        Edit(_PAYMENTS + "quotes/pricing.py", "net = floor(onward)", "net = round(onward)"),
        _QUOTES,
    ),
    *once(
        "a conversion rounded to the nearest",
        Edit(_PAYMENTS + "quotes/pricing.py", "floor(converted)", "round(converted)"),
        _QUOTES,
    ),
]

DEFECTS = [*_OF_THE_LEDGER, *_OF_MESSAGES, *_OF_PAYMENTS, *UNDONE_FIXES]
