"""vmap: one kernel over many items, on all cores or on a GPU.

In its frames, each value that differs between items has them along a first axis.
"""

import ctypes
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from adjit import _library
from adjit._callable import Function
from adjit._devices import Device, DeviceArray, opened, resident
from adjit._function import Differentiable, as_function
from adjit._kernel import RESULT, Entry, Frame, Kernel, Sizing, Tape, leaves
from adjit._parameters import Array, Order, Parameter, as_array, is_alike, is_literal, nested_as, nesting_of, to_array
from adjit._pickles import reduced

InAxes: TypeAlias = int | Sequence[int | None]


class _Launcher:
    """Runs a kernel's frames on a device."""

    tape_kind = "map_tape"

    def __init__(self, device: Device, shared: Sequence[int], kernel: Kernel) -> None:
        if len(kernel.specs) > 1:
            raise _library.NotDifferentiableError(f"{kernel.title}(): a map takes derivatives of the first order only")
        if kernel.program.callbacks:
            raise _library.NotDifferentiableError(f"{kernel.title}(): a map can't call Python; write the rules in C")
        self.device, self.parameters, self.result = device, kernel.parameters, kernel.result
        spec, numbers = (*kernel.specs, "Primal")[0], (ctypes.c_size_t * len(shared))(*shared)
        program = kernel.program.handle
        self.handle = _library.create(
            "map", "map_compile", program, kernel.name, spec, device.target, numbers, len(shared), None
        )

    def run(self, frame: Frame, part: int, tape: Tape | None) -> None:
        items = len(frame[RESULT])
        # The result's slot holds a row for each item even where there is no result.
        values = [
            v if isinstance(v, DeviceArray) else np.asarray(v, None if p.pointer else p.dtype)
            for v, p in zip(frame, self.parameters, strict=False)
        ]
        arrays = (_library.Array * len(values))(
            *map(_described, values, [p.batched and items for p in self.parameters])
        )
        result = ctypes.byref(_described(frame[RESULT], items)) if self.result and part != _library.REPLAY else None
        self.device._do(
            "map_launch", self.handle, self.device._stream, part, items, result, arrays, tape and tape.handle
        )


