import os
import signal
import subprocess
import sys

import pytest
from scripts import PATIENCE, SUM_OF_RANKS, launcher, on_cpus, python, run

DEVICES = pytest.mark.parametrize(
    "options", [["--cpu"], pytest.param([], marks=pytest.mark.gpu)], ids=["cpu", "gpu"]
)
NETWORK = ["--network"] if os.environ.get("WITH_UCX") else []
LOOPBACK = os.environ | {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"}


def test_views_outlive_the_job():
    code = """
        import numpy
        views = []
        for turn in range(3):
            with oneside.init() as world, world.zeros(1 << 20, "int32") as x:
                views.append(numpy.from_dlpack(x.peer(0)[world.rank :: 2]))
                views[-1] += turn
        print([int(view.sum()) >> 19 for view in views])

        def heaps():
            return open("/proc/self/maps").read().count("oneside-heap")
        before = heaps()
        del views[1:]
        oneside.init().finalize()
        print(before, heaps())

        class Late:
            def __del__(self, view=views.pop()):
                view += 1
        late = Late()
    """
    assert sorted(on_cpus(2, code).stdout.splitlines()) == ["3 1"] * 2 + ["[0, 1, 2]"] * 2


@pytest.mark.gpu
@pytest.mark.cupy
def test_gpu_views_outlive_the_job():
    code = """
        import cupy, numpy
        views = []
        for turn in range(2):
            with oneside.init() as world, world.zeros(4, "int32") as x:
                views.append(cupy.from_dlpack(x))
                world.put(x, numpy.full(4, turn + 1, "int32"), world.rank)
        print([int(view.get().sum()) for view in views])
    """
    assert run(launcher(2) + python(code)).stdout == "[4, 8]\n" * 2


def test_a_finished_job_refuses_calls():
    code = """
        with oneside.init() as world:
            x, team = world.zeros(1), world.split([0])
        world.finalize(), x.free(), team.destroy()
        with oneside.init():
            for call in "world.zeros(1) world.barrier() world.allreduce(x) team.barrier() \\
                         world.fence() world.quiet() x.peer(0) x.__dlpack__()".split():
                try:
                    eval(call)
                except oneside.Error as error:
                    print(error)
    """
    assert on_cpus(1, code).stdout.count("the job has ended") == 8


@DEVICES
def test_an_exception_on_one_pe_ends_the_job_with_its_traceback(options):
    code = """
        with oneside.init() as world, world.zeros(1, "uint64") as x, world.split([0, 1]) as team:
            print("said by", world.rank)
            world.barrier()
            if world.rank == 1:
                if world.device != "cpu":
                    world.wait(x, "==", 1)
                raise KeyError("the cause")
            world.barrier()
    """
    done = run(launcher(2, *options) + python(code), 1)
    assert "KeyError: 'the cause'" in done.stderr
    assert sorted(done.stdout.splitlines()) == ["said by 0", "said by 1"]


@pytest.mark.parametrize("ending", ["sys.exit(7)", "world.abort(7)"])
def test_a_pes_status_is_the_jobs(ending):
    code = f"with oneside.init() as world:\n  {ending} if world.rank else world.barrier()"
    on_cpus(2, code, 7)


@pytest.mark.parametrize("ending", ["sys.exit(7)", "raise SystemExit(7)", "raise KeyError"])
def test_a_failure_with_no_with_block_waits_for_nobody(ending):
    code = f"""
        world = oneside.init()
        if world.rank:
            time.sleep(600)
        {ending}
    """
    on_cpus(2, code, 1 if "KeyError" in ending else 7)


@DEVICES
@pytest.mark.parametrize("other_ending", ["", "world.finalize()"])
def test_an_exit_finalizes_and_loses_no_put(options, other_ending):
    code = f"""
        import numpy
        world = oneside.init()
        x, flag = world.zeros(1 << 21, "int64"), world.zeros(1, "uint64")
        if world.rank == 0:
            world.put_signal(x, numpy.full(x.size, 7), flag, 1, 1, blocking=False)
            sys.exit()
        world.wait(flag, "==", 1, timeout=60)
        got = numpy.empty(x.size, "int64")
        world.get(got, x, 1)
        print((got == 7).all(), world.atomic_fetch(flag, 0))
        {other_ending}
    """
    assert run(launcher(2, *options, *NETWORK) + python(code), env=LOOPBACK).stdout == "True 0\n"


def test_an_exit_finalizes_past_daemon_threads_and_children_and_after_exit_handlers():
    code = """
import atexit, os, sys, threading, time
pe = os.getpid()
atexit.register(lambda: os.getpid() == pe and (world.barrier(), print("late")))
import oneside
world = oneside.init()
flag = world.zeros(1, "uint64")
if world.rank == 0:
    if (child := os.fork()) == 0:
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
    threading.Thread(target=world.wait, args=(flag, "==", 1), daemon=True).start()
    while not oneside._core.calls_in_flight():
        time.sleep(0.01)
"""
    assert run([*launcher(2, "--cpu"), sys.executable, "-c", code]).stdout == "late\n" * 2


def test_a_new_job_can_follow_an_exception():
    code = (
        "try:\n  with oneside.init() as world: 1 / world.rank\nexcept ZeroDivisionError: pass\n"
        f"with oneside.init() as world:{SUM_OF_RANKS}"
    )
    assert on_cpus(2, code).stdout == "size 2\n" * 2


def test_calls_that_differ_are_reported_by_their_python_names():
    code = """
        with oneside.init() as world, world.zeros(4) as x:
            world.allreduce(x) if world.rank else world.zeros(4)
    """
    report = on_cpus(2, code, 1).stderr
    assert "Team.allreduce" in report
    assert "World.zeros" in report


def test_a_forked_child_is_not_a_pe():
    code = """
        with oneside.init() as world:
            if (child := os.fork()) == 0:
                for call in (world.barrier, oneside.init):
                    try:
                        call()
                    except oneside.Error:
                        print("refused")
                sys.exit(0)
            assert os.waitpid(child, 0)[1] == 0
            world.barrier()
    """
    assert on_cpus(2, code).stdout == "refused\n" * 4


def test_a_waiting_thread_holds_up_finalize_but_not_exit():
    code = """
        import threading
        world = oneside.init()
        flag = world.zeros(1, "uint64")
        threading.Thread(target=world.wait, args=(flag, "==", 1), daemon=True).start()
        while not oneside._core.calls_in_flight():
            time.sleep(0.01)
        try:
            world.finalize()
        except oneside.Error as error:
            print(error)
    """
    assert "another thread is still in a call" in on_cpus(1, code).stdout


# The thread speaks only once the call has released the GIL.
ANNOUNCE = """
import signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
def announce():
    while not oneside._core.calls_in_flight():
        time.sleep(0.01)
    time.sleep(0.1)
    print("waiting", flush=True)
def soon():
    threading.Thread(target=announce, daemon=True).start()
"""


def interrupt(command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(["timeout", "--foreground", str(PATIENCE), *command], **pipes) as process:
        for line in process.stdout:
            if line == "waiting\n":
                process.send_signal(signal.SIGINT)
                break
        output = process.stdout.read()
    assert process.returncode in (-signal.SIGINT, 128 + signal.SIGINT), output
    return output


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_ctrl_c_ends_a_wait(device):
    code = f"""
with oneside.init(device="{device}") as world, world.zeros(1, "uint64") as flag:
    soon()
    world.wait(flag, "==", 1)
    world.synchronize()
"""
    assert "KeyboardInterrupt" in interrupt(python(ANNOUNCE + code))


def test_ctrl_c_ends_init():
    code = "soon(); oneside.init(unique_id=oneside.unique_id(), rank=0, size=2, device='cpu')"
    assert "KeyboardInterrupt" in interrupt(python(ANNOUNCE + code))


def test_ctrl_c_ends_a_whole_job():
    code = """
with oneside.init() as world:
    (soon(), world.barrier()) if world.rank else time.sleep(600)
"""
    interrupt(launcher(2, "--cpu") + python(ANNOUNCE + code))


def test_an_interrupted_collective_is_not_continued():
    code = """
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        world = oneside.init()
        if world.rank == 1:
            time.sleep(600)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.5)
            world.barrier()
        except KeyboardInterrupt:
            world.barrier()
    """
    assert "oneside.Error: a collective of this team was interrupted" in on_cpus(2, code, 1).stderr
