"""Waits and tests on this PE's own memory."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, SupportsIndex

from . import _core
from ._arguments import Buffer, Stream
from ._job import Job

Comparison = Literal["==", "!=", "<", "<=", ">", ">="]
Operand = SupportsIndex | Iterable[SupportsIndex]
Mask = Iterable[object] | None


class Waits:
    _job: Job

    def wait(
        self,
        words: Buffer,
        cmp: Comparison,
        value: Operand,
        *,
        where: Mask = None,
        timeout: float | None = None,
        stream: Stream = None,
    ) -> None:
        """Waits until `word cmp value` has held for each of `words`, as in `wait(flag, ">=", 3)`.

        `words` are this PE's copy of symmetric integers of 16 to 64 bits. `value` is one integer,
        or one for each word. `where` has a truth value for each word, and leaves out the false.

        On a GPU it is the stream that waits. With a `timeout`, in seconds, it is the calling
        thread, and TimeoutError ends the wait; `math.inf` is allowed.
        """
        _core.wait_or_test(self._job, "wait", words, cmp, value, where, timeout, stream)

    def wait_any(
        self,
        words: Buffer,
        cmp: Comparison,
        value: Operand,
        *,
        where: Mask = None,
        timeout: float | None = None,
        stream: Stream = None,
    ) -> int | None:
        """As `wait`, until one word is right. Returns its index, or None if there are no words."""
        index: int | None = _core.wait_or_test(
            self._job, "wait_any", words, cmp, value, where, timeout, stream
        )
        return index

    def wait_some(
        self,
        words: Buffer,
        cmp: Comparison,
        value: Operand,
        *,
        where: Mask = None,
        timeout: float | None = None,
        stream: Stream = None,
    ) -> list[int]:
        """As `wait_any`, and returns the indices of all the words that are right by then."""
        indices: list[int] = _core.wait_or_test(
            self._job, "wait_some", words, cmp, value, where, timeout, stream
        )
        return indices

    def test(
        self,
        words: Buffer,
        cmp: Comparison,
        value: Operand,
        *,
        where: Mask = None,
        stream: Stream = None,
    ) -> bool:
        """Whether all of `words` are right now. The arguments are those of `wait`."""
        return bool(_core.wait_or_test(self._job, "test", words, cmp, value, where, None, stream))

    def test_any(
        self,
        words: Buffer,
        cmp: Comparison,
        value: Operand,
        *,
        where: Mask = None,
        stream: Stream = None,
    ) -> int | None:
        """The index of a word that is right now, or None."""
        index: int | None = _core.wait_or_test(
            self._job, "test_any", words, cmp, value, where, None, stream
        )
        return index

    def test_some(
        self,
        words: Buffer,
        cmp: Comparison,
        value: Operand,
        *,
        where: Mask = None,
        stream: Stream = None,
    ) -> list[int]:
        """The indices of the words that are right now."""
        indices: list[int] = _core.wait_or_test(
            self._job, "test_some", words, cmp, value, where, None, stream
        )
        return indices
