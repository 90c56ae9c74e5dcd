"""Times training steps over the torch.distributed backends that the arguments name.

A step that is bound by the CPU varies by a tenth from one process to the next. So several backends
take turns within one, and each line then ends with its backend's name.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard

import oneside.torch  # noqa: F401 - It also gives the other backends a store under `oneside run`.

LAYERS, WIDTH, BATCH = 8, 1024, 32  # 32 MiB of gradients, and little to compute.
WARM_UPS = 3

Step = Callable[[], object]


def report(
    row: str, steps: dict[str, Step], calls: int, batches: int, device: torch.device
) -> None:
    """The median batch, of the slowest rank."""
    times: dict[str, list[float]] = {backend: [] for backend in steps}
    for batch in range(WARM_UPS + batches):
        for backend in sorted(steps, reverse=batch % 2 == 1):
            start = time.perf_counter()
            for _ in range(calls):
                steps[backend]()
            if device.type == "cuda":
                torch.cuda.synchronize()
            times[backend].append((time.perf_counter() - start) / calls)
    for backend, taken in times.items():
        median = torch.tensor(statistics.median(taken[WARM_UPS:]), device=device)
        dist.all_reduce(median, dist.ReduceOp.MAX)
        if dist.get_rank() == 0:
            print(f"{row} {1e6 * median.item():.1f} us", backend if len(steps) > 1 else "")


def make_model(device: torch.device) -> torch.nn.Sequential:
    torch.manual_seed(0)
    return torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS))).to(device)


def training(model: torch.nn.Module, device: torch.device) -> Step:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    inputs = torch.randn(BATCH, WIDTH, device=device)

    def step() -> None:
        optimizer.zero_grad()
        model(inputs).square().mean().backward()
        optimizer.step()

    return step


def all_reduce(count: int) -> Callable[[dist.ProcessGroup, torch.device], Step]:
    def make(group: dist.ProcessGroup, device: torch.device) -> Step:
        values = torch.zeros(count, device=device)
        return lambda: dist.all_reduce(values, group=group)

    return make


def ddp(group: dist.ProcessGroup, device: torch.device) -> Step:
    model = torch.nn.parallel.DistributedDataParallel(make_model(device), process_group=group)
    return training(model, device)


def fsdp2(group: dist.ProcessGroup, device: torch.device) -> Step:
    model, mesh = make_model(device), DeviceMesh.from_group(group, device.type)
    for module in (*model, model):
        fully_shard(module, mesh=mesh)
    return training(model, device)


def main() -> None:
    device = torch.device("cpu")
    if not os.environ.get("ONESIDE_CPU"):
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    torch.set_num_threads(1)
    first, *others = sys.argv[1:]
    dist.init_process_group(first)
    groups = {first: dist.group.WORLD} | {name: dist.new_group(backend=name) for name in others}
    for row, make, calls, turns in (
        ("all_reduce.4K", all_reduce(1 << 10), 100, 25),
        ("all_reduce.16M", all_reduce(1 << 22), 3, 100),
        ("ddp_step", ddp, 3, 100),
        ("fsdp2_step", fsdp2, 3, 15),
    ):
        steps = {backend: make(group, device) for backend, group in groups.items()}
        report(row, steps, calls, turns if others else 7, device)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
