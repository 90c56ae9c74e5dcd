"""Collectives on contiguous tensors, which pass through symmetric memory in pieces."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from .. import _core
from .._team import Team
from .._world import World
from ._tensors import Reduction, as_bytes
from ._work import StreamQueue, ThreadQueue

ALIGNMENT = 256


def clear(world: World, word: torch.Tensor) -> None:
    """Zeroes this PE's copy of a signal, ahead of all that this thread or stream does next."""
    world.signal(word, 0, world.rank) if word.is_cuda else word.zero_()


class Workspace:
    """Symmetric memory, and the queue of the operations that use it.

    Groups may share one. Peers touch it only while this rank is in an operation with them, and the
    queue lets it be in one at a time.
    """

    def __init__(self, world: World, memory: torch.Tensor, signals: torch.Tensor) -> None:
        self.memory = memory
        self.ready, self.filled = signals  # Each has a word for every PE.
        self.queue = StreamQueue(world) if memory.is_cuda else ThreadQueue()
        self.groups = 0


class Collectives:
    """Those of one group. All tensors are contiguous, and on the heap's device."""

    def __init__(self, world: World, team: Team, workspace: Workspace) -> None:
        self._world = world
        self._team = team
        self._space = workspace
        self._memory = memory = workspace.memory
        self.staged = _core.StagedCollectives(team._state, memory.data_ptr(), memory.nbytes)

    def allreduce(self, reduction: Reduction, dest: torch.Tensor, source: torch.Tensor) -> None:
        self._reduce(False, reduction, dest, source)

    def reducescatter(self, reduction: Reduction, dest: torch.Tensor, source: torch.Tensor) -> None:
        self._reduce(True, reduction, dest, source)

    def broadcast(self, root: int, row: torch.Tensor) -> None:
        self.staged.broadcast(row.data_ptr(), row.nbytes, root)

    def allgather(self, dest: torch.Tensor, source: torch.Tensor) -> None:
        self.staged.gather(False, dest.data_ptr(), source.data_ptr(), source.nbytes)

    def alltoall(self, dest: torch.Tensor, source: torch.Tensor) -> None:
        block = source.nbytes // self._team.size
        self.staged.gather(True, dest.data_ptr(), source.data_ptr(), block)

    def exchange(
        self, dests: Sequence[torch.Tensor | None], sources: Sequence[torch.Tensor | None]
    ) -> None:
        """An all-to-all of any sizes, which only the two ends of each transfer need know.

        For each piece the receiver says that its slot is free, by the size that it expects, and the
        sender fills the slot. Every signal is back at zero afterwards, so a graph can replay this.
        """
        world, space, pes, me = self._world, self._space, self._team.pes, self._team.rank
        slot = len(self._memory) // len(pes) // ALIGNMENT * ALIGNMENT
        later = [(me + step) % len(pes) for step in range(1, len(pes))]
        incoming = [(r, as_bytes(row)) for r in reversed(later) if (row := dests[r]) is not None]
        outgoing = [(r, as_bytes(row)) for r in later if (row := sources[r]) is not None]
        if (own_dest := dests[me]) is not None and (own_source := sources[me]) is not None:
            own_dest.copy_(own_source)
        for start in range(0, max((len(row) for _, row in incoming + outgoing), default=0), slot):
            incoming = [(rank, row) for rank, row in incoming if len(row) > start]
            outgoing = [(rank, row) for rank, row in outgoing if len(row) > start]
            world.fence()
            for rank, row in incoming:
                world.signal(space.ready[world.rank], len(row), pes[rank])
            for rank, row in outgoing:
                self._consume(space.ready[pes[rank]], len(row))
                piece = row[start : start + slot]
                place = self._memory[me * slot : me * slot + len(piece)]
                world.put_signal(place, piece, space.filled[world.rank], 1, pes[rank])
            for rank, row in incoming:
                self._consume(space.filled[pes[rank]], 1)
                piece = row[start : start + slot]
                piece.copy_(self._memory[rank * slot : rank * slot + len(piece)])

    def barrier(self) -> None:
        on_gpu = self._memory.is_cuda
        self._team.barrier(stream=torch.cuda.current_stream() if on_gpu else None)

    def _consume(self, word: torch.Tensor, value: int) -> None:
        self._world.wait(word, "==", value)
        clear(self._world, word)

    def _reduce(
        self, scatters: bool, reduction: Reduction, dest: torch.Tensor, source: torch.Tensor
    ) -> None:
        if reduction.factor is not None:
            source = reduction.scaled(source)
        self.staged.reduce(
            scatters, dest.data_ptr(), source.data_ptr(), dest.nbytes, dest.dtype, reduction.op
        )
        if reduction.divisor is not None:
            reduction.divide(dest)