def _described(array: Array | DeviceArray, items: int) -> _library.Array:
    address = array.address if isinstance(array, DeviceArray) else array.ctypes.data
    return _library.Array(address, array.nbytes // items if items else 0, array.nbytes, isinstance(array, DeviceArray))


def _raise_on_gpu(failures: Array) -> None:
    if failures.any():
        raise RuntimeError(
            f"the function raised an exception for item {np.flatnonzero(failures)[0]}; the cpu device can show it"
        )


def _first_of(batch: Array, argument: Any, axis: int) -> Any:
    """Python's own numbers stay so, and so do the tuples that are a list's items."""
    if not is_literal(argument):
        return batch[0]
    return batch[0].tolist() if axis else nested_as(nesting_of(argument[0]), batch[0].tolist())


def _order_of(item: Any) -> Order:
    return "F" if type(item) is np.ndarray and not item.flags.c_contiguous else "C"


def _items_last(batch: Array, order: Order) -> Array:
    """In Fortran's order it is the last axis along which each item lies in one piece."""
    return np.moveaxis(batch, 0, -1) if order == "F" else batch


def _items_first(batch: Array, order: Order) -> Array:
    return np.moveaxis(batch, -1, 0) if order == "F" else batch


class Mapped(Function):
    """What `vmap` gives."""

    def __init__(self, function: Differentiable, in_axes: InAxes, device: Device, summed: bool) -> None:
        self._item, self._in_axes, self.device, self._summed = as_function(function), in_axes, device, summed
        super().__init__(f"vmap({self._item.__name__})", self._item.__signature__)
        self._axes = list(in_axes) if isinstance(in_axes, Sequence) else [in_axes] * len(self._names)
        if len(self._axes) != len(self._names) or all(axis is None for axis in self._axes):
            raise ValueError(f"in_axes needs an axis or None for each of {', '.join(self._names)}, and not only None")
        self._labels = [f"{self.__name__}: argument '{name}'" for name in self._names]
        self._kernels: dict[Kernel, Kernel] = {}

    def sum(self) -> "Mapped":
        """The sum of the outputs over all items. Its gradient sums the adjoints of shared arguments on the device."""
        return Mapped(self._item, self._in_axes, self.device, summed=True)

    def _batch(self, position: int, argument: Any) -> Any:
        """The argument with its items first, if it has them."""
        axis, label = self._axes[position], self._labels[position]
        if (array := resident(argument, self.device, label)) is not None:
            if axis or (axis is not None and not array.shape):
                raise ValueError(f"{label} is on a device, so its items must lie along axis 0")
            return array
        if axis is None:
            return argument
        batch = as_array(argument, label)
        if not -batch.ndim <= axis < batch.ndim:
            raise ValueError(
                f"{label} has the shape {batch.shape}, and so no axis {axis}; to share it, put None in in_axes"
            )
        return np.moveaxis(batch, axis, 0) if axis else batch

    def _first_item(self, arguments: Sequence[Any]) -> list[Any]:
        item = []
        for position, (argument, axis) in enumerate(zip(arguments, self._axes, strict=True)):
            batch = self._batch(position, argument)
            if isinstance(batch, DeviceArray) or (axis is not None and not len(batch)):
                item.append(np.zeros(batch.shape[axis is not None :], batch.dtype))  # only its form matters
            else:
                item.append(batch if axis is None else _first_of(batch, argument, axis))
        return item

    def _floating(self, arguments: Sequence[Any]) -> list[int]:
        return self._item._floating(self._first_item(arguments))

    def _first(self, arguments: Sequence[Any]) -> int | None:
        return self._item._first(self._first_item(arguments))

    def _kernel(self, arguments: Sequence[Any], active: tuple[int, ...], sizing: Sizing = "measured") -> Kernel:
        item = self._item._kernel(self._first_item(arguments), active)
        return self._kernels.get(item) or self._kernels.setdefault(item, self._mapped(item))

    def _mapped(self, item: Kernel) -> Kernel:
        if item.load is not Entry:
            raise TypeError(f"{self.__name__}: maps don't nest; flatten the items into one axis")
        varying = {slot for slot, axis in zip(item.inputs, self._axes, strict=True) if axis is not None}
        for slot in varying & item.shaping:
            raise ValueError(f"{item.label(slot)} gives an array its shape, so it must be shared; put None in in_axes")

        def spread(slot: int, parameter: Parameter) -> Parameter:
            check = _raise_on_gpu if parameter.check and self.device.target != "cpu" else parameter.check
            return replace(parameter, batched=slot in varying or parameter.written, check=check)

        parameters = tuple(spread(slot, parameter) for slot, parameter in enumerate(item.parameters))
        # A derivative's items each have their own adjoints, even of what they all read.
        shared = [] if item.specs else [slot for slot, parameter in enumerate(parameters) if not parameter.batched]
        return replace(
            item,
            parameters=parameters,
            result=item.result and replace(item.result, batched=True),
            frame=functools.partial(self._frame, item, parameters),
            load=functools.partial(_Launcher, self.device, shared),
            summed=frozenset(leaves(item.outputs) if self._summed else ()),
        )

    def _converted(self, parameter: Parameter, position: int, argument: Any, order: Order) -> Any:
        batch, label = self._batch(position, argument), self._labels[position]
        if not isinstance(batch, DeviceArray):
            batch = _items_last(batch, order)
            array = to_array(parameter, batch.tolist() if is_literal(argument) else batch, label, order)
            return _items_first(array.copy(order) if parameter.written else array, order)
        if order == "F":
            raise ValueError(f"{label} is on a device, and so in C's order, but the function takes it in Fortran's")
        if parameter.written or not (parameter.pointer or parameter.batched):
            raise ValueError(
                f"{label} must be on the host, as it is {'written' if parameter.written else 'a shared number'}"
            )
        if parameter.dtype is not None and not is_alike(batch.dtype, parameter.dtype):
            raise TypeError(f"{label} is on a device, so it must be {parameter.dtype}, not {batch.dtype}")
        batch._wait_for_producer()
        return batch

    def _frame(self, item: Kernel, parameters: Sequence[Parameter], arguments: Sequence[Any]) -> Frame:
        first = self._first_item(arguments)
        for slot, argument, one, label in zip(item.inputs, arguments, first, self._labels, strict=True):
            if resident(argument, self.device, label):
                item.require_order(slot, np.shape(one), "a device's")
        frame, counts = item.frame(first), {}
        whole = set()
        for position, (slot, argument) in enumerate(zip(item.inputs, arguments, strict=True)):
            if self._axes[position] is not None or resident(argument, self.device, self._labels[position]):
                frame[slot] = self._converted(parameters[slot], position, argument, _order_of(frame[slot]))
                whole.add(slot)
            elif parameters[slot].pointer and isinstance(frame[slot], int):
                raise TypeError(f"{self._labels[position]} must be an array, as a device needs its size")
            if self._axes[position] is not None:
                counts[self._names[position]] = frame[slot].shape[0]
        if len({*counts.values()}) > 1:
            raise ValueError(f"{self.__name__}: the arguments have different numbers of items: {counts}")
        (items,) = {*counts.values()}
        for slot in (*(s for s, p in enumerate(parameters) if p.batched and s not in whole), RESULT):
            one = np.asarray(False if frame[slot] is None else frame[slot])
            order = _order_of(one)
            shape = (*one.shape, items) if order == "F" else (items, *one.shape)
            frame[slot] = _items_first(np.zeros(shape, one.dtype, order), order)
            if one.tobytes().strip(b"\0"):
                frame[slot][...] = one
        return frame

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(Mapped, self._item, self._in_axes, self.device, self._summed)


def vmap(function: Differentiable, in_axes: InAxes = 0, *, device: Device | str = "cpu") -> Mapped:
    """Applies a function or its gradient to many independent items, on all cores or on a GPU.

    `in_axes` is the axis along which each argument has its items, or None if they all share it. Outputs have theirs
    along axis 0. Arrays that are on the device already, by `Device.put` or `__cuda_array_interface__`, aren't copied.
    """
    return Mapped(function, in_axes, opened(device) if isinstance(device, str) else device, summed=False)
