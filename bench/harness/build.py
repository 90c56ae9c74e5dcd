"""Builds a program against each side, in the way that the side's own manual gives."""

import shutil
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BenchError
from harness.process import Command
from harness.sides import Side

BUILD_SECONDS = 1200


def oneside_flags(side: Side) -> list[str]:
    # A build tree, build/PRESET, uses the headers of its source tree.
    for headers in (side.prefix / "include", side.prefix / "../../include"):
        if (headers / "nvshmem.h").is_file():
            return [f"-I{headers}", f"-L{side.prefix}/lib", "-loneside"]
    raise BenchError(f"{side.prefix} has no headers; install that build, and give its prefix")


def compile_command(source: Path, output: Path, side: Side, oneside: Side, arch: str) -> Command:
    own = [f"-I{side.prefix}/include", f"-L{side.prefix}/lib"]
    if side.kind == "openmpi":
        return [side.prefix / "bin/oshcc", "-O2", source, "-o", output]
    if side.kind == "nvshmem":
        flags = ["-rdc=true", *own, "-lnvshmem_device", "-l:libnvshmem_host.so.3", "-lcuda"]
    elif side.kind == "nccl":
        flags = ["-DWITH_NCCL", *own, "-l:libnccl.so.2", *oneside_flags(oneside)]
    else:
        flags = oneside_flags(side)
    if source.suffix == ".cu":
        return ["nvcc", "-O3", "-std=c++17", f"-arch={arch}", source, "-o", output, *flags]
    if source.with_suffix(".py").exists():  # The C half of a Python program.
        flags += ["-shared", "-fPIC"]
    return ["cc", "-O2", "-DONESIDE_NO_CUDA", source, "-o", output, *flags]


def build_one(output: Path, command: Command) -> bool:
    output.parent.mkdir(parents=True, exist_ok=True)
    output.unlink(missing_ok=True)
    print(f"building {output}", file=sys.stderr)
    try:
        subprocess.run(command, stdout=sys.stderr, timeout=BUILD_SECONDS, check=True)
    except subprocess.SubprocessError:
        return False
    return True


def build(
    programs: Iterable[tuple[Path, Side]], oneside: Side, work: Path, arch: str, jobs: int
) -> None:
    commands = {}
    for source, side in programs:
        output = side.program(work, source)
        commands[output] = compile_command(source, output, side, oneside, arch)
    for compiler, *_ in commands.values():
        if not shutil.which(compiler):
            raise BenchError(f"cannot find {compiler}; install it, or give other --parts")
    with ThreadPoolExecutor(jobs) as pool:
        built = list(pool.map(build_one, commands, commands.values()))
    if failed := [str(output) for output, ok in zip(commands, built, strict=True) if not ok]:
        raise BenchError(f"cannot build {', '.join(failed)}; the compiler's messages are above")
