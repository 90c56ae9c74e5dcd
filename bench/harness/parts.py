"""The parts of the comparison: each one's program, its peer, and the jobs that a side runs."""

import math
import os
import socket
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import BenchError, readers
from harness.build import compile_command
from harness.process import Command
from harness.sides import PROGRAMS, Side, Sides

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent

# NVSHMEM hands these to NCCL, which it cannot do on a shared GPU, so NCCL is their peer.
LARGE_STREAM_COLLECTIVES = ("stream.all*M", "stream.fcollect.*M", "stream.broadcast.*M")
# For up to this many PEs, the blocks that NCCL may use. They must all fit in a PE's share.
NCCL_BLOCKS = {2: 56, 4: 16, 8: 6}


@dataclass(frozen=True)
class Job:
    name: str
    command: Command
    read: readers.Reader
    variables: dict[str, str] = field(default_factory=dict)
    server: Command = ()  # Started first. The command follows once it listens on `port`.
    port: int = 0
    guest: tuple[Side, readers.Reader] | None = None  # Another side that the command times.


@dataclass(frozen=True)
class Launch:
    """One side's way to run a part's program."""

    side: Side
    sides: Sides
    program: Path
    pes: int
    rows: Sequence[str]
    arch: str

    def oneside_run(self, *words: str | Path) -> Command:
        prefix = (self.side if self.side.is_oneside else self.sides.oneside).prefix
        return [prefix / "bin/oneside", "run", "-n", str(self.pes), *words]

    def on_gpu(self, name: str, read: readers.Reader, *arguments: str, **variables: str) -> Job:
        launcher = self.oneside_run()
        if self.side.kind == "nvshmem":
            if self.sides.mpirun is None:
                raise BenchError("NVSHMEM needs Open MPI's mpirun; install it, or give --openmpi")
            flags = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
            flags += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
            launcher = [self.sides.mpirun, *flags, "-n", str(self.pes)]
            variables |= {"NVSHMEM_BOOTSTRAP": "MPI", "NVSHMEM_REMOTE_TRANSPORT": "none"}
        return Job(name, [*launcher, self.program, *arguments], read, variables)

    def on_cpus(self, mode: str, pes: int, read: readers.Reader) -> Job:
        fits = pes <= len(os.sched_getaffinity(0))
        flags = ["--bind-to", "core"] if fits else ["--oversubscribe", "--bind-to", "none"]
        variables = {}
        if self.side.kind == "openmpi":
            flags += ["--allow-run-as-root", "--mca", "memory", "^patcher"]
            variables = {"UCX_TLS": "sm,self", "SHMEM_SYMMETRIC_SIZE": "256M"}
        oshrun = self.side.prefix / "bin/oshrun"
        return Job(mode, [oshrun, "-np", str(pes), *flags, self.program, mode], read, variables)


def operations(launch: Launch) -> list[Job]:
    left_out = LARGE_STREAM_COLLECTIVES if launch.side.kind == "nvshmem" else ()
    return [launch.on_gpu("rows", readers.rows(), *launch.rows, *(f"^{row}" for row in left_out))]


def patterns(launch: Launch) -> list[Job]:
    variables = {"NVSHMEM_TMA_POLICY": "ENABLE"} if launch.side.kind == "nvshmem" else {}
    return [launch.on_gpu("rows", readers.rows(), *launch.rows, **variables)]


def nccl_on_one_gpu(ranks: int, most_blocks: int = 64) -> dict[str, str]:
    blocks = str(min(most_blocks, next((n for pes, n in NCCL_BLOCKS.items() if ranks <= pes), 2)))
    return {
        "NCCL_MULTI_RANK_GPU_ENABLE": "1",
        "NCCL_CGA_CLUSTER_SIZE": "0",
        "NCCL_MIN_CTAS": blocks,
        "NCCL_MAX_CTAS": blocks,
    }


