import pytest

from counterfoil.customers.customers import search
from support.basics import every_item, new_id, ok
from support.in_process import in_process

NAMES = [
    "Zoë Müller",
    "Łukasz O\u2019Brien-Weiß",
    "Иван Петров",
    "王小明",
    "Liam Muller",
    "Ali 100%",
]


async def create(bank, name):
    return ok(await bank.customers.post("/v1/customers", json={"id": new_id(), "name": name}))


@pytest.mark.parametrize("nearest", [1, 5000])
async def test_part_of_a_name_is_found_whatever_its_case_or_accents(database, monkeypatch, nearest):
    monkeypatch.setattr(search, "_NEAREST", nearest)
    async with in_process(database, "customers") as bank:
        made = [await create(bank, name) for name in NAMES]

        async def found(**query):
            customers = await every_item(bank.customers, "/v1/customers", limit=1, **query)
            return [NAMES.index(customer["name"]) for customer in customers]

        for name, expected in {
            "MÜLL": [0, 4],
            "ulle zoe\u0308": [0],
            "lukasz o'brien weiss": [1],
            "петров": [2],
            "ivan": [2],
            "小明": [3],
            "li": [4],
            "l": [1, 4],
            "muller ivan": [],
            "%": [],
        }.items():
            assert await found(name=name) == expected, name
            assert await found(name=name, order="newest") == expected[::-1], name
        assert await found(reference=made[2]["reference"]) == [2]
        ok(await bank.customers.patch(f"/v1/customers/{made[0]['id']}", json={"name": NAMES[2]}))
        assert (await found(name="zoe"), await found(name="ivan")) == ([], [2, 2])


async def test_an_account_leads_to_its_holder_however_it_is_named(bank):
    customer, body = await create(bank, "Mina"), {"id": new_id(), "currency": "EUR"}
    account = ok(await bank.customers.post(f"/v1/customers/{customer['id']}/accounts", json=body))

    async def holders(**query):
        return ok(await bank.customers.get("/v1/customers/holders", params=query))["holders"]

    (holder,) = await holders(account=[account["code"], "asset.float.bank.EUR"])
    assert (holder["customer"], holder["account_number"]) == (customer, "10000001")
    assert await holders(id=account["id"].upper()) == [holder]
    for number in ("10000001", "99-00-01 1000 0001", holder["iban"].lower()):
        assert await holders(number=number) == [holder]
    for number in ("1000000", "99-00-02 10000001", "GB00CFOL99000110000001", "\0", ""):
        assert await holders(number=number) == []
