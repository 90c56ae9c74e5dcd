"""The library's calls. Addresses, contexts, teams' handles and streams' handles are integers.

An argument of type `object` is the user's, and is checked. Calls that can wait release the GIL,
and raise what a signal handler raises.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

from . import _heap

VERSION: str
HOST: int  # In place of a stream: the call is done on return.
TEAMS: dict[str, int]

class Error(RuntimeError):
    """The job or the node is in no state to do what was asked."""

# Arguments

class DType:
    name: str
    width: int
    typestr: str  # As in NumPy's array interface.

def dtype_of(spelling: object, /) -> DType:
    """Takes a name, a Python type, or a dtype of NumPy, CuPy or PyTorch."""

def integer(name: str, value: object, /) -> int: ...

# The job

class Job:
    rank: int
    size: int
    needs_quiet: bool  # Whether a call that is not blocking may be under way.
    def __init__(self, heap: Heap, /) -> None:
        """The caller keeps `heap` alive."""
    def require_open(self) -> None: ...
    def pe(self, pe: object, /) -> int: ...
    def stream(self, stream: object, /) -> int:
        """Where a call runs: a handle, or HOST."""
    def is_capturing(self, handle: int, /) -> bool: ...
    def refuse_capture(self, handle: int, what: str, /) -> None: ...
    def finish(self, handle: int, what: str, timeout: object, /) -> None:
        """Waits for a stream, on behalf of `what`."""
    def quiet(self, handle: int, /) -> None:
        """Completes the calls on that stream, and those that did not go to a stream."""
    def release_arrays(self) -> None:
        """Lets go of the local sides of all calls, once nothing runs any more."""

def wants_host_memory() -> bool: ...
def checks_are_on() -> bool: ...
def unique_id() -> bytes: ...
def start(communicator: int, unique_id: bytes, rank: int, size: int, /) -> None:
    """From the address of an MPI_Comm; else, given a size, from the id; else from the launcher."""

def calls_in_flight() -> int: ...
def require_in_step() -> None:
    """Raises unless the world's next collective can begin."""

def finalize() -> None: ...
def finalize_at_exit() -> None:
    """Has a job that is still open finalized once Python has ended, if the exit status is 0."""

def global_exit(status: int, /) -> NoReturn: ...

# Memory

class Block:
    address: int
    live: bool
    def __init__(self, address: int, nbytes: int, /) -> None: ...

class Heap:
    context: int  # 0 in host memory.
    gpu: int
    open: bool
    def add(self, block: _heap.Block, /) -> None: ...
    def remove(self, block: Block, /) -> None: ...
    def blocks(self) -> list[_heap.Block]: ...
    def close(self) -> None:
        """For the end of the job. No block is live afterwards."""
    def unmap(self) -> None: ...

class ArrayView:
    _address: int
    _count: int
    _stride: int | None  # In elements; None if there is no single one.
    _dtype: DType
    _pe: int
    def __init__(
        self,
        heap: Heap,
        block: Block,
        pe: int,
        address: int,
        dtype: DType,
        shape: Sequence[int],
        strides: Sequence[int],
        /,
    ) -> None:
        """The caller keeps `heap` and `block` alive."""
    def _require_live(self) -> None: ...
    def _export(
        self,
        shape: Sequence[int],
        strides: Sequence[int],
        device: tuple[int, int],
        owner: object,
        /,
    ) -> Any:
        """An object with `__dlpack__`, whose consumers keep `owner` alive."""

def exchange(mine: bytes, /) -> list[bytes]: ...
def allocate(nbytes: int, zeroed: bool, /) -> int: ...
def free(address: int, /) -> None: ...
def peer_address(address: int, pe: int, /) -> int: ...

# The GPU

def has_context() -> bool: ...
def gpu_count() -> int: ...
def select_gpu(index: int, /) -> None: ...
def order_streams(context: int, leader: int, follower: int, /) -> None: ...
def finish_gpu(context: int, timeout: float | None, /) -> None: ...
def set_up_module(handle: int, is_library: bool, joining: bool, /) -> None: ...

# Between two PEs

def put(
    job: Job, dest: object, source: object, pe: object, blocking: object, stream: object, /
) -> None: ...
def get(
    job: Job, dest: object, source: object, pe: object, blocking: object, stream: object, /
) -> None: ...
def put_signal(
    job: Job,
    dest: object,
    source: object,
    signal: object,
    value: object,
    pe: object,
    op: object,
    blocking: object,
    stream: object,
    /,
) -> None: ...
def signal(
    job: Job, signal: object, value: object, pe: object, op: object, stream: object, /
) -> None: ...
def atomic(
    job: Job, op: str, word: object, value: object, expected: object, pe: object, stream: object, /
) -> Any: ...
def atomic_update(
    job: Job, op: object, fetches: bool, word: object, value: object, pe: object, stream: object, /
) -> Any: ...
def wait_or_test(
    job: Job,
    method: str,
    words: object,
    cmp: object,
    value: object,
    where: object,
    timeout: object,
    stream: object,
    /,
) -> Any:
    """Returns what that method of the World does."""

def fence(handle: int, /) -> None: ...

# Teams

class Team:
    exists: bool
    def __init__(self, job: Job, handle: int, /) -> None:
        """The caller keeps `job` alive."""
    def require_usable(self) -> None: ...
    def member(self, name: str, rank: object, /) -> int: ...

def barrier(team: Team, handle: int, /) -> None: ...
def allreduce(team: Team, dest: object, source: object, op: object, stream: object, /) -> None: ...
def reducescatter(
    team: Team, dest: object, source: object, op: object, stream: object, /
) -> None: ...
def broadcast(
    team: Team, dest: object, source: object, root: object, stream: object, /
) -> None: ...
def allgather(team: Team, dest: object, source: object, stream: object, /) -> None: ...
def alltoall(team: Team, dest: object, source: object, stream: object, /) -> None: ...
def load(team: Team, dest: object, path: bytes, offset: int, stream: object, /) -> int: ...
def save(team: Team, source: object, path: bytes, stream: object, /) -> int: ...
def my_pe() -> int: ...
def members(team: int, /) -> tuple[int, ...]: ...
def split_strided(parent: int, start: int, stride: int, size: int, /) -> int: ...
def split_2d(parent: int, row_length: int, /) -> tuple[int, int]: ...
def gather_team(parent: int, unique_id: int, size: int, rank: int, /) -> int: ...
def destroy_team(team: int, /) -> None: ...

# For the backend of torch.distributed

class StagedCollectives:
    def __init__(self, team: Team, staging: int, nbytes: int, /) -> None: ...
    def reduce(
        self,
        scatters: bool,
        dest: int,
        source: int,
        block: int,
        dtype: object,
        op: str,
        stream: int | None = None,
        /,
    ) -> None:
        """On PyTorch's current stream, unless `stream` is given."""
    def gather(self, scatters: bool, dest: int, source: int, block: int, /) -> None: ...
    def broadcast(self, data: int, nbytes: int, root: int, /) -> None: ...

class Event:
    def has_passed(self) -> bool: ...
    def hold_up_current_stream(self) -> None: ...

class StreamOrder:
    """Each operation is put between a `begin` and `end`, by one thread at a time."""

    def __init__(self, job: Job, own_stream: int, /) -> None: ...
    def begin_on_current_stream(self) -> bool:
        """False, having done nothing, during a capture."""
    def begin_on_own_stream(self) -> None:
        """That stream then follows what the current one has been given so far."""
    def end(self) -> Event: ...
