"""Puts, gets and signals."""

from __future__ import annotations

from typing import Literal, SupportsIndex

from . import _core
from ._arguments import Buffer, Stream
from ._job import Job

SignalOp = Literal["set", "add"]


class Transfers:
    _job: Job

    def put(
        self,
        dest: Buffer,
        source: Buffer,
        pe: SupportsIndex,
        *,
        blocking: bool = True,
        stream: Stream = None,
    ) -> None:
        """Copies `source`, which is any array, into PE `pe`'s copy of the symmetric `dest`.

        They have the same dtype and size, and either may be strided. The data is sure to have
        arrived after `quiet` or a barrier. Unless `blocking`, leave `source` unchanged until then.
        """
        _core.put(self._job, dest, source, pe, blocking, stream)

    def get(
        self,
        dest: Buffer,
        source: Buffer,
        pe: SupportsIndex,
        *,
        blocking: bool = True,
        stream: Stream = None,
    ) -> None:
        """Copies PE `pe`'s copy of the symmetric `source` into `dest`, which is any array.

        They have the same dtype and size, and either may be strided. Unless `blocking`, `dest` is
        ready only after `quiet` or a barrier.
        """
        _core.get(self._job, dest, source, pe, blocking, stream)

    def put_signal(
        self,
        dest: Buffer,
        source: Buffer,
        signal: Buffer,
        value: SupportsIndex,
        pe: SupportsIndex,
        *,
        op: SignalOp = "set",
        blocking: bool = True,
        stream: Stream = None,
    ) -> None:
        """A contiguous `put`, then a `signal`. A PE that sees the signal sees the data."""
        _core.put_signal(self._job, dest, source, signal, value, pe, op, blocking, stream)

    def signal(
        self,
        signal: Buffer,
        value: SupportsIndex,
        pe: SupportsIndex,
        *,
        op: SignalOp = "set",
        stream: Stream = None,
    ) -> None:
        """Sets, or adds to, PE `pe`'s copy of `signal`: one symmetric uint64 or int64.

        It orders nothing. To announce earlier puts, call `fence` first, or use `put_signal`.
        """
        _core.signal(self._job, signal, value, pe, op, stream)

    def fence(self, *, stream: Stream = None) -> None:
        """Keeps this PE's earlier puts, signals and atomics to a PE ahead of its later ones."""
        self._job.require_open()
        _core.fence(self._job.stream(stream))

    def quiet(self, *, stream: Stream = None) -> None:
        """Completes this PE's earlier puts, gets, signals and atomics."""
        self._job.quiet(self._job.stream(stream))
