"""A customer's SFTP server, and a payments process that collects from it."""

from contextlib import asynccontextmanager

from lxml import etree

from counterfoil.cli.sandbox.sftp_home import home, sender_settings
from support.basics import eventually
from support.books import code
from support.files import XML, read_report
from support.in_process import in_process


class Customer:
    """The other side's view: its server's folders."""

    def __init__(self, root, server):
        self.home = home(root)
        self.server = server
        self.settings = sender_settings(root, server.port, [code("mina")])

    def send(self, name, content):
        (self.home / "inbox" / ".coming").write_bytes(content)
        (self.home / "inbox" / ".coming").rename(self.home / "inbox" / name)

    def names(self, folder):
        return sorted(path.name for path in self.home.glob(f"{folder}/*"))

    async def report(self, name, folder="done"):
        (path,) = await eventually(lambda: list(self.home.glob(f"{folder}/*-{name}")))
        return read_report((self.home / "reports" / f"{path.name}.pain002.xml").read_bytes())

    def append(self, path, content):
        with path.open("ab") as file:
            file.write(content)

    async def notice(self, name):
        """The status and the words of the report that says why a file waits."""
        path = self.home / "reports" / f"{name}.waiting.pain002.xml"
        await eventually(path.exists)
        return read_report(path.read_bytes()), words_of(path)


def words_of(report):
    return " ".join(each.text for each in etree.parse(report).iter(f"{XML}AddtlInf"))


@asynccontextmanager
async def collector(bank, senders, **options):
    quick = {"poll_seconds": 0.02, "quiet_seconds": 0.05, "timeout_seconds": 5}
    rails = {"files": quick | options | {"senders": senders}}
    async with in_process(bank.database, "payments", parts=["files"], rails=rails) as services:
        yield services
