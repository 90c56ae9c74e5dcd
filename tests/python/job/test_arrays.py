import gc
import pickle
import sys

import numpy
import pytest
from arrays import NUMPY_TYPES, check, neighbours, read, values_of

import oneside


@pytest.fixture
def on_host(world):
    if world.device != "cpu":
        pytest.skip("NumPy cannot view a GPU heap")


def test_an_array_describes_itself(world):
    with world.zeros((3, 5), numpy.int16) as x:
        assert (x.shape, x.size, x.nbytes, x.dtype, len(x)) == ((3, 5), 15, 30, "int16", 3)
        assert (x.device, x.pe, x.freed) == (world.device, world.rank, False)
        assert x.reshape(-1).shape == (15,)
        assert x.view("uint8").shape == (3, 10)
    assert x.freed
    assert "freed" in repr(x)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [(float, "float64"), (numpy.dtype("u2"), "uint16"), (numpy.bool_, "bool"), ("bfloat16",) * 2],
)
def test_dtypes_have_many_spellings(world, spelling, name):
    with world.empty((), spelling) as x:
        assert (x.dtype, x.shape, x.size) == (name, (), 1)


def test_zeros_clears_memory_that_was_used(world):
    with world.empty(999, "int32") as first:
        world.put(first, numpy.ones(999, "int32"), world.rank)
    with world.zeros(999, "int32") as second:
        check(world, second, 0)


@pytest.mark.parametrize("dtype", NUMPY_TYPES)
@pytest.mark.parametrize("share", [numpy.from_dlpack, numpy.asarray])
def test_numpy_shares_the_memory(world, on_host, share, dtype):
    with world.zeros((2, 7), dtype) as x:
        view = share(x)
        assert (view.dtype, view.ctypes.data) == (numpy.dtype(dtype), x.address)
        view[:] = values_of(world.rank, 14, dtype).reshape(2, 7)
        check(world, x, values_of(world.rank, 14, dtype).reshape(2, 7))
        assert not hasattr(x, "__cuda_array_interface__")


S = numpy.s_
INDICES = [S[1], S[-1, 2], S[1:3], S[::2, 1], S[..., 4], S[::-1, :, 1::3], S[2, 3, 4], S[3:1], ()]


@pytest.mark.parametrize("index", INDICES, ids=str)
@pytest.mark.parametrize("share", [numpy.from_dlpack, numpy.asarray])
def test_indexing_is_numpys(world, on_host, make, share, index):
    values = numpy.arange(60).reshape(3, 4, 5)
    numpy.testing.assert_array_equal(share(make(values)[index]), values[index], strict=True)


def test_a_peers_view_is_its_memory(world, make):
    before, after = neighbours(world)
    x = make(numpy.full(6, world.rank))
    if world.shared.size != world.size:
        pytest.skip("not every PE is mapped")
    theirs = x[2:4].peer(after)
    assert (theirs.pe, theirs.peer(world.rank).address) == (after, x[2:4].address)
    world.get(theirs, x[:2], world.rank)  # A local copy, into the view.
    world.barrier()
    check(world, x, [world.rank] * 2 + [before] * 2 + [world.rank] * 2)


def test_freed_memory_is_reused(world):
    addresses = set()
    for _ in range(100):
        with world.empty(32 << 20, "uint8") as x:
            addresses.add(x.address)
    assert len(addresses) < 50  # --check lets freed memory rest a while.


def test_a_view_on_one_pe_keeps_freed_memory_from_reuse(world):
    with world.zeros(1 << 16, "int32") as x:
        address = x.address
        view = x.__dlpack__() if world.rank == world.size - 1 else None
    for _ in range(3):
        with world.zeros(1 << 16, "int32") as y:
            assert y.address != address
    del view


def test_freed_arrays_with_views_add_no_work_to_an_allocation(world, monkeypatch):
    words, steps = [], []
    exchange = oneside._core.exchange
    monkeypatch.setattr(
        oneside._core, "exchange", lambda mine: words.append(len(mine) // 8) or exchange(mine)
    )
    views = []
    for _ in range(40):
        calls = []
        sys.setprofile(lambda *event, calls=calls: calls.append(None))
        x = world.empty(8, "int8")
        sys.setprofile(None)
        steps.append(len(calls))
        with x:
            views.append(x.__dlpack__() if world.rank == 0 else None)
    assert max(words[1:]) <= 2
    assert min(steps[-5:]) <= max(steps[2:7])

    blocks = len(world._job.heap.blocks())
    views.clear()
    with world.empty(8, "int8"):
        assert len(world._job.heap.blocks()) <= blocks - 40 + 1


def test_a_view_keeps_its_contents_after_the_free(world, on_host):
    with world.zeros(100, "int32") as x:
        views = numpy.from_dlpack(x), numpy.asarray(x[50:])
        views[0][:] = 7
    with world.zeros(100, "int32") as y:
        views[1][:] += 1
        assert views[0].tolist() == [7] * 50 + [8] * 50
        check(world, y, 0)
        with pytest.raises(ValueError, match="view of an array that has been freed"):
            world.allreduce(views[0])


def test_the_garbage_collector_frees_nothing(world):
    address = world.zeros(4096, "int32").address
    gc.collect()
    with world.zeros(4096, "int32") as y:
        assert y.address != address


def test_pes_may_free_at_different_times(world, make):
    x = make(numpy.ones(4))
    if world.rank == 0:
        x.free()
    with world.zeros(4, "float64") as y:
        world.allreduce(y)
        if world.rank != 0:
            assert read(world, x).tolist() == [1] * 4


def test_an_exception_on_one_pe_leaves_the_job_in_step(world):
    try:
        with world.zeros(8) as x:
            if world.rank == 0:
                raise KeyError
    except KeyError:
        assert world.rank == 0
    with world.zeros(8) as y:
        assert x.freed
        check(world, y, 0)


def test_an_array_without_elements_works(world):
    with world.zeros((0, 3)) as x:
        world.allreduce(x)
        world.put(x, numpy.empty((0, 3), "float32"), 0)
        assert x[:, 1].shape == (0,)


def test_an_array_is_not_pickled(world):
    with world.zeros(1) as x, pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(x)
