"""The judge of histories, on a right one and on wrong ones. No server runs."""

import ast
import json
from pathlib import Path

import pytest

from chaos import model, plan

CASH, FLOAT, INTEREST = "asset.cash.EUR", "asset.float.bank.EUR", "expense.interest.deposit.EUR"
MINA, OMAR = "liability.customer.mina.EUR", "liability.customer.omar.EUR"
DAY = "2030-01-01"


def right_history():
    """Mina is funded, has a hold captured, is refused, pays out by the bank and earns interest."""
    history = {
        **{name: {} for name in ("requests", "accounts", "entries", "changes")},
        "floors": {MINA: "0.00", OMAR: "0.00"},
        "savers": {MINA: "0.365"},
        "days": {"first": DAY, "acknowledged": "2030-01-02", "current": "2030-01-02"},
        "payment_events": {"payout": [1, 2]},
        "rails": {"bank": [["key", -1000]]},
        "altered": [],
        "book": {"settled": True, "journals": 4, "payments": {"completed": 1, "failed": 0}},
        "garbage": ["garbage-1"],
        "dead_letters": [{"preview": "<garbage-1"}],
    }

    def ask(id, kind, answers, settled="done", of=None, service="ledger", **body):
        request = {"id": id, "kind": kind, "service": service, "body": body, "answers": answers}
        history["requests"][id] = request | {"settled": settled} | ({"of": of} if of else {})

    def change(account, id, what, amount, balance, held="0.00", hold=None):
        seen = history["changes"].setdefault(account, [])
        version = len(seen) + 1
        seen.append({"id": id, "what": what, "amount": amount, "balance": balance, "held": held})
        seen[-1] |= {"hold": hold, "version": version, "lost": False}
        history["accounts"][account] = {"posted": balance, "held": held, "version": version}
        return version

    def post(id, kind, amount, debit, credit, hold=None):
        for direction, (account, balance) in {"debit": debit, "credit": credit}.items():
            version = change(account, id, "entry", amount, balance, hold=hold)
            entry = {"journal": id, "kind": kind, "direction": direction, "amount": amount}
            entry |= {"balance": balance, "version": version, "effective_date": DAY}
            history["entries"].setdefault(account, []).append(entry)

    ask("fund", "transfer", ["unknown", "done"], debit=CASH, credit=MINA, amount="100.00")
    post("fund", "transfer", "100.00", (CASH, "100.00"), (MINA, "100.00"))
    ask("hold", "hold", ["done"], account=MINA, amount="60.00")
    change(MINA, "hold", "held", "60.00", "100.00", "60.00", "hold")
    poor = "refused insufficient_funds"
    ask("poor", "transfer", ["queued", poor], poor, debit=MINA, credit=OMAR, amount="50.00")
    ask("capture", "capture", ["unknown"], of="hold", credit=OMAR, amount="20.00")
    post("capture", "capture", "20.00", (MINA, "80.00"), (OMAR, "20.00"), "hold")
    ask("late", "release", ["unknown"], "refused voided", of="hold")
    ask("payout", "payment", ["done"], service="payments", source=MINA, amount="10.00")
    post("settle", "payment", "10.00", (MINA, "70.00"), (FLOAT, "-10.00"))
    post("interest", "interest", "0.07", (INTEREST, "0.07"), (MINA, "70.07"))
    payment = {"id": "payout", "reference": "PAY-1", "kind": "payout", "status": "completed"}
    payment |= {"code": None, "source": MINA, "destination": FLOAT, "amount": "10.00"}
    payment |= {"journals": ["settle"], "version": 2, "rail": "bank", "parent": None, "key": "key"}
    return json.loads(json.dumps(history | {"payments": [payment], "shown": history["accounts"]}))


def request(id, **changes):
    return lambda history: history["requests"][id].update(changes)


def payment(**changes):
    return lambda history: history["payments"][0].update(changes)


def part(name, **changes):
    return lambda history: history[name].update(changes)


def added(name, item):
    return lambda history: history[name].append(item)


def twice(account, index):
    return lambda history: history["entries"][account].append(history["entries"][account][index])


def refunded_too_much(history):
    refund = {"id": "refund", "reference": "PAY-2", "kind": "refund", "parent": "payout"}
    history["payments"].append(history["payments"][0] | refund | {"amount": "10.01"})
    history["requests"]["refund"] = history["requests"]["payout"] | {"body": {"amount": "10.01"}}


