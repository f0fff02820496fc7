"""Canonical URIs, so that an image has one name whether it is a file, a row or in an archive."""

import os
import posixpath
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes

from ..errors import UsageError

_URL = re.compile(r"(?:[a-z][a-z0-9]+::)*[a-z][a-z0-9+.-]+://", re.IGNORECASE)
# Spark writes `file:/path`.
_FILE_URL = re.compile(r"file:(?://(?:localhost)?(?=/)|(?=/[^/]))", re.IGNORECASE)
# Matches `user:password@` in a URL. A secret key may contain a slash, so `host:80/logo@2x.png` is
# told from a password only by the digits after the colon.
_PASSWORD = re.compile(r"://[^/?#:[]*:(?!:|\d+/)[^?#]*@|https?://[^/?#]*@", re.IGNORECASE)
_ROW = re.compile(r"(.+)#column=([^&#/]*)&row=([0-9]{1,18})", re.DOTALL)
_MEMBER = re.compile(r"(.+)#member=([^&#]+)(?:&offset=([0-9]{1,18}))?", re.DOTALL)
_RESERVED = re.compile(r"[%#&?\x00-\x1f]")
_UNDECODABLE = re.compile("[\ud800-\udfff]")
_SCHEME_ALIASES = {"s3a": "s3", "gcs": "gs"}


class EmbeddedRow(NamedTuple):
    """Where an image lies in a Parquet or Arrow shard. Rows count from 0."""

    shard: str
    column: str
    row: int

    @property
    def uri(self) -> str:
        """`SHARD#column=NAME&row=N`"""
        return f"{self.shard}#column={quote(self.column, safe='')}&row={self.row}"


def embedded_row(uri: str) -> EmbeddedRow | None:
    """Take apart the URI of an embedded image. Any other URI gives None."""
    match = "#column=" in uri and _ROW.fullmatch(uri)
    return EmbeddedRow(match[1], unquote(match[2]), int(match[3])) if match else None


class Member(NamedTuple):
    """Where an image lies in an archive. With the `offset` of its bytes, a tar needs no search."""

    archive: str
    name: str
    offset: int | None = None

    @property
    def uri(self) -> str:
        """`ARCHIVE#member=NAME`, and for a tar `&offset=N`.

        >>> Member("a.zip", "cats/1.jpg").uri, Member("a.tar", "../R&D.jpg", 512).uri
        ('a.zip#member=cats/1.jpg', 'a.tar#member=..%2FR%26D.jpg&offset=512')
        """
        name = _RESERVED.sub(lambda match: quote(match[0]), self.name)
        if name.startswith(("/", "..")) or posixpath.normpath(name) != name:
            name = name.replace("/", "%2F")  # So that normalising the URI as a path keeps it.
        offset = "" if self.offset is None else f"&offset={self.offset}"
        return f"{self.archive}#member={name}{offset}"


def archive_member(uri: str) -> Member | None:
    """Take apart the URI of an archive's member. Any other URI gives None."""
    if match := "#member=" in uri and _MEMBER.fullmatch(uri):
        return Member(match[1], unquote(match[2]), int(match[3]) if match[3] else None)
    return None


def container_of(uri: str) -> str | None:
    """Return the shard or archive that holds an image, or None if the URI names a whole file."""
    inside = embedded_row(uri) or archive_member(uri)
    return inside[0] if inside else None


def canonical_uri(path_or_url: str | os.PathLike[str]) -> str:
    """Return a local file's absolute real path, or else the fsspec URL."""
    text = os.fsdecode(path_or_url)
    if "\0" in text:
        raise UsageError("A path cannot hold a NUL character.")
    if (row := embedded_row(text)) and not os.path.lexists(text):
        return row._replace(shard=canonical_uri(row.shard)).uri
    if (member := archive_member(text)) and not os.path.lexists(text):
        return member._replace(archive=canonical_uri(member.archive)).uri
    if (path := local_path(text)) is not None:
        if path.startswith("~") and not os.path.lexists(path):
            path = os.path.expanduser(path)
        return local_uri(os.path.realpath(path))
    if _PASSWORD.search(text):
        raise UsageError(
            "A URL with a user name and password is refused, because URLs are stored. "
            "Give credentials in the environment or in fsspec's configuration."
        )
    scheme, _, rest = text.partition("://")
    scheme = _SCHEME_ALIASES.get(scheme.lower(), scheme.lower())
    return f"{scheme}://{rest if scheme in ('http', 'https') else rest.rstrip('/')}"


def local_uri(real_path: str) -> str:
    """Return the URI of a local real path, which is usually the path itself.

    It is a `file:` URL if the path is not valid UTF-8, or could be mistaken for the URI of a row or
    of an archive's member.
    """
    if real_path.isascii() and "#" not in real_path:
        return real_path
    is_ambiguous = _UNDECODABLE.search(real_path) or container_of(real_path)
    return Path(real_path).as_uri() if is_ambiguous else real_path


def local_path(uri: str) -> str | None:
    """Return the path of a local file, or None for a remote URL."""
    if ":/" not in uri:
        return uri
    if prefix := _FILE_URL.match(uri):
        return os.fsdecode(unquote_to_bytes(os.fsencode(uri[prefix.end() :])))
    return None if _URL.match(uri) else uri


def escape_undecodable(name: str) -> str:
    r"""Make a file name fit for JSON, by writing its undecodable bytes as `\xff`."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")
