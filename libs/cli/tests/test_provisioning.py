"""The ACLs that `provision` would make, and its work as a managed server's administrator."""

import pytest

from counterfoil.cli.acls import Access, subscriptions
from counterfoil.cli.failure import Failure
from counterfoil.cli.provisioning import provision_postgres
from counterfoil.common.database import connected
from counterfoil.common.messages import topics
from counterfoil.common.messages.topics import Naming, Subscription
from support.basics import new_id

EU = Naming("eu", ("us",))


def allowed(access, user, operation, kind):
    return {
        grant.name + "*" * grant.is_prefix
        for grant in access.grants()
        if (grant.user, grant.operation, grant.kind) == (user, operation, kind)
    }


def test_every_subscription_belongs_to_a_service():
    defined = {each for each in vars(topics).values() if isinstance(each, Subscription)}
    granted = {each for its in subscriptions(EU).values() for each in its}
    assert granted == defined | {topics.crossings_into("eu")}


def test_a_region_writes_only_its_own_topics_and_only_through_its_relay():
    access = Access(EU, services=True)
    writes = [grant for grant in access.grants() if grant.operation == "write"]
    assert {grant.user for grant in writes} == {"counterfoil-eu-outbox-relay"}
    assert all(grant.name.startswith("eu.") for grant in writes)
    assert "eu.payments.crossings.us" in {grant.name for grant in writes}
    ledgers = {"eu.ledger.commands.*", "eu.ledger.events"}
    assert allowed(access, "counterfoil-eu-ledger", "read", "topic") == ledgers
    assert "us.payments.crossings.eu" in allowed(access, "counterfoil-eu-payments", "read", "topic")
    assert "us.ledger.events" in allowed(access, "counterfoil-eu-readmodel", "read", "topic")


def test_an_outsider_gets_its_own_topic_and_groups():
    access = Access(EU, producers=["us"], users={"us": "CN=cards,O=Shop"})
    assert allowed(access, "CN=cards,O=Shop", "write", "topic") == {"eu.ledger.commands.us"}
    assert allowed(access, "CN=cards,O=Shop", "read", "topic") == {"eu.ledger.events"}
    assert allowed(access, "CN=cards,O=Shop", "read", "group") == {"us", "us_*"}


@pytest.mark.parametrize("name", ["payments", "counterfoil-ledger", "*", "a.b", "a_b", ""])
def test_an_outsider_cannot_take_our_names_or_a_wildcard(name):
    with pytest.raises(Failure):
        Access(producers=[name])


@pytest.mark.parametrize("users", [{"cards": "*"}, {"cards": ""}, {"card": "x"}, {"ledger": "x"}])
def test_a_mistaken_user_is_refused(users):
    with pytest.raises(Failure, match="--user"):
        Access(producers=["cards"], users=users)


async def test_an_administrator_need_not_be_a_superuser(database):
    admin, role = (f"{name}_{new_id()[:8]}" for name in ("admin", "service"))
    rights = f"CREATE ROLE {admin} LOGIN CREATEROLE CREATEDB PASSWORD 'x'"
    await database.sql("postgres", rights)
    await database.sql("postgres", f"ALTER DATABASE {database.name} OWNER TO {admin}")
    place = database.dsn("postgres").partition("@")[2]
    dsn = f"postgresql://{role}:y@{place}"
    for _ in range(2):
        await provision_postgres(f"postgresql://{admin}:x@{place}", {"another": dsn})
    async with connected(dsn, "another") as connection:
        await connection.execute("CREATE TABLE own ()")
        assert await connection.fetchval("SELECT current_schema()") == "another"