def collectives(launch: Launch) -> list[Job]:
    variables = nccl_on_one_gpu(launch.pes) if launch.side.kind == "nccl" else {}
    return [launch.on_gpu("rows", readers.rows(), *launch.rows, **variables)]


def jacobi(launch: Launch) -> list[Job]:
    arguments = ["4096", "--iterations", "1000", "--tolerance", "0"]
    return [launch.on_gpu("4096", readers.example_time("jacobi.4096"), *arguments)]


def moe(launch: Launch) -> list[Job]:
    few = ["--blocks", str(math.ceil(24 / launch.pes))]
    return [
        launch.on_gpu("all blocks", readers.example_time("moe.all_blocks")),
        launch.on_gpu("24 blocks", readers.example_time("moe.24_blocks_a_gpu"), *few),
    ]


def moe_on_two_nodes(launch: Launch) -> list[Job]:
    reader = readers.example_time("moe.two_nodes")
    return [launch.on_gpu("two nodes", reader, ONESIDE_ISLAND_SIZE=str(math.ceil(launch.pes / 2)))]


def cluster(launch: Launch) -> list[Job]:
    apart = readers.rows(suffix=".two_nodes")
    return [
        launch.on_gpu("one node", readers.rows(), *launch.rows),
        launch.on_gpu("two nodes", apart, *launch.rows, ONESIDE_ISLAND_SIZE="2"),
    ]


def cpu(launch: Launch) -> list[Job]:
    return [
        launch.on_cpus("all", launch.pes, readers.rows()),
        launch.on_cpus("barrier", 32, readers.rows("barrier_all", ".32_pes")),
        launch.on_cpus("init", launch.pes, readers.wall_time("whole_process")),
        launch.on_cpus("mem", launch.pes, readers.rows("rss|pss|vsz")),
    ]


def compiling(launch: Launch) -> list[Job]:
    def nvcc(source: str) -> Command:
        side, oneside = launch.side, launch.sides.oneside
        return compile_command(BENCH / source, launch.program, side, oneside, launch.arch)

    return [
        Job("time", nvcc("gpu.cu"), readers.wall_time("building_gpu.cu")),
        Job("registers", [*nvcc("put_and_wait.cu"), "--resource-usage"], readers.registers),
    ]


def unused_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return int(unused.getsockname()[1])


def network(launch: Launch) -> list[Job]:
    if launch.side.is_oneside:
        return [Job("rows", launch.oneside_run("--network", launch.program), readers.rows())]
    jobs = []
    for row, column, unit, test in (
        ("put_half_trip", 3, "us", "-t ucp_put_lat -s 8 -n 20000 -w 2000"),
        ("get", 3, "us", "-t ucp_get -s 8 -n 20000 -w 2000 -O 1"),
        ("fetch_add", 3, "us", "-t ucp_fadd -s 8 -n 20000 -w 2000 -O 1"),
        ("put.1M", 5, "MiB/s", "-t ucp_put_bw -s 1048576 -n 1000 -w 100"),
    ):
        port = unused_port()
        server: Command = [launch.side.prefix / "bin/ucx_perftest", "-p", str(port), *test.split()]
        read = readers.perftest(row, column, unit)
        jobs.append(Job(row, [*server, "-f", "-v", "127.0.0.1"], read, server=server, port=port))
    return jobs


def verbs(launch: Launch) -> list[Job]:
    device, _, nic_port = os.environ.get("TEST_NIC", "").partition(":")
    if not device:
        raise BenchError("the part verbs opens a NIC; name its port in TEST_NIC, such as rxe0:1")
    if launch.side.is_oneside:
        command = launch.oneside_run("--network", launch.program, "puts")
        variables = {"ONESIDE_TRANSPORT": "verbs", "ONESIDE_HCA_LIST": os.environ["TEST_NIC"]}
        return [Job("rows", command, readers.rows(), variables)]
    jobs = []
    for row, column, unit, program, sizes in (
        ("put_half_trip", 4, "us", "ib_write_lat", "-s 8 -n 2000"),
        ("put.1M", 3, "MiB/s", "ib_write_bw", "-s 1048576 -n 64 -t 32"),
    ):
        port = unused_port()
        server: Command = [launch.side.prefix / "bin" / program, "-F", "-p", str(port)]
        server = [*server, "-d", device, "-i", nic_port or "1", *sizes.split()]
        read = readers.ib_perftest(row, column, unit)
        jobs.append(Job(row, [*server, "127.0.0.1"], read, server=server, port=port))
    return jobs


