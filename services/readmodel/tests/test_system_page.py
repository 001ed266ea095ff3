"""What the System page says first, for each way that things go wrong."""

from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from counterfoil.client import errors
from counterfoil.client.answers import RegionLag, Seal
from counterfoil.common.telemetry import statuses as said
from counterfoil.common.telemetry.status import GroupLag, Outbox, Queues
from counterfoil.readmodel.console.system.rules import Seen, concerns

NOW = datetime.now(UTC)
QUEUES = Queues("any", True, 0, Outbox(0, 0))
LEDGER = said.LedgerStatus(QUEUES, date(2028, 1, 1), 0, None, None, Seal(0, 0, 0, "", None))
PAYMENTS = said.PaymentsStatus(QUEUES, 0, 0, [], 0, None, 0)
READMODEL = said.ReadModelStatus(QUEUES, NOW, 400, None, [])
WELL = {
    "ledger": LEDGER,
    "payments": PAYMENTS,
    "customers": said.CustomersStatus(QUEUES),
    "readmodel": READMODEL,
    "relay": said.RelayStatus([], []),
}
CUT_OFF = replace(LEDGER, queues=Queues("ledger", False, 0, Outbox(9, 40)))
REGIONS = RegionLag("eu", NOW, 400), RegionLag("us", NOW, 40_000), RegionLag("ap", None, None)
BEHIND = [GroupLag("counterfoil.ledger", 12_000, 5)]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        (
            {"payments": replace(PAYMENTS, queues=replace(QUEUES, restore_since=NOW))},
            ["A database was restored, and has yet to be recovered."],
        ),
        (
            {"readmodel": replace(READMODEL, regions=REGIONS)},
            ["Region us is 40 s behind.", "Region ap has yet to be heard from."],
        ),
        (
            {
                "ledger": CUT_OFF,
                "readmodel": replace(READMODEL, consumers=None),
                "relay": said.RelayStatus(["ledger"], None),
            },
            ["Kafka does not answer.", "Messages have waited 40 s to be published."],
        ),
        (
            {"ledger": CUT_OFF, "relay": said.RelayStatus(["ledger"], [])},
            [
                "The relay cannot publish for ledger.",
                "The ledger is not connected to Kafka.",
                "Messages have waited 40 s to be published.",
            ],
        ),
        (
            {"readmodel": errors.Unavailable("away"), "relay": said.RelayStatus([], BEHIND)},
            [
                "The read model is running, but its database does not answer.",
                "Ledger has 12,000 messages still to read.",
            ],
        ),
        (
            {"relay": errors.NotConfigured("no URL"), "payments": errors.ConnectionFailed("no")},
            ["The payments service does not answer.", "The relay could not be checked."],
        ),
        (
            {
                "ledger": replace(LEDGER, last_audit=said.Verification(NOW, NOW, 1, 1, 1)),
                "payments": replace(PAYMENTS, parked=10_000, rails=[said.RailStatus("bank", 1, 0)]),
            },
            [
                "The last audit found 1 fault.",
                "1 payment has waited over five minutes for the bank rail.",
                "10,000+ payments wait for a person.",
            ],
        ),
    ],
)
def test_causes_come_before_their_effects(changes, expected):
    assert [concern.what for concern in concerns(Seen(**WELL | changes))] == expected
