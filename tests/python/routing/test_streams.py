"""Which stream a call goes on, and when the thread waits, with recorder.cpp for the GPU."""

import ctypes
import sys
import weakref
from types import SimpleNamespace

import numpy
import pytest

import oneside

CAPTURING, NEVER_DONE = 900, 901
GPU = 3

take_record = ctypes.CDLL(None).take_record
take_record.restype = ctypes.c_char_p
let_events_pass = ctypes.CDLL(None).let_events_pass


class OnGpu:
    """Has only the CUDA array interface."""

    def __init__(self, array, stream=None):
        self.__cuda_array_interface__ = array.__array_interface__ | {"stream": stream}


@pytest.fixture
def sent():
    """Runs a statement, and gives what reached the library and the driver."""
    with oneside.init() as world:
        assert world.device == f"cuda:{GPU}"
        host = numpy.ones(4, "float32")
        names = {"w": world, "x": world.zeros(4), "y": world.zeros(4), "host": host}
        names |= {"n": world.zeros(2, "uint64"), "gpu": OnGpu(host)}

        def sent(statement, stream=None, **more):
            take_record()
            eval(statement, {**names, **more, "s": stream})
            return take_record().decode().split(";")[:-1]

        yield sent


ROUTES = [
    ("w.put(x, y, 0, stream=s)", ["put 5"]),
    ("w.put(x[::2], host[:2], 0, stream=s)", ["finish 5", "put"]),
    ("w.put(x, gpu, 0, stream=s)", ["put 5"]),
    ("w.put(x, host, 0, stream=s)", ["finish 5", "put"]),
    ("w.get(gpu, x, 0, stream=s)", ["get 5"]),
    ("w.get(y[:2], x[::2], 0, stream=s)", ["get 5"]),
    ("w.get(host, x, 0, stream=s)", ["finish 5", "get"]),
    ("w.put_signal(x, y, n[0], 1, 0, stream=s)", ["put_signal 5"]),
    ("w.put_signal(x, host, n[0], 1, 0, stream=s)", ["finish 5", "put_signal"]),
    ("w.signal(n[0], 1, 0, stream=s)", ["signal 5"]),
    ("w.fence(stream=s)", ["quiet 5"]),
    ("w.quiet(stream=s)", ["quiet 5"]),
    ("w.atomic_set(n[0], 1, 0, stream=s)", ["atomic 5"]),
    ("w.atomic_update(n[0], 1, 0, stream=s)", ["atomic 5"]),
    ("w.atomic_fetch(n[0], 0, stream=s)", ["finish 5", "atomic"]),
    ("w.atomic_fetch_update(n[0], 1, 0, stream=s)", ["finish 5", "atomic"]),
    ("w.atomic_swap(n[0], 1, 0, stream=s)", ["finish 5", "atomic"]),
    ("w.atomic_compare_swap(n[0], 0, 1, 0, stream=s)", ["finish 5", "atomic"]),
    ("w.wait(n, '==', 0, stream=s)", ["wait 5"]),
    ("w.wait(n, '<', [1, 2], stream=s)", ["wait 5", "wait 5"]),
    ("w.wait(n, '==', [7, 0], where=[0, 1], stream=s)", ["wait 5"]),
    ("w.wait(n[:0], '==', 0, stream=s)", []),
    ("w.wait(n, '==', 0, timeout=9, stream=s)", ["finish 5", "wait"]),
    ("w.wait_any(n, '==', 0, stream=s)", ["finish 5", "wait"]),
    ("w.wait_some(n, '==', 0, stream=s)", ["finish 5", "wait"]),
    ("w.test(n, '==', 0, stream=s)", ["finish 5", "wait"]),
    ("w.barrier(stream=s)", ["barrier 5"]),
    ("w.allreduce(x, stream=s)", ["allreduce 5"]),
    ("w.reducescatter(x, y, stream=s)", ["reducescatter 5"]),
    ("w.broadcast(x, gpu, stream=s)", ["broadcast 5"]),
    ("w.broadcast(x, host, stream=s)", ["finish 5", "broadcast 5", "finish 5"]),
    ("w.allgather(x, host, stream=s)", ["finish 5", "allgather 5", "finish 5"]),
    ("w.alltoall(x, y, stream=s)", ["alltoall 5"]),
    ("w.synchronize(stream=s)", ["finish 5"]),
]


@pytest.mark.parametrize(("statement", "route"), ROUTES, ids=[each[0] for each in ROUTES])
def test_a_call_is_captured_unless_the_thread_must_wait(sent, statement, route):
    assert sent(statement, 5) == route
    if "finish 5" in route:
        with pytest.raises(oneside.Error, match="cannot be captured in a CUDA graph"):
            sent(statement, CAPTURING)
    else:
        assert sent(statement, CAPTURING) == [each.replace("5", "900") for each in route]


