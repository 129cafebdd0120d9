"""Devices, and arrays in their memory."""

import ctypes
import functools
import math
import threading
import weakref
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from adjit import _library
from adjit._parameters import Array, DType, as_array
from adjit._pickles import reduced


def devices() -> list[str]:
    """The names of the devices that are present: "cpu", then "cuda:0", "hip:0" and so on."""
    return [_library.text("device_name", index) for index in range(_library.invoke(ctypes.c_size_t, "device_count"))]


class Device:
    """One of `devices()`, or "cpu:N" for N threads, or "cuda" or "hip" for the first of each."""

    def __init__(self, name: str = "cpu") -> None:
        self.name = name
        self._handle = _library.create("device", "device_open", name)
        self.target = _library.text("device_target", self._handle)
        self._stream = _library.create("stream", "stream_create", self._handle)
        self._lock = threading.Lock()  # a stream serves one thread at a time

    def _do(self, name: str, *operands: object) -> None:
        with self._lock:
            try:
                _library.call(name, *operands)
            except BaseException:
                _library.invoke(ctypes.c_int, "stream_wait", self._stream)
                raise
            _library.call("stream_wait", self._stream)

    def put(self, value: ArrayLike) -> "DeviceArray":
        """A copy in the device's memory, which a map reads without copying it again."""
        array = np.asarray(as_array(value, "what is put on a device"), order="C")
        address = _library.fetch("device_allocate", self._handle, max(array.nbytes, 1))
        placed = DeviceArray(self, address, array.shape, array.dtype)
        weakref.finalize(placed, _library.call, "device_free", self._handle, address).atexit = False
        self._do("stream_copy", self._stream, address, array.ctypes.data, array.nbytes)
        return placed

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(opened, self.name)

    def __repr__(self) -> str:
        return f"Device({self.name!r})"


@functools.cache
def opened(name: str) -> Device:
    return Device(name)


class DeviceArray:
    """A contiguous array in a device's memory. `Device.put` makes one, and np.asarray copies it back."""

    def __init__(self, device: Device, address: int, shape: tuple[int, ...], dtype: DType, owner: Any = None) -> None:
        self.device, self.address, self.shape, self.dtype, self._owner = device, address, shape, dtype, owner

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self.device.target == "cpu":
            raise AttributeError("the cpu device's memory is the host's")
        return {"shape": self.shape, "typestr": self.dtype.str, "data": (self.address, False), "version": 3}

    def _wait_for_producer(self) -> None:
        """Waits until the library that owns the array has filled it."""
        if self._owner is None:
            return
        if hasattr(self._owner, "block_until_ready"):  # JAX may not even have queued its work yet
            self._owner.block_until_ready()
        elif (stream := self._owner.__cuda_array_interface__.get("stream")) is not None:
            _library.call("device_wait_for_stream", self.device._handle, stream)
        else:  # PyTorch names no stream, and may have used any
            _library.call("device_wait", self.device._handle)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a device's array can only be copied to the host")
        array = np.empty(self.shape, self.dtype)
        self.device._do("stream_copy", self.device._stream, array.ctypes.data, self.address, self.nbytes)
        return np.asarray(array, dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self.device.put, np.asarray(self))

    def __repr__(self) -> str:
        return f"<DeviceArray {self.dtype}{list(self.shape)} on {self.device.name}>"


def resident(value: object, device: Device, label: str) -> DeviceArray | None:
    """`value` as an array on this device, or None if it is the host's."""
    if isinstance(value, DeviceArray):
        if value.device.target != device.target:
            raise ValueError(f"{label} is on {value.device.name}, but the map runs on {device.name}")
        return value
    if (interface := getattr(value, "__cuda_array_interface__", None)) is None:
        return None
    if device.target == "cpu":
        raise ValueError(f"{label} is on a GPU, but the map runs on {device.name}; give vmap a device")
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    dense = [math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))]
    strides = interface.get("strides") or dense
    if interface.get("mask") or any(n > 1 and a != b for n, a, b in zip(shape, strides, dense, strict=True)):
        raise ValueError(f"{label} is on a device, so it must be C-contiguous, with no mask")
    return DeviceArray(device, interface["data"][0], shape, dtype, value)