def put_rate(launch: Launch) -> list[Job]:
    prefix = launch.side.prefix
    soft_nic: Command = [ROOT / "scripts/with-soft-nic", prefix]
    return [
        Job(
            way,
            [*soft_nic, *launch.oneside_run("--network", launch.program, way)],
            readers.rows(),
            {"ONESIDE_TRANSPORT": transport, "ONESIDE_GPU_DIRECT": "1", "ONESIDE_ASSUME": assumed},
        )
        for way, transport, assumed in (
            ("ibgda", "ibgda", ""),
            ("ibgda_proxy_rings", "ibgda", "no-doorbell-mapping"),
            ("proxy", "verbs", ""),
        )
    ]


def start_up(launch: Launch) -> list[Job]:
    command = launch.oneside_run("--cpu", "--network", launch.program, "to-all")
    return [Job("init", command, readers.start_up(launch.pes))]


def start_up_in_islands(launch: Launch) -> list[Job]:
    command = launch.oneside_run("--cpu", launch.program)
    return [Job("init", command, readers.start_up(launch.pes), {"ONESIDE_ISLAND_SIZE": "64"})]


def start_up_on_hosts(launch: Launch) -> list[Job]:
    # With no puts to all: the namespaces share the kernel's table of 1,024 neighbours.
    script = """export RANK=0 WORLD_SIZE=$1 LOCAL_WORLD_SIZE=1 MASTER_ADDR=h1 MASTER_PORT=29500
        for host in $HOSTS; do on_host "$host" "$0" & pids+=($!); ((++RANK)); done
        for pid in "${pids[@]}"; do wait "$pid" || exit; done"""
    hosts, pes = ROOT / "tests/bootstrap/launchers/with_hosts.sh", str(launch.pes)
    command: Command = [hosts, pes, "bash", "-c", script, launch.program, pes]
    return [Job("init", command, readers.start_up(launch.pes), {"ONESIDE_CPU": "1"})]


def python_calls(*flags: str) -> Callable[[Launch], list[Job]]:
    def jobs(launch: Launch) -> list[Job]:
        script = BENCH / "python_calls.py"
        command = launch.oneside_run(*flags, sys.executable, script, launch.program)
        # A build tree has the package. With an installed prefix, Python's own is used.
        return [
            Job("rows", command, readers.rows(), {"PYTHONPATH": f"{launch.side.prefix}/python"})
        ]

    return jobs


def torch_steps(*flags: str) -> Callable[[Launch], list[Job]]:
    def jobs(launch: Launch) -> list[Job]:
        side = launch.side
        package = (side if side.is_oneside else launch.sides.oneside).prefix / "python"
        variables = {"PYTHONPATH": str(package)}
        backend = "oneside" if side.is_oneside else side.kind
        command = launch.oneside_run(*flags, sys.executable, BENCH / "torch_steps.py", backend)
        return [Job("rows", command, readers.rows(), variables)]

    return jobs


def torch_beside_nccl(launch: Launch) -> list[Job]:
    """Where Oneside runs, NCCL takes turns with it in the same processes."""
    found = launch.sides.found
    nccl = next((side for side in found if side.kind == "nccl"), None)
    (job,) = torch_steps()(launch)
    if nccl is None:
        return [job]
    # PyTorch's RPATH would find the NCCL that it came with.
    variables = job.variables | {"LD_PRELOAD": f"{nccl.prefix}/lib/libnccl.so.2"}
    job = replace(job, variables=variables | nccl_on_one_gpu(launch.pes, 32))
    if launch.side is nccl:
        return [] if any(side.is_oneside for side in found) else [job]
    guest = (nccl, readers.rows_of("nccl"))
    return [
        replace(job, command=[*job.command, "nccl"], read=readers.rows_of("oneside"), guest=guest)
    ]


