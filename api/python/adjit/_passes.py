"""A Jacobian from passes over unit vectors. The library plans, seeds and gathers, and a kernel makes each pass."""

import ctypes
import functools
import math
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from adjit import _library, _native
from adjit._kernel import Derivative, Frame, Kernel, check_width
from adjit._parameters import Array, to_python
from adjit._returned import contents
from adjit._transforms import Recording

Mode: TypeAlias = Literal["forward", "reverse"] | None

_DIRECTIONS = {None: _library.ANY_DIRECTION, "forward": _library.FORWARD, "reverse": _library.REVERSE}


@functools.lru_cache(maxsize=256, typed=True)
def _plan(n: int, m: int, may_rerun: bool, mode: Mode, width: int | None, split: bool) -> tuple[int, int, bool]:
    check_width(width)
    plan = _library.Plan(_DIRECTIONS[mode], width or 0, split)
    _library.call("plan_jacobian", n, m, may_rerun, ctypes.byref(plan))
    return plan.direction, plan.width, plan.split


class _Span(NamedTuple):
    """The rows or the columns of one array. The library numbers them as its elements lie in memory."""

    indices: slice
    shape: tuple[int, ...]
    axes: list[int] | None  # the outermost first, unless the order is C's


def _spans(kernel: Kernel, companions: dict[int, Array]) -> tuple[dict[int, _Span], int]:
    """Lays the arrays end to end, and gives their whole length too."""
    spans, start = {}, 0
    for slot, companion in companions.items():
        if companion.dtype.kind != "f":
            raise TypeError(f"{kernel.label(slot)} must be an array of floats here, not of {companion.dtype}")
        shape = companion.shape[:-1]
        axes = None if companion.flags.c_contiguous else np.argsort(companion.strides[:-1])[::-1].tolist()
        spans[slot] = _Span(slice(start, start := start + math.prod(shape)), shape, axes)
    return spans, start


class Matrix(NamedTuple):
    entries: Array
    rows: dict[int, _Span]  # by the output's slot
    columns: dict[int, _Span]  # by the input's

    def block(self, output: int, input_: int) -> Any:
        """With the output's axes and then the input's."""
        rows, columns = self.rows[output], self.columns[input_]
        entries, shape = self.entries[rows.indices, columns.indices], rows.shape + columns.shape
        if not (rows.axes or columns.axes):
            return to_python(entries.reshape(shape))
        first, second = (span.axes or range(len(span.shape)) for span in (rows, columns))
        axes = [*first, *(len(first) + axis for axis in second)]
        return np.ascontiguousarray(entries.reshape([shape[axis] for axis in axes]).transpose(np.argsort(axes)))


class _Passes:
    """An entry's frame, and the companions in it that the library seeds and gathers."""

    def __init__(self, derivative: Derivative, frame: Frame, split: bool) -> None:
        self.derivative, self.frame = derivative, derivative.extend(frame)
        self.recording = Recording(derivative, self.frame) if split else None
        self.companions = {slot: contents(self.frame[place]) for slot, place in derivative.companions.items()}
        self.inputs = {slot: c for slot, c in self.companions.items() if slot in derivative.slots}
        summed = derivative.primal.summed
        outputs = {slot: c for slot, c in self.companions.items() if slot in derivative.primal.floating_outputs}
        # An output that is summed over a map's items has the rows of only one.
        self.sums = {slot: np.zeros(c.shape[1:], c.dtype) for slot, c in outputs.items() if slot in summed}
        self.outputs = {slot: c for slot, c in outputs.items() if slot not in summed} | self.sums

    def blocks(self) -> list["_native.Block"]:
        return [
            (c, None, None, self.inputs.get(slot) is c, self.outputs.get(slot) is c)
            for slot, c in (*self.companions.items(), *self.sums.items())
        ]

    def run(self) -> None:
        for slot, total in () if self.derivative.forward else self.sums.items():
            self.companions[slot][...] = total
        if self.recording:
            self.recording._replay()
        else:
            self.derivative.kernel.run(self.frame)
        for slot, total in self.sums.items() if self.derivative.forward else ():
            self.companions[slot].sum(axis=0, out=total)


def _restored_blocks(kernel: Kernel, frame: Frame) -> list["_native.Block"]:
    written = (value for parameter, value in zip(kernel.parameters, frame, strict=False) if parameter.written)
    return [(None, value, value.copy("K"), False, False) for value in written if type(value) is np.ndarray]


def jacobian_of(
    kernel: Kernel, frame: Frame, slots: tuple[int, ...], sizes: tuple[int, int], mode: Mode, width: int | None
) -> Matrix:
    """`sizes` are the numbers of rows and of columns. The first may be a guess, as only speed depends on it."""
    # An array that the function returns has no companion to seed or to gather until it has been recorded.
    plan = _plan(sizes[1], sizes[0], kernel.is_repeatable(frame), mode, width, bool(kernel.returned))
    direction, lanes, split = plan
    forward = direction == _library.FORWARD
    derivative = kernel.derivative(("Forward" if forward else "Reverse") + "Split" * split, slots, lanes)
    passes = _Passes(derivative, frame, split)
    (rows, m), (columns, n) = _spans(kernel, passes.outputs), _spans(kernel, passes.inputs)
    blocks = passes.blocks()
    if not split and (n if forward else m) > lanes:
        blocks += _restored_blocks(kernel, frame)
    entries = np.empty((m, n), np.result_type(*passes.inputs.values(), *passes.outputs.values()))
    _native.make_passes(_library.check, passes.run, *plan, blocks, entries)
    return Matrix(entries, rows, columns)
