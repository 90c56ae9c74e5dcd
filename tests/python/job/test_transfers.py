import array
import math
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
from arrays import NUMPY_TYPES, check, neighbours, values_of


@pytest.mark.parametrize("dtype", NUMPY_TYPES)
@pytest.mark.parametrize("blocking", [True, False])
def test_put_and_get_reach_the_next_pe(world, make, dtype, blocking):
    before, after = neighbours(world)
    x = make(numpy.zeros(103, dtype))
    world.put(x[1:-1], values_of(world.rank, 101, dtype), after, blocking=blocking)
    world.barrier()
    check(world, x, [0, *values_of(before, 101, dtype), 0])
    back = numpy.zeros(101, dtype)
    world.get(back, x[1:-1], after, blocking=blocking)
    world.quiet()
    numpy.testing.assert_array_equal(back, values_of(world.rank, 101, dtype))


@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex128"])
@pytest.mark.parametrize("from_heap", [False, True])
def test_either_side_may_be_strided(world, make, dtype, from_heap):
    before, after = neighbours(world)
    x = make(numpy.zeros((5, 4), dtype))
    mine = values_of(world.rank, 10, dtype)
    world.put(x[:, 2], (make(mine) if from_heap else mine)[::-2], after)
    world.barrier()
    expected = numpy.zeros((5, 4), dtype)
    expected[:, 2] = values_of(before, 10, dtype)[::-2]
    check(world, x, expected)
    back = numpy.zeros(15, dtype)
    world.get(back[::3], x[::-1, 2], after)
    numpy.testing.assert_array_equal(back[::3], mine[1::2])


def test_any_buffer_is_a_local_array(world, make):
    text, numbers = make(numpy.zeros(5, "uint8")), make(numpy.zeros(2, "float64"))
    world.put(text, b"hello", world.rank)
    world.put(numbers, array.array("d", [1.5, 2.5]), world.rank)
    back = bytearray(5)
    world.get(back, text, world.rank)
    assert back == b"hello"
    check(world, numbers, [1.5, 2.5])


@pytest.mark.parametrize("blocking", [True, False])
def test_a_signal_announces_its_data(world, make, blocking):
    _, after = neighbours(world)
    inboxes = make(numpy.zeros((20, 1000), "int32"))
    arrived = make(numpy.zeros(20, "uint64"))
    for turn in range(20):
        data = numpy.full(1000, turn + 1, "int32")
        world.put_signal(inboxes[turn], data, arrived[turn], 5, after, blocking=blocking)
        world.wait(arrived[turn], "==", 5)
        check(world, inboxes[turn], turn + 1)


@pytest.mark.parametrize("signals", [False, True])
def test_threads_put_temporaries_without_blocking(world, make, signals):
    threads, length = 4, 12000
    _, after = neighbours(world)
    x, flag = make(numpy.zeros((threads, length), "int64")), make(numpy.zeros(1, "uint64"))

    def work(row):
        back = numpy.empty(length, "int64")
        for value in range(1000 * row, 1000 * row + 40):
            if signals:
                world.put_signal(x[row], numpy.full(length, value), flag, 1, after, blocking=False)
            else:
                world.put(x[row], numpy.full(length, value), after, blocking=False)
            world.quiet()
            world.get(back, x[row], after)
            assert (back == value).all()

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(threads)))


def test_a_quiet_keeps_the_arrays_of_calls_that_came_after_it_began(world, make):
    x = make(numpy.zeros(8, "uint8"))
    later = []

    class Interloper(bytearray):
        """Does, in the middle of a quiet, what another thread could."""

        def __del__(self):
            world.quiet()
            for _ in range(2):
                temporary = numpy.zeros(8, "uint8")
                world.put(x, temporary, world.rank, blocking=False)
                later.append(weakref.ref(temporary))

    world.put(x, Interloper(8), world.rank, blocking=False)
    world.get(bytearray(8), x, world.rank, blocking=False)
    world.quiet()
    assert [each() is not None for each in later] == [True, True]
    world.barrier()
    assert [each() for each in later] == [None, None]


