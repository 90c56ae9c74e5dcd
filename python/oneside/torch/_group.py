"""The process group, as PyTorch calls it. Each method checks its arguments and queues the rest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import torch
import torch.distributed as dist
from torch import Tensor

from ._collectives import Collectives
from ._membership import Membership, Options, digest, join
from ._messages import KEYS
from ._tensors import Operands, Reduction, is_plain, reduction_of, require_alike, require_usable
from ._work import JoinedWork, StreamQueue, StreamWork, Work

_SUM = dist.ReduceOp.SUM
_REAL = {torch.float16, torch.bfloat16, torch.float32, torch.float64}


def create_group(given: Any, options: object) -> ProcessGroup:
    ranks = list(given.global_ranks_in_group or range(given.group_size))
    # Programs pass NCCL's options to whichever backend they have.
    chosen = options if isinstance(options, Options) else Options()
    membership = join(ranks, given.group_rank, given.store, given.timeout, chosen)
    return ProcessGroup(membership, given.group_id, ranks, given.group_rank, given.store)


class ProcessGroup(dist.ProcessGroup):
    """It is written in Python so that it is tied to no release of PyTorch. Where releases name a
    method differently, it has all the names."""

    supports_splitting = supports_coalescing = False

    def __init__(
        self, membership: Membership, name: str, ranks: Sequence[int], rank: int, store: dist.Store
    ) -> None:
        super().__init__(rank, len(ranks))
        self._membership = membership
        self._name = name
        self._description = "undefined"
        self._store = store
        self._rank, self._size = rank, len(ranks)
        self._key = digest(name, *ranks)
        self._team, self._workspace = membership.add_group(name, ranks, rank, store)
        self._run = Collectives(membership.world, self._team, self._workspace)
        self._coalesced: list[Work] | None = None
        self._is_open = True

    # Reductions

    def allreduce(self, tensors: list[Tensor] | Tensor, opts: Any = None) -> Work:
        tensor = _only(tensors)
        # DDP's call comes in the middle of a backward pass that is often bound by the CPU, and
        # finds its caches cold. So it runs as little code as it can.
        if (
            type(opts) is dist.AllreduceOptions
            and tensor.dtype in _REAL
            and isinstance(queue := self._workspace.queue, StreamQueue)
            and opts.asyncOp
            and opts.reduceOp == _SUM
            and self._is_open
            and self._coalesced is None
            and is_plain(tensor, self._membership.device)
        ):
            return queue.start_sum(self._run.staged, tensor)
        call = partial(self._run.allreduce, self._reduction(opts, tensor))
        return self._submit_one(call, tensor, tensor, opts)

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Any = None) -> Work:
        reductions = [self._reduction(opts, tensor) for tensor in tensors]

        def body(operands: Operands) -> None:
            for tensor, reduction in zip(tensors, reductions, strict=True):
                row = operands.write(tensor, reads=True)
                self._run.allreduce(reduction, row, row)

        return self._submit(body, tensors, [], opts)

    def reduce(self, tensors: list[Tensor], opts: Any) -> Work:
        tensor, root = _only(tensors), self._root(opts)
        reduction = self._reduction(opts, tensor)

        def body(operands: Operands) -> None:
            self._reduce_to(root, reduction, operands, tensor, operands.read(tensor))

        return self._submit(body, [tensor], [], opts)

    def _reduce_to(
        self, root: int, reduction: Reduction, operands: Operands, dest: Tensor, row: Tensor
    ) -> None:
        total = torch.empty_like(row)
        self._run.allreduce(reduction, total, row)
        if root == self._rank:
            operands.write(dest).copy_(total)

    def reduce_scatter_single(self, dest: Tensor, source: Tensor, opts: Any = None) -> Work:
        require_alike("the input", source, dest, self._size)
        call = partial(self._run.reducescatter, self._reduction(opts, dest))
        return self._submit_one(call, dest, source, opts)

    def reduce_scatter_single_coalesced(
        self, dests: list[Tensor], sources: list[Tensor], opts: Any = None
    ) -> Work:
        for dest, source in zip(dests, sources, strict=True):
            require_alike("the input", source, dest, self._size)
        reductions = [self._reduction(opts, dest) for dest in dests]

        def body(operands: Operands) -> None:
            for dest, source, reduction in zip(dests, sources, reductions, strict=True):
                self._run.reducescatter(reduction, operands.write(dest), operands.read(source))

        return self._submit(body, dests, sources, opts)

    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced

    def reduce_scatter(
        self, dests: list[Tensor], sources: list[list[Tensor]], opts: Any = None
    ) -> Work:
        dest = _only(dests)
        blocks = self._one_for_each_rank("the input list", _only(sources), dest)
        reduction = self._reduction(opts, dest)

        def body(operands: Operands) -> None:
            rows = [operands.read(block) for block in blocks]
            if _are_even(rows):
                self._run.reducescatter(reduction, operands.write(dest), torch.cat(rows))
                return
            for root, row in enumerate(rows):
                self._reduce_to(root, reduction, operands, dest, row)

        return self._submit(body, [dest], blocks, opts)

    # Collectives that move bytes

    def broadcast(self, tensors: list[Tensor] | Tensor, opts: Any = None) -> Work:
        tensor, root = _only(tensors), self._root(opts)

        def body(operands: Operands) -> None:
            row = operands.read(tensor) if root == self._rank else operands.write(tensor)
            self._run.broadcast(root, row)

        return self._submit(body, [tensor], [], opts)

    def all_gather_single(self, dest: Tensor, source: Tensor, opts: Any = None) -> Work:
        require_alike("the output", dest, source, self._size)
        return self._submit_one(self._run.allgather, dest, source, opts)

    def all_gather_single_coalesced(
        self, dests: list[Tensor], sources: list[Tensor], opts: Any = None
    ) -> Work:
        for dest, source in zip(dests, sources, strict=True):
            require_alike("the output", dest, source, self._size)

        def body(operands: Operands) -> None:
            for dest, source in zip(dests, sources, strict=True):
                self._run.allgather(operands.write(dest), operands.read(source))

        return self._submit(body, dests, sources, opts)

    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced

    def allgather(self, dests: list[list[Tensor]], sources: list[Tensor], opts: Any = None) -> Work:
        return self._allgather([_only(dests)], [_only(sources)], opts)

    def allgather_coalesced(
        self, dests: list[list[Tensor]], sources: list[Tensor], opts: Any = None
    ) -> Work:
        """Its lists of outputs are by rank, not by input."""
        return self._allgather([list(each) for each in zip(*dests, strict=True)], sources, opts)

    def _allgather(self, lists: list[list[Tensor]], sources: list[Tensor], opts: Any) -> Work:
        for blocks, source in zip(lists, sources, strict=True):
            self._one_for_each_rank("the output list", blocks, source)

        def body(operands: Operands) -> None:
            for blocks, source in zip(lists, sources, strict=True):
                own, rows = operands.read(source), [operands.write(block) for block in blocks]
                if _are_even(rows):
                    gathered = own.new_empty(self._size, len(own))
                    self._run.allgather(gathered, own)
                    for row, values in zip(rows, gathered, strict=True):
                        row.copy_(values)
                else:
                    self._run.exchange(rows, [own] * self._size)

        return self._submit(body, [block for blocks in lists for block in blocks], sources, opts)

    def all_to_all_single(
        self,
        dest: Tensor,
        source: Tensor,
        dest_splits: Sequence[int],
        source_splits: Sequence[int],
        opts: Any = None,
    ) -> Work:
        require_alike("the output", dest, source, None)
        dest_counts = self._counts("output", dest, dest_splits)
        source_counts = self._counts("input", source, source_splits)
        if dest_counts[self._rank] != source_counts[self._rank]:
            raise ValueError(
                f"this rank sends itself {source_counts[self._rank]} elements and expects "
                f"{dest_counts[self._rank]}; check the splits and the sizes of the tensors"
            )
        if not (dest_splits or source_splits):
            return self._submit_one(self._run.alltoall, dest, source, opts)

        def body(operands: Operands) -> None:
            to, given = operands.write(dest), operands.read(source)
            self._run.exchange(to.split(dest_counts), given.split(source_counts))

        return self._submit(body, [dest], [source], opts)

    alltoall_base = all_to_all_single

    def alltoall(self, dests: list[Tensor], sources: list[Tensor], opts: Any = None) -> Work:
        self._one_for_each_rank("the input list", sources)
        self._one_for_each_rank("the output list", dests, sources[self._rank])
        return self._exchange(dests, sources, opts)

    def gather(self, dests: list[list[Tensor]], sources: list[Tensor], opts: Any) -> Work:
        source = _only(sources)
        blocks = self._roots_list("the gather list", dests, source, opts)
        return self._exchange(blocks, self._only_for_root(source, opts), opts)

    def gather_single(self, dest: Tensor, source: Tensor, opts: Any) -> Work:
        if self._root(opts) != self._rank:
            return self.gather([], [source], opts)
        require_alike("the output", dest, source, self._size)

        def body(operands: Operands) -> None:
            rows = operands.write(dest).view(self._size, source.numel()).unbind()
            self._run.exchange(rows, self._only_for_root(operands.read(source), opts))

        return self._submit(body, [dest], [source], opts)

    def scatter(self, dests: list[Tensor], sources: list[list[Tensor]], opts: Any) -> Work:
        dest = _only(dests)
        blocks = self._roots_list("the scatter list", sources, dest, opts)
        return self._exchange(self._only_for_root(dest, opts), blocks, opts)

    def _exchange(
        self, dests: Sequence[Tensor | None], sources: Sequence[Tensor | None], opts: Any
    ) -> Work:
        def body(operands: Operands) -> None:
            self._run.exchange(
                [None if dest is None else operands.write(dest) for dest in dests],
                [None if source is None else operands.read(source) for source in sources],
            )

        outputs, inputs = ([t for t in side if t is not None] for side in (dests, sources))
        return self._submit(body, outputs, inputs, opts)

    def barrier(self, opts: Any = None) -> Work:
        work = self._submit(lambda _: self._run.barrier(), [], [], opts)
        if isinstance(work, StreamWork) and not torch.cuda.is_current_stream_capturing():
            work.holds_up_thread = self._membership.world.synchronize
        return work

    # Messages

    def send(self, tensors: list[Tensor], peer: int, tag: int) -> Work:
        self._admit(tensors)
        sender = self._membership.sender(self._team.pes[self._member("the destination", peer)])
        return self._note(sender.send(1 + (self._key + tag) % KEYS, _only(tensors)))

    def recv(self, tensors: list[Tensor], peer: int, tag: int) -> Work:
        self._admit(tensors)
        receiver = self._membership.receiver(self._team.pes[self._member("the source", peer)])
        return self._note(receiver.receive(1 + (self._key + tag) % KEYS, _only(tensors)))

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> NoReturn:
        raise NotImplementedError("the oneside backend cannot receive from any source; pass src")

    def split_group(self, *arguments: object, **options: object) -> NoReturn:
        raise NotImplementedError("the oneside backend has no split_group; use new_group")

    # What PyTorch asks of a group besides

    def getBackendName(self) -> str:
        return "oneside"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def get_group_store(self) -> dist.Store:
        return self._store

    @property
    def _device_types(self) -> list[torch.device]:
        return [torch.device(kind) for kind in sorted({"cpu", self._membership.device.type})]

    def _get_backend(self, device: torch.device) -> ProcessGroup:
        return self

    def _start_coalescing(self, device: torch.device) -> None:
        self._coalesced = []

    def _end_coalescing(self, device: torch.device) -> Work:
        parts, self._coalesced = self._coalesced, None
        return JoinedWork(parts or [])

    def shutdown(self) -> None:
        if self._is_open:
            self._is_open = False
            self._membership.remove_group(self._team, self._workspace)

    def abort(self) -> NoReturn:
        raise NotImplementedError(
            "the oneside backend cannot abort one group; oneside.torch.get_world().abort() ends "
            "the job"
        )

    # Arguments

    def _admit(self, tensors: Sequence[Tensor]) -> None:
        if not self._is_open:
            raise ValueError("this process group has been destroyed; make a new one")
        require_usable(tensors, self._membership.device)

    def _submit(
        self,
        body: Callable[[Operands], None],
        outputs: list[Tensor],
        inputs: list[Tensor],
        opts: Any,
    ) -> Work:
        self._admit(outputs + inputs)

        def run() -> None:
            operands = Operands(self._membership.device)
            with torch.inference_mode():
                body(operands)
                operands.finish()

        waits = not getattr(opts, "asyncOp", True)
        return self._note(self._workspace.queue.submit(run, outputs, inputs, waits))

    def _submit_one(
        self, call: Callable[[Tensor, Tensor], None], dest: Tensor, source: Tensor, opts: Any
    ) -> Work:
        """For the calls of a training step, which is often bound by the CPU."""
        device, in_place = self._membership.device, source is dest
        inputs = [] if in_place else [source]
        if self._is_open and is_plain(dest, device) and (in_place or is_plain(source, device)):
            waits = not getattr(opts, "asyncOp", True)
            work = partial(call, dest, source)
            return self._note(self._workspace.queue.submit_anywhere(work, [dest], inputs, waits))

        def body(operands: Operands) -> None:
            row = operands.write(dest, reads=in_place)
            call(row, row if in_place else operands.read(source))

        return self._submit(body, [dest], inputs, opts)

    def _note(self, work: Work) -> Work:
        if self._coalesced is not None:
            self._coalesced.append(work)
        return work

    def _reduction(self, opts: Any, tensor: Tensor) -> Reduction:
        op = dist.ReduceOp.SUM if opts is None else getattr(opts, "reduceOp", opts)
        return reduction_of(op, tensor.dtype, self._size)

    def _member(self, name: str, rank: int) -> int:
        if not 0 <= rank < self._size:
            raise ValueError(f"{name} is {rank}; this group has ranks 0 to {self._size - 1}")
        return rank

    def _root(self, opts: Any) -> int:
        return self._member("the root", getattr(opts, "rootRank", opts or 0))

    def _one_for_each_rank(
        self, name: str, blocks: list[Tensor], own: Tensor | None = None
    ) -> list[Tensor]:
        """This rank's block must be like `own`."""
        if len(blocks) != self._size:
            raise ValueError(
                f"{name} has {len(blocks)} tensors; give {self._size}, one for each rank"
            )
        for rank, block in enumerate(blocks if own is not None else ()):
            require_alike(f"tensor {rank} of {name}", block, own, 1 if rank == self._rank else None)
        return blocks

    def _roots_list(
        self, name: str, lists: list[list[Tensor]], own: Tensor, opts: Any
    ) -> Sequence[Tensor | None]:
        if self._root(opts) != self._rank:
            return [None] * self._size
        return self._one_for_each_rank(name, _only(lists), own)

    def _only_for_root(self, tensor: Tensor, opts: Any) -> list[Tensor | None]:
        return [tensor if rank == opts.rootRank else None for rank in range(self._size)]

    def _counts(self, side: str, tensor: Tensor, splits: Sequence[int]) -> list[int]:
        """The elements for each rank. Splits count along the first axis."""
        rows = tensor.shape[0] if tensor.dim() != 0 else 1
        splits = splits or [rows // self._size] * self._size
        if len(splits) != self._size or min(splits) < 0 or sum(splits) != rows:
            raise ValueError(
                f"the {side} has {rows} rows, which do not divide as {list(splits)}; "
                f"give {self._size} split sizes that add up to {rows}"
            )
        return [split * (tensor.numel() // (rows or 1)) for split in splits]


def _only(items: Any) -> Any:
    """PyTorch wraps most arguments in lists of one."""
    if isinstance(items, Tensor):
        return items
    if len(items) != 1:
        raise NotImplementedError("the oneside backend takes one tensor for each rank in a call")
    return items[0]


def _are_even(rows: Sequence[Tensor]) -> bool:
    return len({row.numel() for row in rows}) == 1
