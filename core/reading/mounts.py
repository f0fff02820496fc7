"""Where file systems are mounted. This is read from /proc, so other systems show no mounts."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_TABLE = Path("/proc/self/mounts")
_ENTRY = re.compile(rb"^\S+ (\S+) (\S+) ", re.MULTILINE)
_NETWORK = re.compile(rb"nfs4?|cifs|smb3|ceph|lustre|gpfs|beegfs|afs|9p|fuse(?:\.\S+)?")


def mount_points() -> set[str]:
    """Every mount point but the root."""
    return {point for point, _ in _mounts()} - {"/"}


def network_mounts() -> tuple[str, ...]:
    """The folders where a read may wait on a server, each with a final slash."""
    return tuple(f"{point}/" for point, kind in _mounts() if _NETWORK.fullmatch(kind))


def mounts_holding(uris: Iterable[str]) -> set[str]:
    """The mount points, other than the root, under which any of these files lies."""
    folders = {uri[: uri.rfind("/") + 1] for uri in uris if uri.startswith("/")}
    prefixes = [f"{point}/" for point in mount_points()] if folders else []
    return {prefix[:-1] for prefix in prefixes if any(f.startswith(prefix) for f in folders)}


def _mounts() -> list[tuple[str, bytes]]:
    try:
        table = _TABLE.read_bytes()
    except OSError:
        return []
    entries = _ENTRY.findall(table)
    return [(os.fsdecode(point.replace(rb"\040", b" ")), kind) for point, kind in entries]
