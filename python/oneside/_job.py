"""What a job's arrays and teams share."""

from __future__ import annotations

from . import _core
from ._heap import Heap


class Job(_core.Job):
    def __init__(self) -> None:
        heap = Heap()
        super().__init__(heap)
        self.heap = heap
        self.context = heap.context  # 0 with the heap in host memory.
        self.gpu = heap.gpu
        # By CUmodule, what keeps each attached module loaded until finalize has taken the job away.
        self.modules: dict[int, object] = {}
