"""Who may still touch which symmetric memory.

Freeing only marks a block on this PE. The next allocation, which is collective anyway, takes back
the blocks that every PE has freed and of which no PE has a view. So a free never waits, an
exception on one PE cannot put the PEs out of step, and a stale view never shows another array.
"""

from __future__ import annotations

import struct
import weakref
from collections import Counter

from . import _core


class Pin:
    """Every exported view holds its block's pin."""

    __slots__ = ("__weakref__",)


class Block(_core.Block):
    """One allocation."""

    __slots__ = ("_pin", "number")

    def __init__(self, number: int, address: int, nbytes: int) -> None:
        super().__init__(address, nbytes)
        self.number = number  # The same on every PE.
        self._pin: weakref.ref[Pin] | None = None

    def pin(self) -> Pin:
        pin = self._pin() if self._pin else None
        if pin is None:
            pin = Pin()
            self._pin = weakref.ref(pin)
        return pin

    @property
    def viewed(self) -> bool:
        return self._pin is not None and self._pin() is not None


class Heap(_core.Heap):
    """The blocks of one job. Making it binds the GPU, which is collective."""

    def __init__(self) -> None:
        super().__init__()
        self._made = 0
        self._freed: dict[int, Block] = {}  # By number.
        # The numbers of freed blocks that have no view here, until the other PEs are told.
        self._unused: list[int] = []
        self._unused_on: Counter[int] = Counter()  # By number, how many PEs have said so.

    def allocate(self, nbytes: int, zeroed: bool) -> Block:
        """Collective."""
        self._agree(nbytes)
        address = _core.allocate(max(nbytes, 1), zeroed)
        self._made += 1
        block = Block(self._made, address, nbytes)
        self.add(block)
        return block

    def free(self, block: Block) -> None:
        if block.live:
            block.live = False
            self._freed[block.number] = block
            # This pin goes at once, unless a view holds it too.
            weakref.finalize(block.pin(), self._unused.append, block.number).atexit = False

    def finish_gpu(self, timeout: float | None = None) -> None:
        """Waits for all of this PE's kernels and copies."""
        if self.context:
            _core.finish_gpu(self.context, timeout)

    @property
    def viewed(self) -> bool:
        return any(block.viewed for block in self.blocks())

    def _agree(self, nbytes: int) -> None:
        """Checks the size against the other PEs', and takes back what no PE uses."""
        unused = self._unused.copy()  # A view may go at any moment, and add to it.
        if unused:
            self.finish_gpu()
        mine = struct.pack(f"{1 + len(unused)}Q", nbytes, *unused)
        told = [memoryview(theirs).cast("Q") for theirs in _core.exchange(mine)]
        del self._unused[: len(unused)]
        named = [number for theirs in told for number in theirs[1:]]
        self._unused_on.update(named)
        for number in sorted(set(named)):
            if self._unused_on[number] == len(told):
                del self._unused_on[number]
                block = self._freed.pop(number)
                _core.free(block.address)
                self.remove(block)
        for pe, theirs in enumerate(told):
            if theirs[0] != told[0][0]:
                raise ValueError(
                    f"PE 0 allocates {told[0][0]} bytes and PE {pe} allocates {theirs[0]}; "
                    "every PE must make the same arrays in the same order"
                )
