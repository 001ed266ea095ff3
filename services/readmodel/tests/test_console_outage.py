import socket

import httpx

from support.basics import new_id
from support.in_process import in_process

ID, FLOAT = new_id(), "asset.float.bank.EUR"
PAGES = {
    "payments": [
        *("/parked", "/payments", f"/payments/{ID}", f"/payments/quotes/{ID}", "/files"),
        *(f"/files/{ID}", "/reconciliation", "/reconciliation/statements", "/audit", "/system"),
        *("/reconciliation/breaks", f"/reconciliation/breaks/{ID}", "/dead-letters"),
        *(f"/reconciliation/settings/{FLOAT}", "/reconciliation/matches"),
    ],
    "ledger": [
        *("/approvals", f"/approvals/{ID}", "/reports", "/reports/reserve", "/reports/reserve/csv"),
        *("/accounts", f"/accounts/{FLOAT}", "/journals", f"/journals/{ID}", "/audit"),
    ],
    "customers": ["/customers", f"/customers/{ID}", "/search?q=Mina"],
}


async def test_each_page_says_which_service_is_down(database):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        urls = dict.fromkeys(PAGES, f"http://127.0.0.1:{deaf.getsockname()[1]}")
        async with in_process(database, "readmodel", urls=urls) as services:
            transport = httpx.ASGITransport(services.apis["readmodel"])
            browser = httpx.AsyncClient(transport=transport, base_url="http://console")
            await browser.post("/sign-in/link", headers={"X-Token": database.token()})
            for service, paths in PAGES.items():
                for path in paths:
                    page = await browser.get(path)
                    assert f"The {service} service did not answer" in page.text, path
            assert "queues cannot be read" in (await browser.get("/overview/waiting")).text
