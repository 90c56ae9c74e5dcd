"""What a call from Python adds to the same call from C. The argument is python_calls.c, built.

Both run in one process, in alternating batches. On a GPU the time is that of enqueueing. PyTorch
and CuPy are loaded if they are installed, so that finding the current stream is part of the cost.
"""

import ctypes
import importlib
import importlib.util
import statistics
import sys
import time
import timeit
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


def compare(row: str, function: Any, statement: str, names: dict[str, Any]) -> None:
    world = names["world"]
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
    for language, times in (("c", in_c), ("python", in_python)):
        print(f"{row}.{language} {1e6 * statistics.median(times) / CALLS:.4f} us")


def main() -> None:
    c_side = ctypes.CDLL(sys.argv[1])
    with oneside.init() as world:
        a, b, word = world.zeros(16), world.zeros(16), world.zeros(1, "uint64")
        names: dict[str, Any] = {"world": world, "a": a, "b": b, "word": word}
        cases = list(CASES)
        for library in ("torch", "numpy" if world.device == "cpu" else "cupy"):
            if importlib.util.find_spec(library):
                share = importlib.import_module(library).from_dlpack
                names |= {f"{library}_a": share(a), f"{library}_b": share(b)}
                cases.append((f"put.{library}", f"world.put(a, {library}_b, 0)"))
                cases.append((f"allreduce.{library}", f"world.allreduce({library}_a)"))
        for row, statement in cases:
            compare(row, getattr(c_side, row.partition(".")[0]), statement, names)


if __name__ == "__main__":
    main()
