from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite(
    "support.basics",
    "support.books",
    "support.console",
    "support.local_stack",
    "support.releases",
    "support.released_faults",
)

from counterfoil.cli.stack.folder import Folder  # noqa: E402
from counterfoil.cli.stack.services import EVERY  # noqa: E402
from support.books import Books  # noqa: E402
from support.console import browsing  # noqa: E402
from support.given import chosen_servers  # noqa: E402
from support.image import installed  # noqa: E402
from support.in_process import in_process  # noqa: E402
from support.local_stack import local_stack  # noqa: E402
from support.releases import RELEASED, ROOT, source_of  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("servers"))
    with folder.claim(sandbox=True), ExitStack() as stack:
        servers = chosen_servers(folder, stack)
        try:
            servers.start_postgres()
            yield servers
        finally:
            servers.stop()


@pytest.fixture(scope="session")
def kafka(servers):
    """aiokafka's connection arguments."""
    return servers.start_kafka()


@pytest.fixture
async def database(servers):
    async with servers.new_database() as database:
        yield database


@pytest.fixture
async def ledger(database):
    """The ledger alone: what it publishes stays in its outbox."""
    async with in_process(database, "ledger") as services:
        yield services


@pytest.fixture
async def books(ledger):
    return await _with_accounts(ledger)


@pytest.fixture
async def bank(database):
    """All five services, with the same accounts as `books` in `bank.books`."""
    async with in_process(database, *EVERY) as services:
        services.books = await _with_accounts(services)
        yield services


@pytest.fixture
def stack(tmp_path):
    """A local stack that has not been started yet."""
    with local_stack(tmp_path) as stack:
        yield stack


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo bank in one process, shared by a file's tests."""
    with local_stack(tmp_path_factory.mktemp("demo")) as stack:
        yield stack.up("--demo", "--one-process")


@pytest.fixture
def released(tmp_path):
    """The folder that holds the last release's source."""
    if not (ROOT / ".git").exists():
        pytest.skip("the released source comes from git, and this is not a clone")
    return source_of(RELEASED, tmp_path / "released")


@pytest.fixture(scope="session")
def image():
    with installed() as image:
        yield image


@pytest.fixture
async def page():
    async with browsing() as page:
        yield page


async def _with_accounts(services):
    books = Books(services.ledger)
    await books.open("float", "mina", "omar")
    return books