LOCAL_SIDES = [
    "w.put(x, a, 0, stream=s)",
    "w.put(x, a, 0, blocking=False, stream=s)",
    "w.get(a, x, 0, stream=s)",
    "w.put_signal(x, a, n[0], 1, 0, stream=s)",
    "w.broadcast(x, a, stream=s)",
    "w.allgather(x, a, stream=s)",
    "w.alltoall(x, a, stream=s)",
]


@pytest.mark.parametrize("statement", LOCAL_SIDES)
def test_a_temporary_lives_until_its_stream_has_passed_it(sent, statement):
    memory = numpy.ones(4, "float32")
    temporary = OnGpu(memory)
    alive = weakref.ref(temporary)
    let_events_pass(False)
    try:
        sent(statement, 5, a=temporary)
        del temporary
        sent("w.quiet(stream=s), w.barrier(stream=s), w.synchronize(stream=6)", 5)
        assert alive()
    finally:
        let_events_pass(True)
    sent("w.synchronize(stream=s)", 5)
    assert not alive()


@pytest.mark.parametrize("statement", LOCAL_SIDES)
def test_a_call_follows_the_stream_that_its_array_names(sent, statement):
    memory = numpy.ones(4, "float32")
    assert sent(statement, 5, a=OnGpu(memory, 7))[:-1] == ["follow 7"]
    for named, used in [(5, 5), (1, 0), (7, CAPTURING)]:
        assert len(sent(statement, used, a=OnGpu(memory, named))) == 1


def test_a_file_call_waits_for_the_stream(sent, tmp_path):
    path = str(tmp_path / "x")
    assert sent(f"w.save(x, {path!r}, stream=s)", 5) == ["finish 5"]
    assert sent(f"w.load(y, {path!r}, stream=s)", 6) == ["finish 6"]


@pytest.mark.parametrize(
    "statement",
    ["w.synchronize(timeout=0.01, stream=s)", "w.wait(n, '==', 0, timeout=0.01, stream=s)"],
)
def test_a_timeout_covers_the_stream(sent, statement):
    with pytest.raises(TimeoutError):
        sent(statement, NEVER_DONE)


class Bindings:
    def getPtr(self):
        return 1

    def __int__(self):
        return 14


@pytest.mark.parametrize(
    ("stream", "handle"),
    [
        (SimpleNamespace(cuda_stream=11), 11),
        (SimpleNamespace(ptr=12), 12),
        (SimpleNamespace(__cuda_stream__=lambda: (0, 13)), 13),
        (Bindings(), 14),
        (numpy.int64(15), 15),
        (0, 0),
        (1 << 47, 1 << 47),
    ],
)
def test_every_librarys_stream_is_taken(sent, stream, handle):
    assert sent("w.allreduce(x, stream=s)", stream) == [f"allreduce {handle}"]


@pytest.mark.parametrize("stream", [-1, 1 << 63, 1.0, "0", SimpleNamespace(ptr="0")])
def test_what_is_not_a_stream_is_refused(sent, stream):
    with pytest.raises(TypeError, match="is not a valid CUDA stream"):
        sent("w.allreduce(x, stream=s)", stream)


@pytest.mark.parametrize("has_raw_call", [True, False])
def test_the_current_stream_is_torchs_and_then_cupys(sent, monkeypatch, has_raw_call):
    now = SimpleNamespace(initialized=False, torch={GPU: 21}, cupy={GPU: 22})
    torch = SimpleNamespace(
        cuda=SimpleNamespace(
            is_initialized=lambda: now.initialized,
            current_stream=lambda gpu: SimpleNamespace(cuda_stream=now.torch[gpu]),
        ),
        _C=SimpleNamespace(),
    )
    if has_raw_call:
        torch._C._cuda_getCurrentRawStream = now.torch.get
        del torch.cuda.current_stream
    cupy = SimpleNamespace(
        cuda=SimpleNamespace(get_current_stream=lambda gpu: SimpleNamespace(ptr=now.cupy[gpu]))
    )

    assert sent("w.allreduce(x)") == ["allreduce 0"]
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert sent("w.allreduce(x)") == ["allreduce 0"]
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    assert sent("w.allreduce(x)") == ["allreduce 22"]
    now.initialized = True
    assert sent("w.barrier()") == ["barrier 21", "finish 21"]
    now.torch[GPU], now.cupy[GPU] = 0, 23
    assert sent("w.allreduce(x)") == ["allreduce 23"]
    now.torch[GPU] = CAPTURING
    assert sent("w.barrier()") == ["barrier 900"]
    with pytest.raises(oneside.Error, match="an allocation cannot be captured"):
        sent("w.zeros(1)")
