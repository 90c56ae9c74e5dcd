import numpy
import pytest
from arrays import check, neighbours

import oneside

pytestmark = [pytest.mark.cupy, pytest.mark.gpu]

SOURCE = r"""
#include <nvshmem.h>
extern "C" __global__ void greet(int* inbox) {
  nvshmem_int_p(inbox, nvshmem_my_pe() + 1, (nvshmem_my_pe() + 1) % nvshmem_n_pes());
}
extern "C" __global__ void add_up(int team, int* x) {
  nvshmemx_int_sum_reduce_block(team, x, x, 1);
}
"""
LATE = """
extern "C" __global__ void late(int* x) {
  for (int nap = 0; nap < 100; ++nap) __nanosleep(500000);
  *x = 1;
}
"""


@pytest.fixture
def cupy():
    import cupy

    return cupy


@pytest.mark.parametrize("way", ["from_dlpack", "asarray"])
def test_cupy_shares_the_memory(world, cupy, way):
    before, after = neighbours(world)
    with world.zeros((4, 6), cupy.float32) as x:
        view = getattr(cupy, way)(x[:, 1].peer(after))
        assert (view.data.ptr, view.strides) == (x[0, 1].peer(after).address, (24,))
        view.fill(world.rank)
        world.barrier()
        check(world, x[:, 1], before)


def test_cupy_shares_bfloat16(world, cupy):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    with world.zeros(8, ml_dtypes.bfloat16) as x:
        view = cupy.from_dlpack(x)
        view.set(numpy.full(8, 1.5, ml_dtypes.bfloat16))
        world.allreduce(view)
        assert view.get().astype(float).tolist() == [1.5 * world.size] * 8


def test_an_object_with_only_the_cuda_array_interface_is_an_array(world, cupy):
    class Bare:
        def __init__(self, array):
            self.array = array
            self.__cuda_array_interface__ = array.__cuda_array_interface__

    with world.zeros(3, "int64") as x:
        world.put(x, Bare(cupy.asarray(numpy.arange(6))[::2]), world.rank)
        check(world, x, [0, 2, 4])


def test_a_wait_holds_up_only_cupys_current_stream(world, cupy):
    side = cupy.cuda.Stream(non_blocking=True)
    with world.zeros(1, "uint64") as flag:
        with side:
            world.wait(flag, "==", 1)
        with pytest.raises(TimeoutError):
            world.synchronize(stream=side, timeout=0.02)
        world.signal(flag, 1, world.rank)
        assert world.atomic_fetch(flag, world.rank, stream=side) == 1


def test_dlpack_puts_the_consumers_stream_behind_the_current_one(world, cupy):
    producer, consumer = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
    with world.zeros(2, "int32") as x:
        with producer:
            cupy.RawKernel(LATE, "late")((1,), (1,), (cupy.from_dlpack(x),))
            x.__dlpack__(stream=consumer.ptr)
        assert world.atomic_fetch(x[0], world.rank, stream=consumer) == 1


def test_cupy_captures_a_graph(world, cupy):
    with world.zeros(100_000, "int32") as x, cupy.cuda.Stream(non_blocking=True) as stream:
        world.put(x, numpy.ones(x.size, "int32"), world.rank)
        stream.begin_capture()
        world.allreduce(x)
        graph = stream.end_capture()
        for _ in range(3):
            graph.launch(stream)
        check(world, x, world.size**3)


def test_a_compiled_kernel_calls_the_device_api(world, cupy):
    before, _ = neighbours(world)
    module = cupy.RawModule(code=SOURCE, options=oneside.compile_options())
    world.attach(module)
    with world.zeros(1, "int32") as x, world.split(world.pes) as team:
        view = cupy.from_dlpack(x)
        module.get_function("greet")((1,), (1,), (view,))
        world.barrier()
        check(world, x, before + 1)
        module.get_function("add_up")((1,), (64,), (numpy.int32(team.handle), view))
        check(world, x, sum(world.pes) + world.size)


def test_unfit_code_and_memory_are_refused(world, cupy):
    with pytest.raises(ValueError, match=r"compile it with Oneside's nvshmem\.h"):
        world.attach(cupy.RawKernel('extern "C" __global__ void idle() {}', "idle"))
    with pytest.raises(TypeError, match="not a loaded module"):
        world.attach(SOURCE)
    with world.zeros(1) as x, pytest.raises(TypeError, match="NumPy cannot view GPU memory"):
        numpy.asarray(x)
