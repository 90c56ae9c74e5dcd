import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from scripts import PATIENCE, SUM_OF_RANKS, launcher, on_cpus, python, run

import oneside


def joining(arguments, before=""):
    return python(f"{before}\nwith oneside.init({arguments}) as world:{SUM_OF_RANKS}")


def test_the_first_example_works():
    code = """
        import numpy
        with oneside.init() as world, world.zeros(1001, "float32") as x:
            numpy.from_dlpack(x)[:] = world.rank + 1
            world.allreduce(x)
            print(set(numpy.from_dlpack(x).tolist()))
    """
    assert on_cpus(3, code).stdout == "{6.0}\n" * 3


def test_with_no_launcher_there_is_one_pe():
    assert run(joining("device='cpu'")).stdout == "size 1\n"


def test_python_dash_m_is_the_command():
    command = [sys.executable, "-m", "oneside", "run", "-n", "2", "--cpu"]
    assert run(command + joining("")).stdout == "size 2\n" * 2


def test_init_can_follow_a_failed_one():
    code = """
        for arguments in ({}, {"unique_id": bytes(128), "rank": 0, "size": 1, "device": "cpu"}):
            try:
                oneside.init(**arguments)
            except (oneside.Error, ValueError) as error:
                print(error)
        print(oneside.init(device="cpu"), "ONESIDE_CPU" in os.environ)
    """
    lines = run(python(code), env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}).stdout.splitlines()
    assert lines[0].startswith("no GPU: ")
    assert "device='cpu'" in lines[0]
    assert "not a unique id" in lines[1]
    assert lines[2] == "<oneside.World: rank 0 of 1> False"


def test_a_unique_id_joins_unrelated_processes():
    uid = oneside.unique_id()
    commands = [joining(f"unique_id={uid}, rank={rank}, size=3, device='cpu'") for rank in range(3)]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    assert [each.communicate(timeout=PATIENCE)[0] for each in processes] == [b"size 3\n"] * 3


def test_a_missing_pe_is_a_timeout():
    code = "oneside.init(unique_id=oneside.unique_id(), rank=0, size=2, device='cpu')"
    done = run(python(code), 1, env=os.environ | {"ONESIDE_INIT_TIMEOUT": "0.1"})
    assert "TimeoutError" in done.stderr


def mpirun(pes):
    program = shutil.which("mpirun")
    if program is None:
        pytest.skip("there is no mpirun")
    is_open_mpi = "Open" in run([program, "--version"]).stdout
    options = ["--allow-run-as-root", "--oversubscribe"] if is_open_mpi else []
    return [program, *options, "-n", str(pes)]


def test_mpirun_starts_a_job():
    assert run(mpirun(3) + joining("device='cpu'")).stdout == "size 3\n" * 3


@pytest.mark.mpi4py
def test_each_mpi_communicator_is_a_job():
    split = "from mpi4py import MPI; half = MPI.COMM_WORLD.Split(MPI.COMM_WORLD.rank % 2)"
    done = run(mpirun(3) + joining("half, device='cpu'", split))
    assert sorted(done.stdout.splitlines()) == ["size 1", "size 2", "size 2"]


@pytest.mark.mpi4py
def test_a_null_communicator_is_refused():
    mpirun(1)
    done = run(python("from mpi4py import MPI; oneside.init(MPI.COMM_NULL, device='cpu')"), 1)
    assert "ValueError: the MPI communicator is null" in done.stderr


def torchrun(pes):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    options = [f"--nproc-per-node={pes}", "--master-addr=127.0.0.1", f"--master-port={port}"]
    return [sys.executable, "-m", "torch.distributed.run", *options, "--no-python"]


@pytest.mark.torch
def test_torchrun_starts_a_job():
    assert run(torchrun(2) + joining("device='cpu'")).stdout == "size 2\n" * 2


@pytest.mark.torch
def test_a_torch_group_is_a_job():
    group = (
        "import torch.distributed as d; d.init_process_group('gloo'); last = d.new_group([1, 2])\n"
        "if d.get_rank() == 0: d.barrier(); os._exit(0)\n"
        "d.barrier()"
    )
    command = torchrun(3) + joining("last, device='cpu'", group)
    assert run(command, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}).stdout == "size 2\n" * 2


@pytest.mark.parametrize("options", [["--cpu"], pytest.param([], marks=pytest.mark.gpu)], ids=str)
def test_nvidias_library_can_be_loaded_first(options):
    home = os.environ.get("REAL_NVSHMEM_HOME") or pytest.importorskip("nvidia.nvshmem").__path__[0]
    real = Path(home, "lib", "libnvshmem_host.so.3")
    code = (
        f"import ctypes; real = ctypes.CDLL('{real}', ctypes.RTLD_GLOBAL)\nimport sys, oneside\n"
        f"with oneside.init() as world:{SUM_OF_RANKS}    assert real.nvshmemx_init_status() == 0"
    )
    assert run([*launcher(2, *options), sys.executable, "-c", code]).stdout == "size 2\n" * 2


@pytest.mark.gpu
@pytest.mark.torch
def test_pytorch_can_have_loaded_nvidias_library():
    pytest.importorskip("nvidia.nvshmem")
    before = """
import torch.distributed._symmetric_memory as theirs
theirs.is_nvshmem_available()
assert "libnvshmem_host.so.3" in open("/proc/self/maps").read()
import sys, oneside
"""
    code = f"{before}with oneside.init() as world:{SUM_OF_RANKS}"
    assert run([*launcher(2), sys.executable, "-c", code]).stdout == "size 2\n" * 2
