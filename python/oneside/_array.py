"""Symmetric arrays, and sharing them with other libraries."""

from __future__ import annotations

import math
from types import EllipsisType, SimpleNamespace
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex

from . import _core
from ._core import DType, Error, dtype_of, integer
from ._heap import Block, Pin
from ._job import Job

if TYPE_CHECKING:
    from collections.abc import Iterable

Index = SupportsIndex | slice | EllipsisType

_CPU, _CUDA = 1, 2  # DLPack's kinds of device.
_LEGACY_STREAM = 1  # What DLPack and the CUDA array interface call the default stream.


class Array(_core.ArrayView):
    """An array that has a copy on every PE, a part of one, or a view of a peer's copy.

    `World.zeros` and `World.empty` make them. An array does no arithmetic: hand it to
    `torch.from_dlpack`, `cupy.from_dlpack` or `numpy.from_dlpack`, which share its memory.
    """

    __slots__ = ("_block", "_job", "_owns", "_pin", "_shape", "_strides")

    def __init__(
        self,
        job: Job,
        block: Block,
        pe: int,
        address: int,
        dtype: DType,
        shape: tuple[int, ...],
        strides: tuple[int, ...] | None = None,
        owns: bool = False,
    ) -> None:
        self._job = job
        self._block = block
        self._owns = owns
        self._shape = shape
        self._strides = _row_major(shape) if strides is None else strides
        super().__init__(job.heap, block, pe, address, dtype, shape, self._strides)
        self._pin: Pin | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._shape

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._count

    @property
    def nbytes(self) -> int:
        """The bytes in the elements."""
        return self._count * self._dtype.width

    @property
    def dtype(self) -> str:
        """The name of the elements' type, such as "float32"."""
        return self._dtype.name

    @property
    def device(self) -> str:
        """Where this PE sees the memory, as PyTorch spells it: "cpu" or "cuda:N"."""
        return device_name(self._job)

    @property
    def pe(self) -> int:
        """The PE whose copy this is."""
        return self._pe

    @property
    def address(self) -> int:
        """The first element's address. Unlike a view, it does not keep the memory from reuse."""
        self._require_live()
        return self._address

    @property
    def freed(self) -> bool:
        """Whether the array has been freed, or its job has ended."""
        return not self._block.live

    def free(self) -> None:
        """Gives the array up. It waits for nobody, and a second call does nothing.

        The memory is reused once every PE has freed it and no library has a view of it. Until then
        such views keep their contents. The garbage collector never frees an array.
        """
        if not self._owns:
            raise ValueError("this is a view; free the array that zeros or empty returned")
        self._job.heap.free(self._block)

    def __enter__(self) -> Array:
        if not self._owns:
            raise ValueError("`with` frees an array, and this is only a view of one")
        self._require_live()
        return self

    def __exit__(self, *exception: object) -> None:
        self.free()

    def peer(self, pe: SupportsIndex) -> Array:
        """A view of PE `pe`'s copy, which loads and stores reach directly.

        Raises `oneside.Error` if that PE's memory is not mapped here; see `World.shared`.
        """
        self._require_live()
        number = self._job.pe(pe)
        first = self._first_on(number)
        if first == 0:
            raise Error(
                f"the memory of PE {number} is not mapped on PE {self._job.rank}, so there is no "
                "view of it; use put and get, or only the PEs of world.shared"
            )
        address = self._address - self._first_on(self._pe) + first
        return Array(
            self._job, self._block, number, address, self._dtype, self._shape, self._strides
        )

    def reshape(self, *shape: SupportsIndex | Iterable[SupportsIndex]) -> Array:
        """A view of a contiguous array with another shape, in which one length may be -1."""
        lengths = list(as_shape(shape[0] if len(shape) == 1 else shape))
        known = math.prod(length for length in lengths if length != -1)
        if lengths.count(-1) == 1 and known > 0:
            lengths[lengths.index(-1)] = self.size // known
        if min(lengths, default=0) < 0 or math.prod(lengths) != self.size:
            raise ValueError(f"an array of shape {self._shape} cannot take the shape {shape}")
        return self._recast(self._dtype, tuple(lengths))

    def view(self, dtype: object) -> Array:
        """The bytes of a contiguous array as another dtype. The last axis changes to fit."""
        old, new = self._dtype, dtype_of(dtype)
        if new.width == old.width:
            return self._recast(new, self._shape)
        *outer, last = self._shape or (1,)
        if last * old.width % new.width or self._address % new.width:
            raise ValueError(f"a row of this array is not a whole, aligned run of {new.name}")
        return self._recast(new, (*outer, last * old.width // new.width))

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("an array with no axes has no length")
        return self._shape[0]

    def __bool__(self) -> NoReturn:
        raise TypeError("an Array has no truth value; read it with get or atomic_fetch")

    def __getitem__(self, index: Index | tuple[Index, ...]) -> Array:
        """A view, by integers, slices and `...` as in NumPy. A single element has no axes."""
        self._require_live()
        keys = index if isinstance(index, tuple) else (index,)
        offset, axis = 0, 0
        shape: list[int] = []
        strides: list[int] = []
        for place, key in enumerate(keys):
            if key is Ellipsis:
                end = max(axis, len(self._shape) - (len(keys) - place - 1))
                shape += self._shape[axis:end]
                strides += self._strides[axis:end]
                axis = end
                continue
            if axis == len(self._shape):
                raise IndexError(f"too many indices for an array of shape {self._shape}")
            length, stride = self._shape[axis], self._strides[axis]
            if isinstance(key, slice):
                picked = range(length)[key]
                shape.append(len(picked))
                strides.append(stride * picked.step if len(picked) > 1 else stride)
                offset += stride * picked.start if picked else 0
            else:
                position = integer("an index that is not a slice", key)
                if not -length <= position < length:
                    raise IndexError(f"index {position} is outside an axis of length {length}")
                offset += stride * (position % length)
            axis += 1
        dtype = self._dtype
        new_shape = (*shape, *self._shape[axis:])
        address = self._address + (0 if 0 in new_shape else offset * dtype.width)
        new_strides = (*strides, *self._strides[axis:])
        return Array(self._job, self._block, self._pe, address, dtype, new_shape, new_strides)

    def __repr__(self) -> str:
        state = ", freed" if self.freed else ""
        return (
            f"<oneside.Array {self._shape} {self.dtype} of PE {self._pe} on {self.device}{state}>"
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("an Array cannot be pickled or copied; copy a NumPy or PyTorch view of it")

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_CUDA, self._job.gpu) if self._job.context else (_CPU, 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Shares the memory. The consumer's `stream` is put behind the current one."""
        self._require_live()
        device = self.__dlpack_device__()
        if copy or (dl_device is not None and tuple(dl_device) != device):
            raise BufferError(f"an Array is only shared as it is, on {self.device}; copy the view")
        if self._job.context and stream != -1:
            self._precede(stream or _LEGACY_STREAM)
        exporter = self._export(self._shape, self._strides, device, self._block.pin())
        return exporter.__dlpack__(max_version=max_version)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not self._job.context:
            raise AttributeError("an array in host memory has no CUDA array interface")
        interface = self._interface()
        self._pin = self._block.pin()  # This protocol's consumers hold on to the Array itself.
        stream = self._job.stream(None) or _LEGACY_STREAM
        return interface | {"stream": None if self._job.is_capturing(stream) else stream}

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy

        if self._job.context:
            raise TypeError("NumPy cannot view GPU memory; copy it out with get, or use CuPy")
        if "V" in self._dtype.typestr:
            raise TypeError(f"NumPy has no {self.dtype}; use PyTorch, or view() it as integers")
        holder = SimpleNamespace(__array_interface__=self._interface(), pin=self._block.pin())
        return numpy.array(holder, dtype) if copy else numpy.asarray(holder, dtype)

    def _interface(self) -> dict[str, Any]:
        self._require_live()
        dtype, contiguous = self._dtype, self._stride == 1
        return {
            "version": 3,
            "shape": self._shape,
            "typestr": dtype.typestr,
            "data": (0 if self._count == 0 and self._job.context else self._address, False),
            "strides": None if contiguous else tuple(s * dtype.width for s in self._strides),
        }

    def _precede(self, consumer: int) -> None:
        job = self._job
        producer = job.stream(None) or _LEGACY_STREAM
        # A graph can depend on nothing outside it.
        if consumer != producer and not (job.is_capturing(producer) or job.is_capturing(consumer)):
            _core.order_streams(job.context, producer, consumer)

    def _first_on(self, pe: int) -> int:
        return _core.peer_address(self._block.address, pe)

    def _recast(self, dtype: DType, shape: tuple[int, ...]) -> Array:
        self._require_live()
        if self._stride != 1:
            raise ValueError("the array is not contiguous; reshape or view it before slicing")
        return Array(self._job, self._block, self._pe, self._address, dtype, shape)


def device_name(job: Job) -> str:
    return f"cuda:{job.gpu}" if job.context else "cpu"


def as_shape(shape: Any) -> tuple[int, ...]:
    lengths = shape if hasattr(shape, "__iter__") else (shape,)
    return tuple(integer("a length", length) for length in lengths)


def _row_major(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
