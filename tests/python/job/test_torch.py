import pytest
from arrays import neighbours

import oneside

pytestmark = pytest.mark.torch


@pytest.fixture
def torch():
    import torch

    return torch


NAMES = ["bool", "uint8", "int64", "float8_e4m3fn", "float16", "bfloat16", "float32", "complex64"]


@pytest.mark.parametrize("name", NAMES)
def test_a_tensor_shares_the_memory(world, torch, name):
    with world.zeros((4, 6), getattr(torch, name)) as x:
        tensor = torch.from_dlpack(x[1:, ::2])
        assert (tensor.dtype, tensor.device) == (getattr(torch, name), torch.device(world.device))
        assert (tensor.shape, tensor.stride()) == ((3, 3), (6, 2))
        assert tensor.data_ptr() == x[1].address


@pytest.mark.parametrize("count", [5, 100_001])
def test_bfloat16_tensors_are_reduced(world, torch, count):
    with world.zeros(count, torch.bfloat16) as x:
        tensor = torch.from_dlpack(x)
        ramp = (torch.arange(count, device=world.device) % 8).bfloat16()
        tensor += ramp + world.rank
        world.allreduce(tensor[1:])
        assert torch.equal(tensor[1:], ramp[1:] * world.size + sum(world.pes))
        assert tensor[0] == world.rank


def test_any_tensor_is_a_local_array(world, torch):
    before, after = neighbours(world)
    with world.zeros(6) as x:
        mine = torch.arange(12.0, device=world.device).add(world.rank).requires_grad_()
        world.put(x, mine[::2], after)
        world.barrier()
        assert torch.from_dlpack(x).tolist() == [before + 2 * i for i in range(6)]
        on_host = torch.empty(6)
        world.get(on_host, x, after)
        assert torch.equal(on_host, mine[::2].cpu())


def test_a_peers_tensor_is_written_in_place(world, torch):
    before, after = neighbours(world)
    with world.zeros(100, "bfloat16") as x:
        torch.from_dlpack(x.peer(after)).fill_(world.rank + 1)
        world.barrier()
        assert torch.from_dlpack(x).tolist() == [before + 1] * 100


def test_a_tensor_outlives_its_array(world, torch):
    with world.zeros(1000) as x:
        tensor = torch.from_dlpack(x).fill_(3)[500:]
    with world.zeros(1000) as y:
        tensor += 1
        assert (tensor.sum().item(), torch.from_dlpack(y).sum().item()) == (2000, 0)


def test_unfit_tensors_are_refused(world, torch):
    with world.zeros(4, "complex64") as x:
        plain = torch.zeros(4, dtype=torch.complex64, device=world.device)
        with pytest.raises(ValueError, match="not symmetric"):
            world.allreduce(plain)
        with pytest.raises(ValueError, match="resolve_conj"):
            world.put(x, plain.conj(), 0)
        with pytest.raises(ValueError, match="a tensor on meta"):
            world.put(x, plain.to("meta"), 0)


def keep_busy(torch):
    """Holds the current stream up, so that a call on another would overtake it."""
    torch.cuda._sleep(50_000_000)


@pytest.mark.gpu
@pytest.mark.parametrize("named", [False, True])
def test_calls_go_on_the_stream(world, torch, named):
    side = torch.cuda.Stream()
    with world.zeros(5000) as x:
        tensor = torch.from_dlpack(x)
        with torch.cuda.stream(side):
            keep_busy(torch)
            tensor.fill_(world.rank + 1)
            if not named:
                world.allreduce(x)
        if named:
            world.allreduce(x, stream=side)
        world.synchronize(stream=side)
        assert tensor.unique().tolist() == [sum(world.pes) + world.size]


@pytest.mark.gpu
@pytest.mark.parametrize("blocking", [True, False])
def test_a_temporary_is_not_reused_before_another_stream_has_sent_it(world, torch, blocking):
    _, after = neighbours(world)
    side = torch.cuda.Stream()
    with world.zeros(1 << 18, "int32") as x:
        temporary = torch.full(x.shape, 7, dtype=torch.int32, device=world.device)
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(200_000_000)
        world.put(x, temporary, after, blocking=blocking, stream=side)
        world.quiet(stream=side)
        del temporary
        torch.full(x.shape, 9, dtype=torch.int32, device=world.device)
        world.synchronize(stream=side)
        world.barrier()
        assert torch.from_dlpack(x).unique().tolist() == [7]


@pytest.mark.gpu
def test_a_graph_replays_every_kind_of_call(world, torch):
    _, after = neighbours(world)
    with (
        world.zeros((3, 64 * world.size)) as rows,
        world.zeros(2, "int64") as words,
    ):
        (total, inbox, mixed), counters = torch.from_dlpack(rows), torch.from_dlpack(words)
        step, fetched = torch.zeros_like(total), torch.zeros_like(total)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            total.copy_(step)
            world.allreduce(total)
            world.put_signal(inbox, total, counters[0], 1, after)
            world.wait(counters[0], "==", 1)
            world.signal(counters[0], 0, world.rank)
            world.atomic_update(counters[1], 2, after)
            world.alltoall(mixed, inbox)
            world.barrier()
            world.get(fetched, mixed, after)
            world.quiet()
            world.barrier()
            with pytest.raises(oneside.Error, match="cannot be captured"):
                world.atomic_fetch(counters[1], 0)
            with pytest.raises(oneside.Error, match="cannot be captured"):
                world.zeros(1)
        for turn in range(1, 4):
            step.fill_(turn)
            graph.replay()
            assert fetched.unique().tolist() == [turn * world.size]
        assert counters.tolist() == [0, 6]


@pytest.mark.gpu
def test_the_cuda_array_interface_shares_too(world, torch):
    with world.zeros((3, 4), "int32") as x:
        tensor = torch.as_tensor(x[:, 1], device=world.device)
        assert (tensor.data_ptr(), tensor.stride()) == (x[0, 1].address, (4,))
