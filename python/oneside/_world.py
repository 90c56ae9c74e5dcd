"""The team of all PEs, which also owns the job."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NoReturn, SupportsIndex

from . import _core, _lifecycle
from ._arguments import Stream
from ._array import Array, as_shape, device_name
from ._atomics import Atomics
from ._core import Error, dtype_of, integer
from ._job import Job
from ._kernels import module_of
from ._team import Team
from ._transfers import Transfers
from ._waits import Waits

Shape = SupportsIndex | Iterable[SupportsIndex]

_MAX_AXES = 32
_MAX_BYTES = 1 << 60


class World(Team, Transfers, Atomics, Waits):
    """This PE's part in a job, from `oneside.init`. It is also the team of all PEs.

    With the heap on a GPU, a call goes on `stream`, by default the current one, and returns at
    once. A call that returns a value, or is given an array in host memory, first waits for that
    stream and is done on return. With the heap in host memory, every call is done on return.
    """

    def __init__(self, job: Job) -> None:
        super().__init__(job, _core.TEAMS["world"])
        self._node = Team(job, _core.TEAMS["node"])
        self._shared = Team(job, _core.TEAMS["shared"])

    @property
    def device(self) -> str:
        """Where the heap is, as PyTorch spells it: "cpu" or "cuda:N"."""
        return device_name(self._job)

    @property
    def node(self) -> Team:
        """The PEs of this PE's node. Under `oneside run`, a node has one PE for each GPU."""
        return self._node

    @property
    def shared(self) -> Team:
        """The PEs whose memory is mapped here, so that `Array.peer` can view it."""
        return self._shared

    def zeros(self, shape: Shape, dtype: object = "float32") -> Array:
        """Makes a symmetric array of zeros. Every PE calls it, with the same size.

        `dtype` is a name such as "bfloat16", or a dtype of NumPy or PyTorch. If there is no room,
        every PE gets MemoryError and the job goes on.
        """
        return self._allocate(shape, dtype, True)

    def empty(self, shape: Shape, dtype: object = "float32") -> Array:
        """As `zeros`, with whatever the memory held."""
        return self._allocate(shape, dtype, False)

    def synchronize(self, *, timeout: float | None = None, stream: Stream = None) -> None:
        """Waits for the stream. Unlike PyTorch's and CuPy's, this wait ends on Ctrl-C."""
        self._job.require_open()
        self._job.finish(self._job.stream(stream), "synchronize", timeout)

    def attach(self, code: Any) -> None:
        """Lets the kernels of `code` call the device API. Call it before their first launch.

        `code` is a `cupy.RawModule` or `RawKernel`, a `CUmodule` or `CUlibrary` of `cuda.bindings`,
        or a CUmodule as an integer, compiled with `oneside.compile_options()`.
        """
        job = self._job
        job.require_open()
        if not job.context:
            raise Error("this job's heap is in host memory, so it has no kernels; run it on a GPU")
        job.refuse_capture(job.stream(None), "attach")
        handle, is_library, keeper = module_of(code)
        _core.set_up_module(handle, is_library, True)
        if keeper is not None:
            job.modules[handle] = keeper

    def finalize(self) -> None:
        """Waits for this PE's GPU and for every PE, and ends the job.

        The end of a `with` block does it for you, and so does an exit with status 0. Views of its
        arrays stay readable and writable. A second call does nothing.
        """
        _lifecycle.finalize(self._job)

    def abort(self, status: SupportsIndex = 1) -> NoReturn:
        """Ends every PE at once, with that exit status."""
        number = integer("status", status)
        if not 0 <= number <= 255:
            raise ValueError(f"status is {number}; give 0 to 255")
        self._job.require_open()
        _lifecycle.abort(number)

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None or _lifecycle.exit_status(error) == 0:
            self.finalize()
        else:
            _lifecycle.abandon(self._job, error)

    def _allocate(self, shape: Shape, spelling: object, zeroed: bool) -> Array:
        job = self._job
        job.require_open()
        lengths, dtype = as_shape(shape), dtype_of(spelling)
        if min(lengths, default=0) < 0 or len(lengths) > _MAX_AXES:
            raise ValueError(f"the shape is {lengths}; give up to {_MAX_AXES} lengths of 0 or more")
        if math.prod(length or 1 for length in lengths) * dtype.width > _MAX_BYTES:
            raise MemoryError(f"no memory can hold {lengths} of {dtype.name}")
        job.refuse_capture(job.stream(None), "an allocation")
        block = job.heap.allocate(math.prod(lengths) * dtype.width, zeroed)
        return Array(job, block, job.rank, block.address, dtype, lengths, owns=True)