WRONG = {
    "one_outcome_for_each_id": {
        "refused, and then done": request("fund", answers=["refused insufficient_funds", "done"]),
        "acknowledged, and then unknown to the ledger": request("late", answers=["done"]),
        "an accepted payment is gone": request("payout", settled="absent"),
        "a refused payment exists": request("payout", answers=["refused same_account"]),
    },
    "no_request_crashes": {"a 500": request("fund", answers=["error 500", "done"])},
    "queued_commands_are_decided": {"dropped": request("late", answers=["queued"])},
    "done_once_and_refused_absent": {
        "lost, with the total unchanged": request("poor", settled="done", answers=["done"]),
        "refused, yet posted": request("capture", settled="refused hold_ended"),
        "posted twice": lambda history: [twice(a, 0)(history) for a in (CASH, MINA)],
        "another amount": lambda history: history["requests"]["fund"]["body"].update(amount="1"),
        "a refused hold is there": request("hold", settled="refused insufficient_funds"),
    },
    "nothing_is_posted_unasked": {"a stranger": lambda history: history["requests"].pop("fund")},
    "money_is_conserved": {"one side alone": lambda history: history["entries"][CASH].clear()},
    "holds_end_and_journals_reverse_once": {"ended twice": request("late", settled="done")},
    "floors_hold_at_every_step": {
        "under it for a while, counting the hold": part("floors", **{MINA: "40.01"}),
        "a wrong running balance": lambda h: h["entries"][MINA][1].update(balance="80.01"),
        "a hold is never let go": lambda history: history["accounts"][MINA].update(held="40.00"),
    },
    "every_event_is_seen": {
        "one is missing": lambda history: history["changes"][MINA].pop(3),
        "one tells of another journal": lambda h: h["changes"][OMAR][0].update(id="other"),
        "a payment's last is missing": part("payment_events", payout=[1]),
        "a repeat differs": added("altered", [{}, {}]),
    },
    "events_are_first_seen_in_order": {"reversed": lambda h: h["changes"][MINA].reverse()},
    "payments_end_whole_or_unwound": {
        "it never ends": payment(status="pending"),
        "failed, and not unwound": payment(status="failed"),
        "completed, and nothing moved": payment(journals=[]),
    },
    "payments_are_as_asked": {
        "from another account": payment(source=OMAR),
        "nobody asked": lambda history: history["requests"].pop("payout"),
        "refunded too much": refunded_too_much,
        "a reference repeats": lambda h: h["payments"].append(h["payments"][0]),
    },
    "the_rails_agree": {
        "paid twice": part("rails", bank=[["key", -1000], ["key", -1000]]),
        "refunded on a timeout": payment(status="failed", journals=[]),
        "money came in and was not booked": part("rails", bank=[["key", -1000], [None, 5]]),
        "the float did not move": payment(journals=[]),
    },
    "interest_is_paid_once_a_day": {
        "paid twice": twice(MINA, -1),
        "a day is missed": part("days", current="2030-01-03"),
        "the day went back": part("days", acknowledged="2030-01-05"),
    },
    "the_read_model_settles": {
        "a stale balance": lambda history: history["shown"][OMAR].update(posted="0.00"),
        "a journal counted twice": part("book", journals=5),
        "a gap": part("book", settled=False),
    },
    "garbage_alone_is_parked": {
        "a good record": added("dead_letters", {"preview": '{"id": "fund"}'}),
        "garbage vanished": added("garbage", "garbage-2"),
    },
}


def test_a_right_history_passes():
    assert model.judge(right_history()) == {}


@pytest.mark.parametrize(("broken", "how"), [(name, how) for name in WRONG for how in WRONG[name]])
def test_a_wrong_history_fails(broken, how):
    WRONG[broken][how](history := right_history())
    assert broken in model.judge(history)


def test_every_property_has_a_wrong_history():
    assert [check.__name__ for check in model.PROPERTIES] == list(WRONG)


def test_the_model_shares_no_code_with_the_product():
    nodes = ast.walk(ast.parse(Path(model.__file__).read_text()))
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports and not [line for line in imports if "counterfoil" in line or "chaos" in line]


@pytest.mark.parametrize("seed", range(5))
def test_a_seed_gives_one_plan_in_which_every_kind_strikes_several_times(seed):
    bursts = plan.bursts(seed, 1000)
    faults = [fault for burst in bursts for fault in burst]
    assert len(faults) == 1000 and min(map(faults.count, plan.KINDS)) >= 3
    assert bursts == plan.bursts(seed, 1000) != plan.bursts(seed + 1, 1000)
