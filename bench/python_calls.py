"""What a call from Python adds to the same call from C:  oneside run -n 1 [--cpu] python THIS

Both run in one process, in alternating batches. On a GPU the time is that of enqueueing. PyTorch
and CuPy are loaded if they are installed, so that finding the current stream is part of the cost.
"""

import ctypes
import importlib
import importlib.util
import statistics
import subprocess
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

import oneside

BATCHES, CALLS = 100, 100

# The function in python_calls.c, and the same in Python.
CASES = [
    ("put", "world.put(a, b, 0)"),
    ("put_signal", "world.put_signal(a, b, word, 1, 0)"),
    ("send_signal", "world.signal(word, 1, 0)"),
    ("await_signal", "world.wait(word, '>=', 0)"),
    ("atomic_set", "world.atomic_set(word, 1, 0)"),
    ("allreduce", "world.allreduce(a)"),
    ("barrier", "world.barrier(stream=0)"),
]


def build_c_side() -> ctypes.CDLL:
    source = Path(__file__).with_suffix(".c")
    with tempfile.TemporaryDirectory() as directory:
        flags = ["-O2", "-shared", "-fPIC", "-DONESIDE_NO_CUDA", f"-I{oneside.get_include()}"]
        link = [f"-L{oneside.get_prefix()}/lib", "-loneside"]
        subprocess.run(["cc", *flags, source, "-o", f"{directory}/calls.so", *link], check=True)
        return ctypes.CDLL(f"{directory}/calls.so")


def compare(world: oneside.World, function: Any, statement: str, names: dict[str, Any]) -> None:
    addresses = [ctypes.c_void_p(names[name].address) for name in ("a", "b", "word")]
    timer = timeit.Timer(statement, globals=names)
    in_c, in_python = [], []
    for _ in range(BATCHES):
        start = time.perf_counter()
        function(CALLS, world.device != "cpu", *addresses)
        in_c.append(time.perf_counter() - start)
        world.synchronize()
        in_python.append(timer.timeit(CALLS))
        world.synchronize()
    c, python = (1e6 * statistics.median(times) / CALLS for times in (in_c, in_python))
    print(f"{statement:40} {c:6.2f} {python:7.2f} {python - c:6.2f}")


def main() -> None:
    c_side = build_c_side()
    with oneside.init() as world:
        a, b, word = world.zeros(16), world.zeros(16), world.zeros(1, "uint64")
        names: dict[str, Any] = {"world": world, "a": a, "b": b, "word": word}
        cases = list(CASES)
        for library in ("torch", "numpy" if world.device == "cpu" else "cupy"):
            if importlib.util.find_spec(library):
                share = importlib.import_module(library).from_dlpack
                names |= {f"{library}_a": share(a), f"{library}_b": share(b)}
                cases.append(("put", f"world.put(a, {library}_b, 0)"))
                cases.append(("allreduce", f"world.allreduce({library}_a)"))
        print(f"{'Microseconds on ' + world.device:40} {'C':>6} {'Python':>7} {'added':>6}")
        for function, statement in cases:
            compare(world, getattr(c_side, function), statement, names)


if __name__ == "__main__":
    main()
