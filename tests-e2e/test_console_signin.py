from playwright.async_api import expect

from support.basics import eventually


async def test_links_sign_in_with_their_role_until_signed_out(stack, page):
    stack.up("--one-process")
    home = stack.status["urls"]["readmodel"]
    await page.goto(f"{home}/#token=forged")
    await expect(page.get_by_role("alert")).to_contain_text("not valid")
    await page.goto(stack.output.partition("Dashboard: ")[2].strip())
    await expect(page.locator(".person small")).to_have_text("Admin")
    assert (page.url, await page.evaluate("document.cookie")) == (f"{home}/", "")
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_role("heading", name="You are signed out")).to_be_visible()

    assert stack.run("rotate-key").returncode == 0
    link = stack.run("token", "--role", "approver", "--subject", "second", "--link").stdout
    assert stack.run("token", "--role", "boss").stderr.count("There is no role boss") == 1

    # The services look for a new key at most every few seconds.
    async with stack.client("readmodel") as readmodel:
        headers = {"Authorization": f"Bearer {link.partition('#token=')[2].strip()}"}

        async def knows_the_key():
            return (await readmodel.get("/v1/book", headers=headers)).is_success

        await eventually(knows_the_key)
    await page.goto(link)
    await expect(page.locator(".person span")).to_have_text("secondApprover")
