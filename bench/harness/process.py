"""Runs commands, each with a time limit."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from harness import BenchError

Command = Sequence[str | Path]
Environment = Mapping[str, str]

# A launcher needs this long to take its PEs off the GPU.
GRACE_SECONDS = 10.0


@dataclass(frozen=True)
class Output:
    text: str  # Both stdout and stderr.
    seconds: float
    error: str  # Empty after success.


@contextmanager
def started(
    command: Command, environment: Environment | None, log: IO[str], stdin: IO[str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """A process that is ended, with its group, if it still runs when the block is left."""
    try:
        process = subprocess.Popen(
            command,
            env=environment,
            stdin=stdin or subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    except OSError as error:
        raise BenchError(f"cannot start {command[0]}: {error.strerror}") from error
    try:
        yield process
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(GRACE_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def execute(
    command: Command, timeout: float, environment: Environment | None = None, stdin: str = ""
) -> Output:
    # Files, since a daemon or a stray PE would hold a pipe open.
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        tempfile.TemporaryFile("w+") as feed,
    ):
        feed.write(stdin)
        feed.seek(0)
        start = time.perf_counter()
        with started(command, environment, log, feed) as process:
            # Popen.wait polls when it has a timeout, too coarsely to time a short process.
            waiter = threading.Thread(target=process.wait, daemon=True)
            waiter.start()
            waiter.join(timeout)
            seconds, status = time.perf_counter() - start, process.returncode
        log.seek(0)
        if status is None:
            return Output(log.read(), seconds, f"timed out after {timeout:g} s")
        return Output(log.read(), seconds, f"exit status {status}" if status else "")


def output_of(command: Command, timeout: float, environment: Environment | None = None) -> str:
    """The output of a command that has to succeed."""
    output = execute(command, timeout, environment)
    if output.error:
        raise BenchError(f"{command[0]} failed ({output.error}):\n{output.text}")
    return output.text
