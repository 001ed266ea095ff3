"""A backup is a folder: a dump for each service, and a manifest, which is written last."""

import hashlib
import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec

from counterfoil.cli.failure import Failure
from counterfoil.cli.stack.folder import SERVICES, write_private

FORMAT = 1
_MANIFEST = "manifest.json"


@dataclass
class Manifest:
    format: int
    id: str
    taken_at: datetime
    # Whether all the services were dumped from one snapshot.
    one_moment: bool
    sandbox: bool
    region: str
    # By service, its dump's SHA-256.
    dumps: dict[str, str]


def dump_of(folder: Path, service: str) -> Path:
    return folder / f"{service}.dump"


def create(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise Failure(f"{folder} is not empty. Name a new folder for each backup.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)


def digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def finish(folder: Path, manifest: Manifest) -> None:
    write_private(folder / _MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)).decode())
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def check(folder: Path) -> Manifest:
    """Reads every byte, so that nothing is replaced by a backup that cannot be loaded."""
    if not (folder / _MANIFEST).is_file():
        raise Failure(
            f"{folder} has no {_MANIFEST}: it is not a backup, or one that was cut short."
        )
    try:
        manifest = msgspec.json.decode((folder / _MANIFEST).read_bytes(), type=Manifest)
    except ValueError as error:
        raise Failure(f"{folder / _MANIFEST} is damaged: {error}") from None
    if manifest.format != FORMAT:
        raise Failure(f"{folder} was made by a later Counterfoil. Restore it with that version.")
    for service in SERVICES:
        dump = dump_of(folder, service)
        if not dump.is_file():
            raise Failure(f"{dump} is missing.")
        if digest(dump) != manifest.dumps.get(service):
            raise Failure(f"{dump} is damaged: it is not as the manifest says.")
    return manifest
