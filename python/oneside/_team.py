"""Teams and their collectives."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from typing import Literal, NoReturn, SupportsIndex, TypeVar

from . import _core
from ._arguments import Buffer, Stream
from ._core import HOST, integer
from ._job import Job

ReduceOp = Literal["sum", "prod", "min", "max", "and", "or", "xor"]
Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_Self = TypeVar("_Self", bound="Team")


class Team:
    """Some of a job's PEs, in an order.

    Every member makes the same collective calls in the same order, one at a time, on the same part
    of the same symmetric arrays. Arrays are contiguous, and a block is an equal share of one.
    """

    def __init__(self, job: Job, handle: int, name: str | None = None) -> None:
        self._job = job
        self._handle = handle
        self._predefined = name is None
        self._name = name or str(handle)  # The same on all members, and on no other team.
        self._splits = 0
        self._state = _core.Team(job, handle)
        self._pes = _core.members(handle)
        self._rank = self._pes.index(job.rank)
        self._size = len(self._pes)

    @property
    def rank(self) -> int:
        """This PE's rank in the team."""
        return self._rank

    @property
    def size(self) -> int:
        """The number of members."""
        return self._size

    @property
    def pes(self) -> tuple[int, ...]:
        """The members' ranks in the world, by their ranks here."""
        return self._pes

    @property
    def handle(self) -> int:
        """The team's `nvshmem_team_t`, for a kernel."""
        self._state.require_usable()
        return self._handle

    def __repr__(self) -> str:
        return f"<oneside.{type(self).__name__}: rank {self._rank} of {self._size}>"

    def __copy__(self: _Self) -> _Self:
        return self

    def __deepcopy__(self: _Self, memo: object) -> _Self:
        """A copy of a model that holds a team shares that team."""
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a team belongs to this process and cannot be pickled; leave it out")

    def barrier(self, *, stream: Stream = None) -> None:
        """Completes every member's earlier puts, gets, signals and atomics, and waits for all.

        With no `stream`, the calling thread waits too, unless a CUDA graph is being captured.
        """
        self._state.require_usable()
        job = self._job
        handle = job.stream(stream)
        if job.needs_quiet:
            job.quiet(handle)
        _core.barrier(self._state, handle)
        if handle != HOST and stream is None and not job.is_capturing(handle):
            job.finish(handle, "a barrier", None)

    def allreduce(
        self, dest: Buffer, source: Buffer = None, *, op: ReduceOp = "sum", stream: Stream = None
    ) -> None:
        """Combines the members' `source` into every member's `dest`, or `dest` in place.

        Both are symmetric. All members get the same bits. The bitwise operators are for integers.
        """
        _core.allreduce(self._state, dest, source, op, stream)

    def reducescatter(
        self, dest: Buffer, source: Buffer, *, op: ReduceOp = "sum", stream: Stream = None
    ) -> None:
        """Combines block `i` of the members' symmetric `source` into member `i`'s `dest`."""
        _core.reducescatter(self._state, dest, source, op, stream)

    def broadcast(
        self, dest: Buffer, source: Buffer = None, *, root: SupportsIndex = 0, stream: Stream = None
    ) -> None:
        """Copies the root's `source`, or its `dest`, into every member's symmetric `dest`.

        `source` is any array, and the other members' is not looked at.
        """
        _core.broadcast(self._state, dest, source, root, stream)

    def allgather(self, dest: Buffer, source: Buffer, *, stream: Stream = None) -> None:
        """Copies member `i`'s `source` into block `i` of every member's symmetric `dest`.

        `source` is any array, and may be that very block.
        """
        _core.allgather(self._state, dest, source, stream)

    def alltoall(self, dest: Buffer, source: Buffer, *, stream: Stream = None) -> None:
        """Copies block `j` of member `i`'s `source` into block `i` of member `j`'s `dest`.

        `dest` is symmetric. `source` is any other array on the same device.
        """
        _core.alltoall(self._state, dest, source, stream)

    def load(
        self, dest: Buffer, path: Path, *, offset: SupportsIndex = 0, stream: Stream = None
    ) -> int:
        """Fills every member's symmetric `dest` with the file's bytes from `offset` on.

        Each member reads only its share. It returns the count of bytes, which is less than `dest`
        holds if the file ends first. On a failure every member gets the same OSError.
        """
        start = integer("offset", offset)
        if not 0 <= start < 1 << 63:
            raise ValueError(f"offset is {start}; give a position in the file, in bytes")
        return _bytes_moved(_core.load(self._state, dest, _encoded(path), start, stream), path)

    def save(self, source: Buffer, path: Path, *, stream: Stream = None) -> int:
        """Replaces the file with the members' `source`s, in rank order, and returns its size.

        `source` is any array, of any size. A kill at any moment leaves the old file or the whole
        new one. On a failure every member gets the same OSError.
        """
        return _bytes_moved(_core.save(self._state, source, _encoded(path), stream), path)

    def split(self, ranks: Iterable[SupportsIndex]) -> Team | None:
        """Makes a team of the members with these `ranks`, in that order; the others get None.

        Every member of this team calls it, with the same `ranks`.
        """
        self._state.require_usable()
        picked = [self._state.member("a rank", rank) for rank in ranks]
        if not picked or len(set(picked)) != len(picked):
            raise ValueError(f"the ranks are {picked}; give at least one, and none twice")
        name = self._name_a_child()
        stride = picked[1] - picked[0] if len(picked) > 1 else 1
        if picked == list(range(picked[0], picked[-1] + stride, stride)):
            handle = _core.split_strided(self._handle, picked[0], stride, len(picked))
        elif self._rank in picked:
            digest = hashlib.blake2b(f"{name} {picked}".encode(), digest_size=7).digest()
            unique, rank = 1 + int.from_bytes(digest, "little"), picked.index(self._rank)
            handle = _core.gather_team(self._handle, unique, len(picked), rank)
        else:
            return None
        return None if handle == _core.TEAMS["none"] else Team(self._job, handle, name)

    def split_2d(self, row_length: SupportsIndex) -> tuple[Team, Team]:
        """Lays the members out in rows, and returns this PE's row and its column. Collective."""
        self._state.require_usable()
        length = integer("row_length", row_length)
        if length < 1:
            raise ValueError(f"row_length is {length}; give 1 or more")
        name = self._name_a_child()
        row, column = _core.split_2d(self._handle, min(length, self._size))
        return (
            Team(self._job, row, f"{name} row {self._rank // length}"),
            Team(self._job, column, f"{name} column {self._rank % length}"),
        )

    def destroy(self) -> None:
        """Gives a team back, once this PE's GPU is idle. A second call does nothing."""
        if self._predefined:
            raise ValueError("only a team from split or split_2d can be destroyed")
        if self._state.exists and self._job.heap.open:
            self._job.heap.finish_gpu()
            _core.destroy_team(self._handle)
        self._state.exists = False

    def __enter__(self: _Self) -> _Self:
        self._state.require_usable()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self._predefined:
            return
        # After an exception, this PE may be in a collective that the others will never join.
        if error is None or (isinstance(error, Exception) and not self._job.context):
            self.destroy()
        self._state.exists = False

    def _name_a_child(self) -> str:
        self._splits += 1
        return f"{self._name}/{self._splits}"


def _encoded(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"the path {path!r} has a null byte; name a file")
    return encoded


def _bytes_moved(result: int, path: Path) -> int:
    if result < 0:
        raise OSError(-result, os.strerror(-result), os.fspath(path))
    return result
