"""The script as a user runs it, on a node where every program is a mock."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import results
from harness.parts import BENCH

ONESIDE = """
if [ "$1" = info ]; then echo "  GPU 0     Mock GPU, sm_90, 132 SMs, 80 GiB, GPU-1234"; exit; fi
[ -e "$CUDA_MPS_PIPE_DIRECTORY/up" ] || exit 9
export CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=${CUDA_MPS_ACTIVE_THREAD_PERCENTAGE-$((86 / $3))}
[ "$4" != sh ] || export ONESIDE_MPS_SHARE=$CUDA_MPS_ACTIVE_THREAD_PERCENTAGE
shift 3
exec "$@"
"""
MPIRUN = 'while [ "$1" != -n ]; do shift; done; shift 2; exec "$@"'
MPS = """
read -r request
case $1$request in
  -d) touch "$CUDA_MPS_PIPE_DIRECTORY/up"; echo "start $CUDA_MPS_PIPE_DIRECTORY" >>mps.log ;;
  quit) echo "quit $CUDA_MPS_PIPE_DIRECTORY" >>mps.log ;;
esac
"""
NVCC = """
echo "$*" >>nvcc.log
while [ "$1" != -o ]; do shift; done
cp program "$2"
"""
# It does what the file named after its side says, if there is one.
PROGRAM = """
side=$(basename "$(dirname "$0")")
echo "$side $CUDA_MPS_ACTIVE_THREAD_PERCENTAGE $ONESIDE_MPS_SHARE $UCX_NET_DEVICES" \
  "${LD_LIBRARY_PATH##*/node/} $*" >>runs.log
