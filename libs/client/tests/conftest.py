from types import SimpleNamespace
from uuid import uuid4

import httpx
import pytest

from counterfoil.client import Client
from support.local_stack import local_stack


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with local_stack(tmp_path_factory.mktemp("client")) as stack:
        yield stack.up("--one-process", "--sandbox")


@pytest.fixture
def client(running):
    with Client(running.status["urls"], running.token, http=httpx.Client(trust_env=False)) as it:
        yield it


@pytest.fixture
def accounts(client):
    """Accounts of this test's own. Mina has 100.00."""
    own = uuid4().hex[:8]
    codes = SimpleNamespace(
        prefix=f"liability.customer.{own}.",
        float=f"asset.float.{own}.EUR",
        mina=f"liability.customer.{own}.mina.EUR",
        omar=f"liability.customer.{own}.omar.EUR",
    )
    for code in (codes.float, codes.mina, codes.omar):
        client.accounts.open(code)
    client.journals.transfer(codes.float, codes.mina, "100")
    return codes
