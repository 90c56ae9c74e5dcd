"""A mistake raises an exception that names it, and the job goes on."""

import copy
import pickle

import numpy
import pytest
from arrays import check

import oneside

MISTAKES = [
    ("w.zeros(-1)", ValueError, "lengths of 0 or more"),
    ("w.zeros(2.0)", TypeError, "a length must be an integer"),
    ("w.zeros(2, 'float')", TypeError, "not a supported dtype; use one of bool, int8"),
    ("w.zeros(2, numpy.dtype('>i4'))", TypeError, "not a supported dtype"),
    ("w.zeros(1 << 50)", MemoryError, "heap"),
    ("w.zeros((1 << 50, 1 << 50))", MemoryError, "no memory can hold"),
    ("x[8]", IndexError, "index 8 is outside an axis of length 8"),
    ("x[0, 0]", IndexError, "too many indices"),
    ("x[[1, 2]]", TypeError, "must be an integer"),
    ("bool(x[0])", TypeError, "has no truth value"),
    ("x.reshape(3, -1)", ValueError, "cannot take the shape"),
    ("x[::2].view('int32')", ValueError, "not contiguous"),
    ("x[1:3].view('float64')", ValueError, "aligned"),
    ("x[:].free()", ValueError, "this is a view"),
    ("x.peer(w.size)", ValueError, "there is no PE"),
    ("x.__dlpack__(copy=True)", BufferError, "only shared as it is"),
    ("freed[0]", ValueError, "has been freed"),
    ("freed.__dlpack__()", ValueError, "has been freed"),
    ("w.put(freed, host, 0)", ValueError, "has been freed"),
    ("w.put(x, freed, 0)", ValueError, "has been freed"),
    ("w.put(x, host, -1)", ValueError, "there is no PE -1; this job has PEs 0 to"),
    ("w.put(x, host, 1 << 70)", ValueError, "there is no PE"),
    ("w.put(x, host, '0')", TypeError, "pe must be an integer"),
    ("w.put(host, x, 0)", ValueError, "dest is not symmetric"),
    ("w.put(x, host[:7], 0)", ValueError, "dest has 8 elements and source has 7"),
    ("w.put(x, host.astype('int32'), 0)", TypeError, "dest is float32 and source is int32"),
    ("w.put(x, [1.0] * 8, 0)", TypeError, "list is not an array"),
    ("w.put(x, None, 0)", TypeError, "None is not an array"),
    ("w.put(x, host.astype(object), 0)", TypeError, "supported dtype"),
    ("w.put(x, host.astype('>f4'), 0)", TypeError, "supported dtype"),
    ("w.put(x, host.reshape(2, 4).T, 0)", ValueError, "source are not evenly spaced"),
    ("w.put(x, host, 0, stream='default')", TypeError, "not a valid CUDA stream"),
    ("w.get(bytes(32), x.view('uint8'), 0)", ValueError, "read-only"),
    ("w.get(numpy.broadcast_to(host, 8), x, 0)", ValueError, "read-only"),
    ("w.put_signal(x[::2], host[:4], n[0], 1, 0)", ValueError, "dest is not contiguous"),
    ("w.signal(n, 1, 0)", ValueError, r"signal has 8 elements; pick one"),
    ("w.signal(x[0], 1, 0)", TypeError, "a signal is a uint64 or an int64"),
    ("w.signal(n[0], -1, 0)", OverflowError, "-1 does not fit uint64"),
    ("w.signal(n[0], 1.0, 0)", TypeError, "uint64 takes an integer"),
    ("w.signal(n[0], 1, 0, op='xor')", ValueError, "use one of 'set', 'add'"),
    ("w.atomic_set(x[0], 'one', 0)", TypeError, "float32 takes a number"),
    ("w.atomic_set(x.view('bfloat16')[0], 'one', 0)", TypeError, "bfloat16 takes a number"),
    ("w.atomic_set(n.view('int8')[0], 128, 0)", OverflowError, "128 does not fit int8"),
    ("w.atomic_set(n.view('int64')[0], 1 << 63, 0)", OverflowError, "does not fit int64"),
    ("w.atomic_set(n[0], 1 << 64, 0)", OverflowError, "does not fit uint64"),
    ("w.atomic_update(x[0], 1, 0)", TypeError, "not for float32"),
    ("w.atomic_update(n.view('int16')[0], 1, 0)", TypeError, "not for int16"),
    ("w.atomic_update(n[0], 1, 0, op='set')", ValueError, "op cannot be 'set'"),
    ("w.atomic_fetch(n.view('complex128')[0], 0)", TypeError, "too wide"),
    ("w.wait(x, '==', 1)", TypeError, "integers of 16 to 64 bits"),
    ("w.wait(n, '=', 1)", ValueError, "cmp cannot be '='"),
    ("w.wait(n[::2], '==', 1)", ValueError, "not contiguous"),
    ("w.wait(n, '==', [1, 2])", ValueError, "value has 2 items"),
    ("w.wait(n, '==', 1, where=[1])", ValueError, "where has 1 items"),
    ("w.wait(n, '==', 1, timeout=-1)", ValueError, "timeout is -1"),
    ("w.wait(n, '==', 1, timeout='1')", TypeError, "timeout is '1'; give seconds"),
    ("w.allreduce(host)", ValueError, "dest is not symmetric"),
    ("w.allreduce(x, host)", ValueError, "source is not symmetric"),
    ("w.allreduce(x, op='mean')", ValueError, "use one of 'sum', 'prod'"),
    ("w.allreduce(x, op='xor')", TypeError, "float32 has no 'xor'; it has sum, prod, min, max"),
    ("w.allreduce(x.view('float8_e5m2'))", TypeError, "it has no reduction"),
    ("w.allreduce(x[::2])", ValueError, "not contiguous"),
    ("w.allreduce(x[1:], x[:-1])", ValueError, "overlap"),
    ("w.alltoall(x[: w.size], x[: w.size])", ValueError, "overlap"),
    ("w.allgather(x[:7], host)", ValueError, "dest has 7 elements and source has 8"),
    ("w.broadcast(x, root=w.size)", ValueError, "this team has ranks 0 to"),
    ("w.split([])", ValueError, "at least one"),
    ("w.split([0, 0])", ValueError, "none twice"),
    ("w.split([w.size])", ValueError, "this team has ranks 0 to"),
    ("w.split_2d(0)", ValueError, "give 1 or more"),
    ("w.destroy()", ValueError, "only a team from split"),
    ("w.abort(256)", ValueError, "0 to 255"),
    ("oneside.init()", oneside.Error, "has a job already"),
    ("oneside.init(device='tpu')", ValueError, "device cannot be 'tpu'"),
    ("oneside.init(rank=0)", ValueError, "go together"),
    ("oneside.compile_options('gcc')", ValueError, "use 'cupy' or 'nvrtc'"),
]


