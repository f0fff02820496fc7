"""Listing the members of tar and zip archives, and reading them in place.

Nothing is extracted, so a member's name is never used as a path.
"""

import os
import posixpath
import tarfile
import threading
import weakref
import zipfile
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import BinaryIO, NamedTuple

from ..errors import MissingFileError, ReadError
from .remote import open_file
from .timeouts import result_or_error
from .uris import Member, escape_undecodable

_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_COMPRESSED_SIGNATURES = (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_BYTES_PER_LOCK = 4 << 20
"""A thread releases an archive's lock after reading this many bytes, so that others can read."""
_DAMAGED = "not a tar or zip archive, or one that is damaged or half written"


class ArchiveFile(NamedTuple):
    """A file in an archive."""

    name: str
    size: int
    offset: int | None
    """Where its bytes begin in a tar."""
    checksum: int | None
    """Its CRC-32 in a zip."""


class Archive:
    """An open archive. No member of more than `limit` bytes is read."""

    def __init__(self, uri: str, limit: int) -> None:
        self._uri, self._limit = uri, limit
        self._lock = threading.Lock()

    @cached_property
    def _file(self) -> BinaryIO:
        file = open_file(self._uri)
        weakref.finalize(self, file.close)
        return file

    @cached_property
    def _zip(self) -> zipfile.ZipFile | None:
        """The zip's directory, which is parsed once. None for a tar."""
        self._file.seek(0)
        start = self._file.read(8)
        if start.startswith(_COMPRESSED_SIGNATURES):
            raise ReadError("a compressed tar cannot be read in place; decompress it to a .tar")
        try:
            return zipfile.ZipFile(self._file) if start.startswith(_ZIP_SIGNATURES) else None
        except zipfile.BadZipFile as error:
            raise ReadError(_DAMAGED) from error

    def files(self) -> Iterator[ArchiveFile]:
        """Yield the files in the order in which they are stored."""
        if self._zip is None:
            yield from self._tar_files()
            return
        # Of several members with one name, the last one counts.
        for info in {info.filename: info for info in self._zip.infolist()}.values():
            if not info.is_dir():
                yield ArchiveFile(info.filename, info.file_size, None, info.CRC)

    def read(self, file: ArchiveFile) -> bytes:
        """Return the bytes of one of `files`."""
        if file.offset is None:
            return self._read_zipped(file.name)
        require_small(file.size, self._limit)
        self._file.seek(file.offset)
        if len(data := self._file.read(file.size)) < file.size:
            raise ReadError(_DAMAGED)
        return data

    def read_some(self, members: Sequence[Member]) -> list[bytes | ReadError]:
        """Read members in order, stopping after the first error or after `_BYTES_PER_LOCK` bytes.

        The caller asks again for the rest. It may be called from several threads.
        """
        found: list[bytes | ReadError] = []
        size = 0
        with self._lock:
            read = self._read_tarred if self._zip is None else lambda m: self._read_zipped(m.name)
            for member in members:
                found.append(data := result_or_error(partial(read, member)))
                if isinstance(data, ReadError) or (size := size + len(data)) > _BYTES_PER_LOCK:
                    break
        return found

    def _tar_files(self) -> Iterator[ArchiveFile]:
        self._file.seek(0)
        try:
            with tarfile.TarFile(fileobj=self._file) as tar:
                end = 0
                for info in tar:
                    end = info.offset_data + (info.size if info.isreg() else 0)
                    if info.isreg() and not info.issparse():
                        yield ArchiveFile(
                            _normalised_name(info.name), info.size, info.offset_data, None
                        )
        except tarfile.TarError as error:
            raise ReadError(_DAMAGED) from error
        # `tarfile` stops silently at a damaged header or in a truncated file, so check that the
        # last member is followed by the block of zeros that ends a complete archive.
        self._file.seek(end + -end % tarfile.BLOCKSIZE)
        if self._file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise ReadError(_DAMAGED)

    def _read_tarred(self, member: Member) -> bytes:
        if member.offset is None:
            if not (named := [file for file in self.files() if file.name == member.name]):
                raise MissingFileError("the archive has no such member")
            return self.read(named[-1])
        self._file.seek(max(0, member.offset - tarfile.BLOCKSIZE))
        try:
            block = self._file.read(tarfile.BLOCKSIZE)
            header = tarfile.TarInfo.frombuf(block, tarfile.ENCODING, "surrogateescape")
        except tarfile.HeaderError:
            header = None
        # A long or non-ASCII name is stored in an extended header before this one, so only a short
        # ASCII name can be compared with what this header says.
        is_short = member.name.isascii() and len(member.name) < tarfile.LENGTH_NAME - len("./")
        if header is None or (is_short and _normalised_name(header.name) != member.name):
            raise MissingFileError("the archive no longer has the member at that offset")
        return self.read(ArchiveFile(member.name, header.size, member.offset, None))

    def _read_zipped(self, name: str) -> bytes:
        assert self._zip
        try:
            info = self._zip.getinfo(name)
        except KeyError:
            raise MissingFileError("the archive has no such member") from None
        require_small(info.file_size, self._limit)
        if info.flag_bits & 1:
            raise ReadError("it is encrypted")
        # For other methods, `zipfile` sets no bound on what a few bytes may expand to.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ReadError("it is compressed by a method other than Deflate; zip it again")
        with self._zip.open(info) as file:
            # Asking for no more than the stated size also stops a member that understates it.
            return file.read(info.file_size)


def read_members(
    members: Sequence[Member], stamp: str, limit: int, call: Callable[..., list[bytes | ReadError]]
) -> Iterator[bytes | ReadError]:
    """Yield the bytes of each member of one archive, or the error that reading it gave.

    Args:
        members: All in the same archive.
        stamp: The archive's change stamp. An archive that has changed is opened again.
        limit: The size in bytes of the largest member to read.
        call: Runs each blocking read, which lets the caller give it a timeout.
    """
    archive = _cached_archive(members[0].archive, limit, stamp, os.getpid())
    done = 0
    while done < len(members):
        found = result_or_error(partial(call, partial(archive.read_some, members[done:])))
        if isinstance(found, ReadError):
            # The members after it would each repeat the same failing, or hanging, read.
            _cached_archive.cache_clear()
            found = [found] * (len(members) - done)
        yield from found
        done += len(found)


def require_small(size: int, limit: int) -> None:
    """Refuse a file of too many bytes."""
    if size > limit:
        raise ReadError(f"the file is over the limit of {limit:,} bytes")


@lru_cache(maxsize=8)
def _cached_archive(uri: str, limit: int, _stamp: str, _process: int) -> Archive:
    """Keep an archive open between tasks.

    The unused arguments are part of the cache key: a changed archive is opened again, and a forked
    process does not share its parent's file position.
    """
    return Archive(uri, limit)


def _normalised_name(name: str) -> str:
    return escape_undecodable(posixpath.normpath(name))