def test_memory_that_only_its_export_holds_lives_until_quiet(world, make):
    x = make(numpy.zeros(8, "uint8"))
    made = []

    class Lazy:
        def __dlpack__(self, **options):
            values = numpy.full(8, 7, "uint8")
            made.append(weakref.ref(values))
            return values.__dlpack__(**options)

    world.put(x, Lazy(), world.rank, blocking=False)
    assert made[-1]() is not None
    growing = bytearray(8)
    world.get(growing, x, world.rank, blocking=False)
    with pytest.raises(BufferError):
        growing.extend(bytes(1 << 20))
    world.quiet()
    assert made[-1]() is None
    check(world, x, 7)


@pytest.mark.parametrize(("length", "calls", "most"), [(1, 5000, 4096), (32 << 20, 10, 8)])
def test_a_program_that_never_calls_quiet_keeps_few_arrays(world, length, calls, most):
    with world.empty(length, "uint8") as x:
        source = numpy.zeros(length, "uint8")
        before = sys.getrefcount(source)
        for _ in range(calls):
            world.put(x, source[:], world.rank, blocking=False)
            assert 0 < sys.getrefcount(source) - before <= most


def test_signals_add_up_behind_a_fence(world, make):
    slots, count = make(numpy.zeros(world.size, "int64")), make(numpy.array(-2, "int64"))
    for pe in range(world.size):
        world.put(slots[world.rank], numpy.array(world.rank + 1), pe)
        world.fence()
        world.signal(count, 3, pe, op="add")
    world.wait(count, "==", 3 * world.size - 2)
    check(world, slots, range(1, world.size + 1))


VALUES = {
    "bool": True,
    "int8": -128,
    "uint16": 65535,
    "int32": -5,
    "uint64": 2**64 - 1,
    "int64": -(2**63),
    "float16": -0.5,
    "bfloat16": 3.140625,
    "float32": math.inf,
    "float64": math.pi,
    "complex64": 1 - 2j,
}


@pytest.mark.parametrize(("dtype", "value"), VALUES.items())
def test_single_values_go_there_and_back(world, dtype, value):
    _, after = neighbours(world)
    with world.zeros(3, dtype) as x:
        world.atomic_set(x[1], value, after)
        world.barrier()
        found = [world.atomic_fetch(word, after) for word in x]
        assert found == [0, value, 0]
        assert type(found[1]) is type(value)


def test_bfloat16_rounds_to_even(world):
    with world.zeros((), "bfloat16") as x:
        for value, rounded in [(257, 256), (259, 260), (258.9, 258), (3.4e38, math.inf)]:
            world.atomic_set(x, value, world.rank)
            assert world.atomic_fetch(x, world.rank) == rounded
        world.atomic_set(x, math.nan, world.rank)
        assert math.isnan(world.atomic_fetch(x, world.rank))


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_atomics_from_all_pes_count_once(world, make, dtype):
    words = make(numpy.array([0, 0, 0, 2**20 - 1, 0, 0], dtype))
    tickets = make(numpy.zeros((world.size, 10), dtype))
    mine = numpy.array([world.atomic_fetch_update(words[0], 1, 0) for _ in range(10)], dtype)
    bit = 1 << world.rank
    world.atomic_update(words[1], 5, 0)
    world.atomic_update(words[2], bit, 0, op="or")
    world.atomic_update(words[3], 2**20 - 1 - bit, 0, op="and")
    assert world.atomic_fetch_update(words[4], bit, 0, op="xor") & bit == 0
    won = world.atomic_compare_swap(words[5], 0, world.rank + 1, 0) == 0
    world.allgather(tickets, mine)
    world.barrier()
    drawn = numpy.empty(tickets.size, dtype)
    world.get(drawn, tickets, 0)
    assert sorted(drawn) == list(range(10 * world.size))
    bits = 2**world.size - 1
    *results, winner = (world.atomic_fetch(word, 0) for word in words)
    assert results == [10 * world.size, 5 * world.size, bits, 2**20 - 1 - bits, bits]
    assert won == (winner == world.rank + 1)


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
def test_swap_returns_the_old_value(world, make, dtype):
    _, after = neighbours(world)
    word = make(numpy.array(-3, dtype))
    assert [world.atomic_swap(word, value, after) for value in (4, -9)] == [-3, 4]