@dataclass(frozen=True)
class Part:
    source: Path | None
    jobs: Callable[[Launch], list[Job]]
    pes: tuple[int, ...]  # --pes replaces these if there are several.
    peer: str = ""
    gpu: bool = False
    usual: bool = True  # Whether it runs when no parts are named.
    plotted: bool = False
    cublas: bool = False  # It then gets a smaller share of the GPU.
    not_in_mean: tuple[str, ...] = ()  # Prefixes of rows.

    def sides(self, sides: Sides) -> list[Side]:
        return [side for side in sides.found if side.is_oneside or side.kind == self.peer]

    def programs(self, sides: Sides) -> list[tuple[Path, Side]]:
        if self.source is None:
            return []
        return [(self.source, side) for side in self.sides(sides) if side.kind not in PROGRAMS]


PARTS = {
    "gpu": Part(
        BENCH / "gpu.cu",
        operations,
        (2, 8),
        "nvshmem",
        gpu=True,
        plotted=True,
        not_in_mean=("stream", "host", "setup"),
    ),
    "patterns": Part(BENCH / "patterns.cu", patterns, (2,), "nvshmem", gpu=True, plotted=True),
    "collectives": Part(
        BENCH / "collectives.cu", collectives, (2, 4, 8), "nccl", gpu=True, plotted=True
    ),
    "bare": Part(BENCH / "bare.cu", collectives, (2, 4, 8), gpu=True, usual=False),
    "variants": Part(BENCH / "variants.cu", operations, (2, 3, 5, 7), "nvshmem", gpu=True),
    "jacobi": Part(ROOT / "examples/jacobi.cu", jacobi, (2, 8), "nvshmem", gpu=True, plotted=True),
    "moe": Part(ROOT / "examples/moe.cu", moe, (2, 8), "nvshmem", gpu=True, plotted=True),
    "cluster": Part(BENCH / "cluster.cu", cluster, (4,), gpu=True),
    "moe-cluster": Part(ROOT / "examples/moe.cu", moe_on_two_nodes, (4,), gpu=True),
    "cpu": Part(
        BENCH / "cpu.c",
        cpu,
        (2,),
        "openmpi",
        not_in_mean=("shmem_init", "whole_process", "rss", "pss", "vsz"),
    ),
    "compile": Part(None, compiling, (0,), "nvshmem", usual=False),
    "network": Part(BENCH / "network.c", network, (2,), "ucx", usual=False),
    "network-gpu": Part(BENCH / "network.cu", network, (2,), gpu=True, usual=False),
    "verbs": Part(BENCH / "network.c", verbs, (2,), "perftest", usual=False),
    "put-rate": Part(BENCH / "put_rate.cu", put_rate, (2,), gpu=True, usual=False),
    "start-up": Part(BENCH / "start_up.c", start_up, (2, 8, 32, 128), usual=False),
    "start-up-hosts": Part(BENCH / "start_up.c", start_up_on_hosts, (2, 8, 32, 128), usual=False),
    "scale": Part(BENCH / "start_up.c", start_up_in_islands, (256, 512, 1024, 2048), usual=False),
    "python": Part(BENCH / "python_calls.c", python_calls("--cpu"), (1,), usual=False),
    "python-gpu": Part(BENCH / "python_calls.c", python_calls(), (1,), gpu=True, usual=False),
    "torch": Part(None, torch_steps("--cpu"), (2,), "gloo", usual=False),
    "torch-gloo": Part(None, torch_steps(), (4,), "gloo", gpu=True, usual=False, cublas=True),
    "torch-nccl": Part(None, torch_beside_nccl, (2,), "nccl", gpu=True, usual=False, cublas=True),
}
