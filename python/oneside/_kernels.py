"""Compiling and loading a program's own kernels."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any, Literal

from . import _core

PREFIX = Path(_core.__file__).parent


def get_prefix() -> str:
    """The directory with `bin`, `include` and `lib`, for `NVSHMEM_HOME` or a CMake prefix."""
    return str(PREFIX)


def get_include() -> str:
    """The directory with `nvshmem.h`."""
    return str(PREFIX / "include")


def compile_options(compiler: Literal["cupy", "nvrtc"] = "cupy") -> tuple[str, ...]:
    """The options with which CuPy, or NVRTC itself, compiles a kernel that includes `nvshmem.h`.

    For NVRTC, add the architecture and the directories of CUDA's and CCCL's headers. With
    ONESIDE_CHECK set, as by `oneside run --check`, the kernel gets the checks too.
    """
    if compiler not in ("cupy", "nvrtc"):
        raise ValueError(f"compiler cannot be {compiler!r}; use 'cupy' or 'nvrtc'")
    # CuPy's cache does not see into headers, so another build of them must change an option.
    built = os.stat(_core.__file__).st_mtime_ns
    return (
        "-std=c++17",
        f"-I{get_include()}",
        f"-DONESIDE_PYTHON_BUILD={built}",
        *(["-DONESIDE_CHECK"] if _core.checks_are_on() else []),
        *(["-default-device"] if compiler == "nvrtc" else []),  # CuPy adds this itself.
    )


def module_of(code: Any) -> tuple[int, bool, object]:
    """The handle, whether it is a CUlibrary's, and the object that keeps it loaded, if one does."""
    if (cupy := sys.modules.get("cupy")) and isinstance(code, cupy.RawModule | cupy.RawKernel):
        module = code.module if isinstance(code, cupy.RawModule) else code.kernel.module
        return module.ptr, False, module
    kind = type(code).__name__
    if kind not in ("int", "CUmodule", "CUlibrary") or int(code) <= 0:
        raise TypeError(
            f"{code!r} is not a loaded module; pass a cupy.RawModule or RawKernel, a CUmodule or "
            "CUlibrary of cuda.bindings, or a CUmodule as an integer"
        )
    return int(code), kind == "CUlibrary", None
