"""A disk for the stack's data that can be made full, without filling the machine's."""

import os
import resource
import shutil
import subprocess
from contextlib import contextmanager, suppress

import psutil

_SIZE = "size=8g"


class OwnDisk:
    """A tmpfs under the data folder. Making one takes root."""

    means = "ENOSPC, on a tmpfs that holds the data folder"

    def __init__(self, path):
        self._path = path

    @contextmanager
    def full(self, servers):
        ballast = self._path / "ballast"
        with ballast.open("wb", buffering=0) as file:
            self._resize(f"size={shutil.disk_usage(self._path).used + (8 << 20)}")
            with suppress(OSError):
                while True:
                    file.write(bytes(4096))
        try:
            yield
        finally:
            self._resize(_SIZE)
            ballast.unlink()

    def _resize(self, size):
        subprocess.run(["mount", "-o", f"remount,{size}", self._path], check=True)


class LimitedFiles:
    """For a user who may not mount: the servers' writes fail, until they are started again."""

    means = "EFBIG, by RLIMIT_FSIZE on PostgreSQL and Kafka"

    @contextmanager
    def full(self, servers):
        self._limit(servers, 0)
        try:
            yield
        finally:
            self._limit(servers, resource.RLIM_INFINITY)

    def _limit(self, servers, size):
        for process in servers():
            with suppress(psutil.NoSuchProcess):
                process.rlimit(psutil.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@contextmanager
def disk_at(path, fillable):
    """After a failure, what the tmpfs held is kept beside it."""
    path.mkdir(parents=True)
    mount = ["mount", "-t", "tmpfs", "-o", _SIZE, "chaos", path]
    if not fillable or os.geteuid() or subprocess.run(mount, check=False).returncode:
        yield LimitedFiles()
        return
    try:
        yield OwnDisk(path)
    except Exception:
        shutil.copytree(path, path.with_name("kept"), symlinks=True)
        raise
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)
