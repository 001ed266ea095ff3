"""What the local stack's payments service is told about its rails."""

import json
import secrets
from pathlib import Path
from typing import Any

from counterfoil.cli.sandbox import sftp_home
from counterfoil.cli.stack.folder import Addresses, Folder, write_private
from counterfoil.cli.stack.ports import HOST, SANDBOX, SFTP

ACQUIRER_PATH = "/acquirer"
CALLBACK_PATH = "/v1/rails/acquirer/callbacks"

# So that someone who is watching sees a retry within seconds, and a payment park within a minute.
_PAUSES = [1, 2, 3, 5, 10, 15]
_BRISK: dict[str, dict[str, Any]] = {
    "acquirer": {"timeout": 3, "pauses": _PAUSES},
    "bank": {"pauses": [3, *_PAUSES[1:]]},
    "files": {"quiet_seconds": 1, "poll_seconds": 1},
}


def settings(addresses: Addresses) -> dict[str, dict[str, Any]]:
    """The user's own. In the sandbox they tune a rail, and never lead it to a real counterparty."""
    given, state = _given(), addresses.folder.state()
    if not state.sandbox:
        return given
    others = {name: options for name, options in given.items() if name not in _BRISK}
    return others | {
        name: _BRISK[name] | given.get(name, {}) | ours
        for name, ours in (_simulated(addresses) if state.simulated else {}).items()
    }


def home(folder: Folder) -> Path:
    (folder.path / "sandbox").mkdir(mode=0o700, exist_ok=True)
    return folder.path / "sandbox"


def sftp_root(folder: Folder) -> Path:
    return home(folder) / "sftp"


def acquirer_secrets(folder: Folder) -> dict[str, str]:
    path = home(folder) / "secrets.json"
    if not path.exists():
        made = {
            "api_key": secrets.token_hex(24),
            "callback_secret": f"whsec_{secrets.token_hex(24)}",
        }
        write_private(path, json.dumps(made, indent=2))
    found: dict[str, str] = json.loads(path.read_bytes())
    return found


def describe(addresses: Addresses) -> dict[str, Any]:
    root = sftp_root(addresses.folder)
    return {
        "url": addresses.url(SANDBOX),
        "sftp": {
            "folder": str(sftp_home.home(root)),
            "host": HOST,
            "port": addresses.port(SFTP),
            "username": sftp_home.USER,
            "key_file": str(root / "client_key"),
        },
    }


def _given() -> dict[str, dict[str, Any]]:
    """Only COUNTERFOIL_RAILS is read. `counterfoil status` has no use for these imports."""
    from pydantic_settings import BaseSettings

    from counterfoil.common.settings import Settings

    class RailsSettings(BaseSettings):
        model_config = Settings.model_config

        rails: dict[str, dict[str, Any]] = {}

    return RailsSettings().rails


def _simulated(addresses: Addresses) -> dict[str, dict[str, Any]]:
    """By rail, the settings that lead it to its simulator."""
    from counterfoil.cli.sandbox import bank

    folder = addresses.folder
    sender = sftp_home.sender_settings(sftp_root(folder), addresses.port(SFTP))
    return {
        "acquirer": {"url": addresses.url(SANDBOX) + ACQUIRER_PATH, **acquirer_secrets(folder)},
        "bank": {"bic": bank.BIC},
        "files": {"senders": {"sandbox": sender}},
    }
