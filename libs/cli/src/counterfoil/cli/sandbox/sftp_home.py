"""The simulated SFTP server's folders and keys, which are wanted where it does not run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

HOST, USER = "127.0.0.1", "sandbox"


def home(root: Path) -> Path:
    """Payment files go into its `inbox`."""
    return root / "home"


def prepare(root: Path) -> None:
    """Make the folders and the two keys, unless they are there."""
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home(root) / "inbox").mkdir(parents=True, exist_ok=True)
    for path in (root / "host_key", root / "client_key"):
        if not path.with_suffix(".pub").exists():
            import asyncssh  # slow to load, and needed only the first time

            key = asyncssh.generate_private_key("ssh-ed25519")
            path.touch(mode=0o600)
            key.write_private_key(path)
            key.write_public_key(path.with_suffix(".pub"))


def sender_settings(root: Path, port: int, accounts: Sequence[str] = ("*",)) -> dict[str, Any]:
    """One of the files rail's `senders`. The server need not be running."""
    prepare(root)
    return {
        "host": HOST,
        "port": port,
        "username": USER,
        "key_file": str(root / "client_key"),
        "host_key": (root / "host_key.pub").read_text().strip(),
        "accounts": ",".join(accounts),
    }
