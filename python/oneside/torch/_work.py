"""Where operations run, and the handles that PyTorch gets for them."""

from __future__ import annotations

import concurrent.futures
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from .. import _core
from .._world import World

Body = Callable[[], object]


class Work(dist.Work):
    """What all kinds have in common."""

    def __init__(self, outputs: list[torch.Tensor]) -> None:
        super().__init__()
        self._outputs = outputs

    def synchronize(self) -> None:
        self.wait()

    def block_current_stream(self) -> None:
        self.wait()

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> BaseException | None:
        return None

    def result(self) -> list[torch.Tensor]:
        return self._outputs

    def get_future(self) -> Any:
        future = self._new_future()
        future.set_result(self._outputs)
        return future

    def _new_future(self) -> Any:
        """Its users' streams follow the one that is current when it is completed."""
        devices = {tensor.device for tensor in self._outputs if tensor.is_cuda}
        return torch.futures.Future(devices=list(devices))


class FinishedWork(Work):
    """An operation that was over when its call returned."""

    def wait(self, timeout: timedelta | None = None) -> bool:
        return True

    def is_completed(self) -> bool:
        return True


class ThreadWork(Work):
    """An operation that is over when a thread has run it."""

    def __init__(self, outputs: list[torch.Tensor]) -> None:
        super().__init__(outputs)
        self.done: Future[None] = Future()

    def run(self, body: Body) -> None:
        try:
            with torch.inference_mode():
                body()
        except Exception as error:
            self.done.set_exception(error)
        else:
            self.done.set_result(None)

    def wait(self, timeout: timedelta | None = None) -> bool:
        seconds = timeout.total_seconds() if timeout else None
        if not concurrent.futures.wait([self.done], seconds).done:
            raise TimeoutError(f"the operation is still under way after {seconds:g} s")
        self.done.result()
        return True

    def is_completed(self) -> bool:
        return self.done.done()

    def exception(self) -> BaseException | None:
        return self.done.exception() if self.done.done() else None

    def get_future(self) -> Any:
        future = self._new_future()

        def complete(done: Future[None]) -> None:
            error = done.exception()
            future.set_result(self._outputs) if error is None else future.set_exception(error)

        self.done.add_done_callback(complete)
        return future


class StreamWork(Work):
    """An operation on a stream. A wait holds up the current stream, not the thread."""

    holds_up_thread: Body | None = None  # A barrier's wait then calls this.

    def __init__(self, outputs: list[torch.Tensor], queue: StreamQueue, event: _core.Event) -> None:
        dist.Work.__init__(self)
        self._outputs = outputs
        self._queue = queue
        self._event = event

    def wait(self, timeout: timedelta | None = None) -> bool:
        self._event.hold_up_current_stream()
        if self.holds_up_thread is not None:
            self.holds_up_thread()
        return True

    def is_completed(self) -> bool:
        return self._event.has_passed()

    def get_future(self) -> Any:
        """Of the class that PyTorch's own backends give."""
        queue = self._queue
        future: Any = torch._C.Future(queue.devices)
        with queue.admitting, queue.stream:
            future.set_result(self._outputs)
        return future


class JoinedWork(Work):
    """Several operations as one."""

    def __init__(self, parts: Sequence[Work]) -> None:
        super().__init__([tensor for part in parts for tensor in part.result()])
        self._parts = parts

    def wait(self, timeout: timedelta | None = None) -> bool:
        return all(part.wait(timeout) for part in self._parts)

    def is_completed(self) -> bool:
        return all(part.is_completed() for part in self._parts)

    def get_future(self) -> Any:
        self.wait()
        return super().get_future()


class ThreadQueue:
    """Runs operations one at a time, in order. It starts its thread when that is first needed."""

    def __init__(self) -> None:
        self._tasks: queue.Queue[tuple[Body, ThreadWork] | None] = queue.Queue()
        # A daemon, since a process that fails must not wait for its peers.
        self._thread = threading.Thread(target=self._serve, name="oneside", daemon=True)
        self._admitting = threading.Lock()

    def submit(
        self, body: Body, outputs: list[torch.Tensor], inputs: Sequence[torch.Tensor], waits: bool
    ) -> Work:
        """If the caller `waits` anyway, it runs `body` itself."""
        if threading.get_ident() == self._thread.ident:  # In a future's callback, which may wait.
            return self._run_now(body, outputs)
        with self._admitting:
            if waits:
                self.drain()
                return self._run_now(body, outputs)
            if self._thread.ident is None:
                self._thread.start()
            self._tasks.put((body, work := ThreadWork(outputs)))
        return work

    submit_anywhere = submit

    def drain(self) -> None:
        self._tasks.join()

    def close(self) -> None:
        """Ends the thread behind what it has been given."""
        self._tasks.put(None)

    def _run_now(self, body: Body, outputs: list[torch.Tensor]) -> Work:
        body()
        return FinishedWork(outputs)

    def _serve(self) -> None:
        while task := self._tasks.get():
            task[1].run(task[0])
            del task  # It holds tensors.
            self._tasks.task_done()


class StreamQueue:
    """Keeps operations in order, each behind what the caller's stream has so far."""

    def __init__(self, world: World) -> None:
        self.stream = torch.cuda.Stream(world.device, priority=-1)
        self.devices = [self.stream.device]
        self.admitting = (
            threading.Lock()
        )  # Also for `with self.stream`, which keeps its state there.
        self._handle: int = self.stream.cuda_stream
        self._order = _core.StreamOrder(world._job, self._handle)
        self._on_callers_stream = FinishedWork([])

    def submit(
        self, body: Body, outputs: list[torch.Tensor], inputs: Sequence[torch.Tensor], waits: bool
    ) -> Work:
        """On the queue's own stream. If the caller `waits`, its stream does so at once."""
        with self.admitting:
            self._order.begin_on_own_stream()
            try:
                with self.stream:
                    body()
            except BaseException:
                self._order.end().hold_up_current_stream()
                raise
            work = StreamWork(outputs, self, self._order.end())
        if waits:
            work.wait()
        else:
            for tensor in (*outputs, *inputs):
                if tensor.is_cuda:
                    tensor.record_stream(self.stream)
        return work

    def submit_anywhere(
        self, body: Body, outputs: list[torch.Tensor], inputs: Sequence[torch.Tensor], waits: bool
    ) -> Work:
        """The same, but on the caller's stream if that `waits` anyway."""
        with self.admitting:
            if waits and self._order.begin_on_current_stream():
                try:
                    body()
                finally:
                    self._order.end()
                return self._on_callers_stream
        return self.submit(body, outputs, inputs, waits)

    def start_sum(self, staged: _core.StagedCollectives, tensor: torch.Tensor) -> Work:
        """As `submit` for an allreduce of a plain tensor, in half the time."""
        at = tensor.data_ptr()
        with self.admitting:
            self._order.begin_on_own_stream()
            try:
                staged.reduce(False, at, at, tensor.nbytes, tensor.dtype, "sum", self._handle)
            except BaseException:
                self._order.end().hold_up_current_stream()
                raise
            work = StreamWork([tensor], self, self._order.end())
        tensor.record_stream(self.stream)
        return work

    def drain(self) -> None:
        """There is nothing to do: the end of a job waits for its GPU."""

    def close(self) -> None:
        """The stream belongs to PyTorch's pool."""