@pytest.mark.parametrize(("code", "kind", "words"), MISTAKES, ids=[each[0] for each in MISTAKES])
def test_a_mistake_is_named(world, make, code, kind, words):
    host = numpy.ones(8, "float32")
    x, n, freed = make(host), make(numpy.zeros(8, "uint64")), make(host)
    freed.free()
    names = {"w": world, "x": x, "n": n, "freed": freed, "host": host}
    with pytest.raises(kind, match=words):
        eval(code, globals(), names)
    world.allreduce(x)
    check(world, x, world.size)


def test_mistakes_that_take_several_pes(world, make):
    if world.size == 1:
        pytest.skip("there is one PE")
    with pytest.raises(ValueError, match="PE 0 allocates 4 bytes and PE 1 allocates 8"):
        world.zeros(world.rank + 1)
    x, y = make(numpy.zeros(world.size + 1)), make(numpy.zeros(world.size + 1))
    with pytest.raises(ValueError, match="do not divide among"):
        world.alltoall(x, y)
    if world.shared.size > 1:
        other = world.shared.pes[world.shared.rank - 1]
        with pytest.raises(ValueError, match=f"dest is a view of PE {other}'s copy"):
            world.put(x.peer(other), y, other)


def test_a_team_is_shared_by_copies_and_never_pickled(world):
    assert copy.copy(world) is copy.deepcopy({"held": world})["held"] is world
    with pytest.raises(TypeError, match="belongs to this process"):
        pickle.dumps(world.node)


def test_a_destroyed_team_is_refused(world, make):
    x = make(numpy.zeros(1))
    with world.split(world.pes) as team:
        pass
    team.destroy()
    for call in (team.barrier, lambda: team.allreduce(x), lambda: team.split([0])):
        with pytest.raises(ValueError, match="has been destroyed"):
            call()


def test_the_librarys_own_errors_are_exceptions_too(world):
    teams = []
    with pytest.raises(MemoryError, match="raise ONESIDE_MAX_TEAMS"):
        while True:
            teams.append(world.split(world.pes))
    for team in teams:
        team.destroy()
    if world.device == "cpu":
        with world.zeros(16, "uint8") as x, pytest.raises(ValueError, match="not aligned"):
            world.atomic_fetch(memoryview(numpy.asarray(x))[1:9].cast("q"), 0)
