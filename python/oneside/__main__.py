"""The commands that pip installs. Each becomes the program of that name in this package."""

import os
import signal
import sys
from typing import NoReturn

from ._kernels import PREFIX


def _exec_program(name: str) -> NoReturn:
    # Python ignores these, and the programs of a job would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = str(PREFIX / "bin" / name)
    os.execv(program, [program, *sys.argv[1:]])


def oneside() -> NoReturn:
    """Also `python -m oneside`."""
    _exec_program("oneside")


def by_name() -> NoReturn:
    """For the other commands."""
    _exec_program(os.path.basename(sys.argv[0]))


if __name__ == "__main__":
    oneside()
