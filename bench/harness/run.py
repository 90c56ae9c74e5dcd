"""Runs the parts, with the sides taking turns."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness import BenchError, results
from harness.mps import SHARE, SharedGpu
from harness.parts import PARTS, Job, Launch, Part
from harness.process import Output, execute, started
from harness.readers import Reader
from harness.results import Run, Table
from harness.sides import PEERS, PROGRAMS, Side, Sides

LOOPBACK = {
    "NVSHMEM_REMOTE_TRANSPORT": "none",
    "UCX_TLS": "tcp,self",
    "UCX_NET_DEVICES": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_NET": "Socket",
    "NCCL_IB_DISABLE": "1",
    "NCCL_RAS_ENABLE": "0",
    "NCCL_GIN_ENABLE": "0",
}
LOG_LINES = 20


@dataclass(frozen=True)
class Plan:
    parts: Sequence[str]
    sides: Sides
    pes: Sequence[int]
    rows: Sequence[str]
    repeats: int
    timeout: float
    variables: dict[str, str]  # The user's, which override all others.
    arch: str
    work: Path
    results: Path


def describe_cpus() -> str:
    model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}"


def is_listening(port: int) -> bool:
    # Connecting to find out would use up the server's only connection.
    return bool(re.search(rf":{port:04X} 0+:0000 0A ", Path("/proc/net/tcp").read_text()))


def execute_job(job: Job, environment: dict[str, str], timeout: float) -> Output:
    if not job.server:
        return execute(job.command, timeout, environment)
    deadline = time.monotonic() + timeout
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        started(job.server, environment, log) as server,
    ):
        while not is_listening(job.port):
            if server.poll() is not None or time.monotonic() > deadline:
                log.seek(0)
                return Output(log.read(), 0, "its server did not start")
            time.sleep(0.02)
        return execute(job.command, timeout, environment)


def run_job(plan: Plan, side: Side, job: Job, sharing: dict[str, str]) -> list[Run]:
    environment = os.environ | LOOPBACK | sharing | job.variables | plan.variables
    libraries = [f"{side.prefix}/lib"] if side.kind not in ("openmpi", *PROGRAMS) else []
    if side.kind == "nccl":
        libraries.append(f"{plan.sides.oneside.prefix}/lib")
    libraries.append(environment.get("LD_LIBRARY_PATH", ""))
    environment["LD_LIBRARY_PATH"] = ":".join(filter(None, libraries))

    output = execute_job(job, environment, plan.timeout)
    timed = [(side, job.read), *([job.guest] if job.guest else [])]
    return [read_run(each, job, read, output) for each, read in timed]


def read_run(side: Side, job: Job, read: Reader, output: Output) -> Run:
    samples = [] if output.error else read(output)
    if samples:
        print(f"  {side.name}, {job.name}: {output.seconds:.1f} s", file=sys.stderr)
        return Run(side.name, side.kind, job.name, samples)
    error = output.error or "printed no rows"
    log = "\n".join(output.text.splitlines()[-LOG_LINES:])
    print(f"  {side.name}, {job.name}: FAILED, {error}\n{log}", file=sys.stderr)
    return Run(side.name, side.kind, job.name, [], error, log)


def new_table(plan: Plan, name: str, pes: int, gpu: SharedGpu | None) -> Table:
    conditions = [gpu.name if gpu else describe_cpus()]
    if gpu and (share := gpu.variables(pes, PARTS[name].cublas).get(SHARE)):
        conditions.append(f"MPS shares of {share}%")
    conditions += [f"{variable}={value}" for variable, value in plan.variables.items()]
    peer = PARTS[name].peer
    absent = {PEERS[peer]: plan.sides.absent[peer]} if peer in plan.sides.absent else {}
    return Table(name, pes, ", ".join(conditions), absent)


def turns(plan: Plan, part: Part, pes: int, repeat: int, scratch: Path) -> list[tuple[Side, Job]]:
    """One run of each job by each side. Runs of the same job are next to each other."""
    numbered = []
    # The order alternates, so that a drift in the node's speed favours no side.
    for side in part.sides(plan.sides)[:: 1 if repeat % 2 else -1]:
        program = side.program(plan.work, part.source) if part.source else scratch / "program"
        jobs = part.jobs(Launch(side, plan.sides, program, pes, plan.rows, plan.arch))
        numbered += [(number, side, job) for number, job in enumerate(jobs)]
    return [(side, job) for _, side, job in sorted(numbered, key=lambda turn: turn[0])]


def run(plan: Plan) -> list[Table]:
    """The results file is rewritten after every job, so an interrupted run keeps its samples."""
    parts = {name: PARTS[name] for name in plan.parts}
    for part in parts.values():
        for source, side in part.programs(plan.sides):
            if not (program := side.program(plan.work, source)).is_file():
                raise BenchError(f"there is no {program}; do the build step with the same sides")

    tables: list[Table] = []
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        shared = None
        if any(part.gpu for part in parts.values()):
            oneside = plan.sides.oneside.prefix / "bin/oneside"
            shared = SharedGpu(oneside, os.environ | LOOPBACK | plan.variables)
            stack.callback(shared.stop)
        for name, part in parts.items():
            gpu = shared if part.gpu else None
            for pes in plan.pes if plan.pes and len(part.pes) > 1 else part.pes:
                tables.append(table := new_table(plan, name, pes, gpu))
                for repeat in range(1, plan.repeats + 1):
                    print(f"{table.title}: run {repeat} of {plan.repeats}", file=sys.stderr)
                    for side, job in turns(plan, part, pes, repeat, scratch):
                        shares = gpu.variables(pes, part.cublas) if gpu else {}
                        done = run_job(plan, side, job, shares)
                        table.runs += done
                        results.save(tables, plan.results)
                        if gpu and any(each.error for each in done):
                            gpu.stop()  # A client that died in a kernel can harm the next ones.
    results.save(tables, plan.results)
    return tables
