"""An hour without the acquirer, simulated by moving the save-points' times back."""

from collections import Counter
from datetime import timedelta

import pytest

from counterfoil.payments.rails.acquirer.model import Options
from support.basics import eventually, every_item, ok
from support.outside import everything, key_of, outside_world

EACH = 10


@pytest.mark.parametrize("keys_live", [True, False])
async def test_an_hours_outage_ends_in_one_bulk_replay_with_no_double_charge(database, keys_live):
    key_lifetime = 86_400 if keys_live else 1800
    options = {"pauses": Options.model_fields["pauses"].default, "key_lifetime": key_lifetime}
    async with outside_world(database, acquirer=options) as world:
        acquirer = world.acquirer
        acquirer.retry_after = None

        async def first_copies_only(point, id):
            return point != "request" or not acquirer.calls["POST", id]

        acquirer.script.usual = "lose_answer"
        # Nothing but a first copy gets through before the outage, so no resend hears the answer.
        world.wire.lets_through = first_copies_only
        taken = [await world.charge("3.00") for _ in range(EACH)]
        taken += [await world.pay_out("acquirer", "2.00") for _ in range(EACH)]
        await eventually(lambda: len(acquirer.record) == len(taken))
        acquirer.script.usual, world.wire.lets_through = "down", everything
        never_taken = [await world.charge("5.00") for _ in range(EACH)]
        never_taken += [await world.pay_out("acquirer", "7.00") for _ in range(EACH)]

        async def all_have_parked():
            await world.skip_pauses()
            parked = await every_item(world.payments, "/v1/payments", status="needs_attention")
            return len(parked) == 4 * EACH and {p["code"] for p in parked} == {"outcome_unknown"}

        await eventually(all_have_parked)
        await world.let_pass(timedelta(hours=1))
        assert await world.balance("mina") == 1000 - EACH * (2 + 7)
        assert len(acquirer.record) == len(taken)

        acquirer.script.usual = "accept"
        acquirer.key_lifetime = key_lifetime if keys_live else 0
        posts_before = acquirer.calls.copy()
        replay = await world.payments.post("/v1/payments/replay", json={"rail": "acquirer"})
        assert ok(replay) == {"replayed": 4 * EACH}

        await world.agrees()
        since = acquirer.calls - posts_before
        taken = [await world.ends(payment) for payment in taken]
        if keys_live:
            taken += [await world.ends(payment) for payment in never_taken]
        else:
            # A key that may have been forgotten is only asked about.
            assert {method for method, _ in since} == {"GET"}
            for payment in never_taken:
                failed = await world.ends(payment, "failed")
                assert failed["code"] == "rail_unreachable" and "never received" in failed["detail"]
        assert Counter(entry.key for entry in acquirer.record) == {key_of(p): 1 for p in taken}
        assert await world.balance("mina") == 1000 + EACH * (3 - 2 + (5 - 7) * keys_live)
