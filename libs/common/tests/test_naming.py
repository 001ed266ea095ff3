"""Regions in the settings, on Kafka, and in account numbers."""

import pytest
from pydantic import ValidationError

from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.common.messages import topics
from counterfoil.common.regions import home_of
from counterfoil.common.settings import Settings
from support.regions import MINA, OMAR, REGIONS

EU, US = (Settings(region=region, regions=REGIONS) for region in REGIONS)


def test_one_region_keeps_the_plain_names():
    naming = Settings(region="emea", reference_prefix="EU").naming
    assert naming.topic("ledger.events") == "ledger.events"
    assert naming.subscription(topics.READMODEL) is topics.READMODEL


def test_only_the_read_model_and_the_crossings_hear_another_region():
    def heard(subscription):
        names = "ledger.events", "ledger.commands.shop", *map(topics.crossings, REGIONS)
        every = [topics.of_region(at, name) for at in ("", "eu", "us", "eu-2") for name in names]
        return list(filter(EU.naming.subscription(subscription).covers, every))

    assert heard(topics.LEDGER) == ["eu.ledger.commands.shop"]
    assert heard(topics.PAYMENTS) == heard(topics.CUSTOMERS) == ["eu.ledger.events"]
    assert heard(topics.READMODEL) == ["eu.ledger.events", "us.ledger.events"]
    assert heard(topics.crossings_into("eu")) == ["us.payments.crossings.eu"]
    assert US.naming.subscription(topics.READMODEL).group == "us.counterfoil.readmodel"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"region": "ap"}, "does not name this region"),
        ({"reference_prefix": "XX"}, "REFERENCE_PREFIX differs"),
        ({"sort_code": "990002"}, "SORT_CODE differs"),
        ({"regions": REGIONS | {"ap": {"prefix": "EU", "sort_code": "990003"}}}, "a prefix of"),
        ({"regions": REGIONS | {"ap": {"prefix": "AP", "sort_code": "990002"}}}, "a sort_code of"),
        ({"regions": REGIONS | {"bank": {"sort_code": "990003"}}}, "can be called bank"),
    ],
)
def test_regions_that_could_collide_are_refused(changes, cause):
    with pytest.raises((Problem, ValidationError), match=cause):
        Settings(**{"region": "eu", "regions": REGIONS} | changes)


def test_an_accounts_code_iban_and_sort_code_show_its_region():
    eu, us = Directory(EU), Directory(US)
    assert eu.iban(MINA) != us.iban(OMAR)
    named = us.iban(OMAR), "99-00-02 70000001", eu.iban(MINA), "70000001"
    assert [eu.account(name, "EUR") for name in named] == [OMAR, OMAR, MINA, MINA]
    codes = OMAR, "asset.loan.EU10000002.EUR", "liability.customer.USer.EUR", "asset.float.US.EUR"
    assert [home_of(code, EU.regions) for code in codes] == ["us", "eu", None, None]