case $side in oneside) echo "a 2 us" ;; baseline) echo "a 1 us" ;; *) echo "a 6 us" ;; esac
[ ! -e "$side.sh" ] || . "./$side.sh"
"""
HANG = "echo $$ >pid.new; mv pid.new pid; exec sleep 60"
GPU = "--oneside new --work work --parts gpu --pes 2 --repeats 2"


class Node:
    def __init__(self, directory):
        self.directory = directory
        for name in ("new", "old"):
            self.write(f"{name}/bin/oneside", ONESIDE)
            self.write(f"{name}/include/nvshmem.h")
        self.write("bin/mpirun", MPIRUN)
        self.write("bin/nvidia-cuda-mps-control", MPS)
        self.write("bin/nvcc", NVCC)
        self.write("program", PROGRAM)
        self.nvshmem("a", 4)
        self.nvshmem("b", 9)

    def write(self, name, text=""):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)

    def nvshmem(self, prefix, minor):
        self.write(f"{prefix}/lib/libnvshmem_host.so.3")
        parts = {"MAJOR": 3, "MINOR": minor, "PATCH": 0}.items()
        text = "".join(f"#define NVSHMEM_VENDOR_{part}_VERSION {n}\n" for part, n in parts)
        self.write(f"{prefix}/include/non_abi/nvshmem_version.h", text)

    def start(self, arguments):
        # With -S, the only wheels are those that a test puts in site/.
        return subprocess.Popen(
            [sys.executable, "-S", "-B", BENCH / "compare.py", *arguments.split()],
            cwd=self.directory,
            env={"PATH": f"{self.directory}/bin:/usr/bin:/bin", "PYTHONPATH": "site"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def compare(self, arguments, status=0):
        process = self.start(arguments)
        try:
            text = process.communicate(timeout=60)[0]
        finally:
            process.terminate()
        assert process.returncode == status, text
        return text

    def lines(self, name):
        return (self.directory / name).read_text().splitlines()

    def runs(self):
        return results.load([self.directory / "work/results.json"])[0].runs

    def assert_cleaned_up(self):
        log = [line.split() for line in self.lines("mps.log")]
        assert log[1::2] == [["quit", directory] for _, directory in log[::2]]
        assert not any(Path(directory).exists() for _, directory in log)
        if (self.directory / "pid").exists():
            assert not Path("/proc", self.lines("pid")[0]).exists()


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path / "node")


def test_sides_take_turns_with_the_tried_share_and_their_own_library(node):
    text = node.compare(f"{GPU} --baseline old --nvshmem a --nvshmem b")
    turn = [
        "oneside 43 43 lo new/lib",
        "baseline 43 43 lo old/lib",
        "nvshmem-3.4.0 43 43 lo a/lib",
        "nvshmem-3.9.0 43 43 lo b/lib",
    ]
    assert [" ".join(line.split()[:5]) for line in node.lines("runs.log")] == turn + turn[::-1]
    assert "| a | us | 6 | 6 | 2 | 3x | ahead | 1 | 0.5x | **behind** |" in text.replace(
        "\xd7", "x"
    )
    assert "Mock GPU, MPS shares of 43%" in text
    node.assert_cleaned_up()


def test_only_nvshmem_leaves_out_large_stream_collectives(node):
    node.compare(f"{GPU} --nvshmem a --rows stream")
    ours, theirs = (line.split()[5:] for line in node.lines("runs.log")[:2])
    assert ours == ["stream"]
    assert theirs == ["stream", "^stream.all*M", "^stream.fcollect.*M", "^stream.broadcast.*M"]


def test_running_needs_no_compiler_and_reporting_runs_nothing(node):
    node.compare(f"build {GPU} --nvshmem a")
    assert ["-rdc=true" in line for line in node.lines("nvcc.log")].count(True) == 1
    (node.directory / "work").rename(node.directory / "moved")
    node.write("bin/nvcc", "exit 1")
    node.compare(f"run {GPU} --nvshmem a --work moved --env UCX_NET_DEVICES=mock0")
    text = node.compare("report --work moved")
    assert "1 ahead" in text
    assert "UCX_NET_DEVICES=mock0" in text
    assert [line.split()[3] for line in node.lines("runs.log")] == 4 * ["mock0"]


def test_a_peer_is_found_in_python_or_is_absent(node):
    text = node.compare(GPU)
    assert "NVSHMEM was absent: this Python has no nvidia-nvshmem wheel" in text
    assert "1 peer absent." in text
    node.nvshmem("site/nvidia/nvshmem", 7)
    assert "| NVSHMEM 3.7.0 | Oneside |" in node.compare(GPU)


def test_an_nccl_that_cannot_share_a_gpu_is_absent(node):
    node.write("site/nvidia/nccl/lib/libnccl.so.2")
    version = "#define NCCL_MAJOR 2\n#define NCCL_MINOR 28\n#define NCCL_PATCH 9"
    node.write("site/nvidia/nccl/include/nccl.h", version)
    assert "NCCL was absent: 2.28.9 cannot share a GPU" in node.compare(
        f"{GPU} --parts collectives"
    )


def test_a_failed_run_leaves_no_samples(node):
    node.write("oneside.sh", "echo wrong data >&2; exit 1")
    assert "1 failed." in node.compare(f"{GPU} --nvshmem a", status=1)
    ours = node.runs()[0]
    assert (ours.samples, ours.error, ours.log) == ([], "exit status 1", "a 2 us\nwrong data")
    node.compare("report --work work", status=1)
    node.assert_cleaned_up()


def test_a_silent_run_fails(node):
    node.write("program")
    assert "Oneside failed 2 of 2 runs (rows): printed no rows" in node.compare(GPU, status=1)


def test_a_run_that_hangs_is_ended(node):
    node.write("nvshmem-3.4.0.sh", HANG)
    text = node.compare(f"{GPU} --nvshmem a --repeats 1 --timeout 2", status=1)
    assert "timed out after 2 s" in text
    assert "1 peer failed." in text
    node.assert_cleaned_up()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_everything_and_keeps_the_samples(node, number):
    node.write("nvshmem-3.4.0.sh", HANG)
    previous = signal.signal(number, signal.SIG_DFL)  # A shell's background job ignores SIGINT.
    process = node.start(f"{GPU} --nvshmem a")
    signal.signal(number, previous)
    deadline = time.monotonic() + 30
    while not (node.directory / "pid").exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    process.send_signal(number)
    process.communicate(timeout=30)
    assert process.returncode == 128 + number
    assert [run.side for run in node.runs()] == ["Oneside"]
    node.assert_cleaned_up()


def test_a_daemon_that_does_not_quit_is_killed(node):
    with subprocess.Popen(["sleep", "20"]) as daemon:
        pid_file = '"$CUDA_MPS_PIPE_DIRECTORY/nvidia-cuda-mps-control.pid"'
        mock = f'{MPS}echo {daemon.pid} >{pid_file}; [ "$request" != quit ]'
        node.write("bin/nvidia-cuda-mps-control", mock)
        node.compare(GPU)
        assert daemon.wait(30) == -signal.SIGKILL


def test_no_share_is_an_error_and_mps_still_stops(node):
    node.write("new/bin/oneside", ONESIDE.replace("shift 3", "exit 0"))
    assert "found no MPS share for 2 PEs" in node.compare(GPU, status=2)
    node.assert_cleaned_up()


def test_a_failed_build_leaves_no_old_program_to_run(node):
    node.compare(f"build {GPU}")
    node.write("bin/nvcc", "echo syntax error; exit 1")
    assert "syntax error" in node.compare(f"build {GPU}", status=2)
    assert "do the build step" in node.compare(f"run {GPU}", status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("walk", "'walk' is not one of build, run, report"),
        ("--parts gpus", "'gpus' is not one of gpu,"),
        ("--pes 1", "'1' is not a whole number of 2 or more"),
        ("--repeats 0", "'0' is not a whole number of 1 or more"),
        ("--env X", "NAME=VALUE"),
        ("--nvshmem new", "new has no lib/libnvshmem_host.so.3"),
        ("--nvshmem a --nvshmem a", "NVSHMEM 3.4.0 is given twice"),
        ("--baseline a", "--baseline: a has no bin/oneside"),
        ("--page none.md", "there is no file none.md"),
        ("--results a --results b", "give --results only once"),
        ("report", "do the run step first"),
    ],
)
def test_bad_input_is_named(node, arguments, message):
    assert message in node.compare(f"{GPU} {arguments}", status=2)
