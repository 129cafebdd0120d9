"""A function in the terms of the calling convention, and the same for its derivatives.

A *frame* lists the values of one call: one for each of the entry's parameters, and last the result. A position in
it is a *slot*. A derivative's entry has parameters too, so it is again a kernel, and transformations compose.
"""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np

from adjit import _library, _native
from adjit._callbacks import calling_back
from adjit._linked import LinkedProgram
from adjit._memory import zeros_with_lanes
from adjit._parameters import FLOAT64, Array, Parameter, to_python
from adjit._returned import Returned, contents

RESULT = -1
Frame: TypeAlias = list[Any]
Slots: TypeAlias = "int | tuple[Slots, ...]"
FastCall: TypeAlias = Callable[[tuple[Any, ...]], Any]
# Who allocates the arrays that a function returns. "measured": the frame, after a run that shows their shapes. "open":
# the function, so they have no shapes until it has run. "scalar": the same, but the first output has one element.
Sizing: TypeAlias = Literal["measured", "open", "scalar"]


def leaves(slots: Slots) -> list[int]:
    return [slots] if isinstance(slots, int) else [leaf for part in slots for leaf in leaves(part)]


def nested(slots: Slots, value_of: Callable[[int], Any]) -> Any:
    return value_of(slots) if isinstance(slots, int) else tuple([nested(part, value_of) for part in slots])


def paired(slots: Slots, values: Any, label: str) -> Iterator[tuple[int, Any]]:
    """Each slot with the value in its place, out of values that are nested alike."""
    if isinstance(slots, int):
        yield slots, values
        return
    if not isinstance(values, tuple | list) or len(values) != len(slots):
        raise TypeError(f"{label} must be a tuple of {len(slots)}, not {values!r:.60}")
    for part, value in zip(slots, values, strict=True):
        yield from paired(part, value, label)


class Tape:
    def __init__(self, kind: str) -> None:
        self.handle = _library.create(kind, f"{kind}_create")
        self.residuals: list[object] = []  # of rules in Python


class Runner(Protocol):
    tape_kind: str

    def run(self, frame: Frame, part: int, tape: Tape | None) -> None: ...


class Entry:
    """Runs a kernel's frames on the calling thread."""

    tape_kind = "tape"

    def __init__(self, kernel: "Kernel") -> None:
        self.program, self.result = kernel.program, kernel.result
        self.handle = kernel.program.compiled(kernel.name, kernel.specs or ("Primal",))
        self.result_code = "-" if self.result is None else self.result.code
        self.codes = "".join(parameter.code for parameter in kernel.parameters)

    def bound(self, codes: str, outputs: Slots, part: int = _library.WHOLE) -> "functools.partial[Any]":
        codes += "-" if part == _library.REPLAY else self.result_code
        return functools.partial(_native.call, _library.check, self.handle.address, part, codes.encode(), outputs)

    def run(self, frame: Frame, part: int, tape: Tape | None) -> None:
        call = self.bound(self.codes + "p" * (tape is not None), RESULT, part)
        values = (*frame[:RESULT], tape.handle.address) if tape else tuple(frame[:RESULT])
        if self.program.callbacks:
            with calling_back(tape.residuals if tape else []):
                result = call(values)
        else:
            result = call(values)
        assert result is not NotImplemented
        if type(result) is bytes and self.result is not None:
            result = np.ndarray(self.result.shape, self.result.dtype, bytearray(result))
        if result is not None:
            frame[RESULT] = result


@dataclass(eq=False)
class Kernel:
    program: LinkedProgram
    name: str  # of the function in the program
    title: str  # for messages
    parameters: tuple[Parameter, ...]
    result: Parameter | None
    inputs: tuple[int, ...]  # the slot of each argument
    outputs: Slots
    frame: Callable[[Sequence[Any]], Frame]  # checks the arguments; all that will be written is the frame's own
    has_effects: Callable[[], bool]  # on anything but its arguments
    shaping: frozenset[int] = frozenset()  # the inputs whose values are the extents of arrays
    specs: tuple[str, ...] = ()  # which lead from the function to this entry
    load: Callable[["Kernel"], Runner] = Entry
    summed: frozenset[int] = frozenset()  # the outputs of which the caller gets the sum over the first axis
    infers_order: bool = False  # of its matrices, from how each argument lies, as for Fortran's functions
    watch: tuple[dict[Any, Any], object] | None = None  # Numba's overloads, and the first until `recompile` runs
    _derivatives: dict[object, "Derivative"] = field(default_factory=dict, init=False)

    def parameter(self, slot: int) -> Parameter:
        parameter = self.result if slot == RESULT else self.parameters[slot]
        assert parameter is not None
        return parameter

    def label(self, slot: int) -> str:
        return f"{self.title}(): " + ("the result" if slot == RESULT else f"argument '{self.parameters[slot].name}'")

    @functools.cached_property
    def runner(self) -> Runner:
        return self.load(self)

    @functools.cached_property
    def floating_outputs(self) -> tuple[int, ...]:
        slots = tuple(slot for slot in leaves(self.outputs) if self.parameter(slot).floating)
        if not slots:
            raise TypeError(f"{self.title}() returns no floating-point value and writes none, so it has no derivative")
        return slots

    @functools.cached_property
    def checks(self) -> list[tuple[int, Callable[[Array], None]]]:
        return [(slot, parameter.check) for slot, parameter in enumerate(self.parameters) if parameter.check]

    @functools.cached_property
    def fast_call(self) -> FastCall | None:
        """A whole call in one step of the extension, if only doubles and integers go in and only doubles come out."""
        entry = self.runner
        if not isinstance(entry, Entry) or self.program.callbacks or self.inputs != tuple(sorted(self.inputs)):
            return None
        codes = [p.code if slot in self.inputs else p.cell for slot, p in enumerate(self.parameters)]
        if not {*codes} <= {*"dil01!"} or entry.result_code not in "d-" or self.outputs == ():
            return None
        call = entry.bound("".join(codes), self.outputs)
        if not self.watch:
            return call
        ((_, check),) = self.checks
        return functools.partial(_native.call_watched, *self.watch, lambda bits: check(np.array(bits)), *call.args)

    @functools.cached_property
    def returned(self) -> list[int]:
        return [slot for slot, parameter in enumerate(self.parameters) if parameter.returned]

    def is_repeatable(self, frame: Frame) -> bool:
        """Whether no one can tell how often `fresh` copies of the frame are run."""
        writes_callers = any(p.written and type(v) is int for p, v in zip(self.parameters, frame, strict=False))
        return not (writes_callers or self.has_effects())

    def run(self, frame: Frame, part: int = _library.WHOLE, tape: Tape | None = None) -> None:
        returned = self.returned if part != _library.REPLAY else ()
        for slot in returned:
            frame[slot].fill(0)  # what an earlier run left has an owner already
        self.runner.run(frame, part, tape)
        for slot in returned:
            frame[slot].adopt()
        for slot, check in self.checks:
            check(frame[slot])

    def require_order(self, slot: int, shape: Sequence[int], holder: str) -> None:
        """For an array that is kept in C's order whichever its maker meant."""
        if self.infers_order and sum(extent > 1 for extent in shape) > 1:
            raise ValueError(
                f"{self.label(slot)} is a matrix of {holder}, which doesn't show the order that is meant for Fortran; "
                'say which with declare(..., order="F") or order="C"'
            )

    def agree(self, one: Frame, other: Frame) -> bool:
        """Whether two frames can be seen to give the same outputs, but for rounding."""
        if not self.is_repeatable(one):
            return False
        outputs = []
        for frame in self.fresh(one), self.fresh(other):
            self.run(frame)
            outputs.append(np.concatenate([np.ravel(contents(frame[slot])) for slot in leaves(self.outputs)]))
        rounding = np.finfo(np.result_type(outputs[0], np.float32)).resolution * 1000
        return outputs[0].shape == outputs[1].shape and np.allclose(outputs[0], outputs[1], rounding, 0, equal_nan=True)

    def fresh(self, frame: Frame) -> Frame:
        """A frame that can be run while this one stays as it is."""
        written = [parameter.written for parameter in self.parameters] + [True]
        return [v.copy("K") if w and type(v) is np.ndarray else v for v, w in zip(frame, written, strict=True)]

    def addresses(self, frame: Frame) -> "ctypes.Array[ctypes.c_void_p]":
        """The `arguments` of adjit_call, which are valid for as long as the frame is."""

        def cell(parameter: Parameter, value: Any) -> Array:
            if parameter.pointer:
                return np.array(value if isinstance(value, int) else value.ctypes.data, np.uintp)
            return np.array(value, parameter.dtype)

        cells = list(map(cell, self.parameters, frame))
        addresses = (ctypes.c_void_p * len(cells))(*(array.ctypes.data for array in cells))
        addresses.cells = cells  # type: ignore[attr-defined]
        return addresses

    def output_shape(self, slot: int, value: Any) -> tuple[int, ...]:
        return tuple(getattr(contents(value), "shape", ())[slot in self.summed :])

    def output(self, slot: int, value: Any) -> Any:
        return np.asarray(value.sum(axis=0)) if slot in self.summed else contents(value)

    def answer(self, frame: Frame) -> Any:
        return None if self.outputs == () else nested(self.outputs, lambda s: to_python(self.output(s, frame[s])))

    def derivative(self, mode: str, slots: tuple[int, ...], width: int | None = None) -> "Derivative":
        key = mode, slots, width
        return self._derivatives.get(key) or self._derivatives.setdefault(key, Derivative(self, mode, slots, width))


def _companion_of(parameter: Parameter, written: bool) -> Parameter:
    is_double = parameter.cell in ("0", "1") or parameter.code == "d"
    return replace(parameter, pointer=True, written=written, shape=(), cell="0" if is_double else "")


def _start_together(one: Array, other: Array) -> bool:
    return bool(np.may_share_memory(one, other) and one.ctypes.data == other.ctypes.data)


def check_width(width: object) -> None:
    if width is not None and not (isinstance(width, int | np.integer) and width > 0):
        raise ValueError(f"width must be a positive integer, not {width!r}")


class Derivative:
    """One spec applied to a kernel, and where the values and companions then are in the entry's frames.

    A companion has its value's shape, and with a width one more axis at the end.
    """

    def __init__(self, primal: Kernel, mode: str, slots: tuple[int, ...], width: int | None) -> None:
        check_width(width)
        self.forward = mode.startswith("Forward")
        self.primal, self.mode, self.slots, self.lanes = primal, mode, slots, () if width is None else (int(width),)
        # Active values may travel through any array of floats that is written.
        carriers = [s for s, p in enumerate(primal.parameters) if p.written and p.floating and (p.dtype or p.floats)]
        self.active = {*slots, *carriers, *primal.floating_outputs}
        self.places, self.companions = {RESULT: RESULT}, dict[int, int]()
        parameters: list[Parameter] = []
        for slot in (*range(len(primal.parameters)), RESULT):
            if slot != RESULT:
                self.places[slot] = len(parameters)
                parameters.append(primal.parameters[slot])
            if slot in self.active:
                self.companions[slot] = len(parameters)
                parameters.append(_companion_of(primal.parameter(slot), self._is_written(slot)))
        self.kernel = replace(primal, parameters=tuple(parameters), specs=(*primal.specs, self.spec()))
        self._spare_tapes: list[Tape] = []
        # Arguments are values, but a compiled function may tell that two are one array.
        borrowed = [s for s in primal.inputs if primal.parameters[s].pointer and not primal.parameters[s].written]
        self._may_alias = [(s, other) for s in slots if s in borrowed for other in borrowed if other != s]

    def _is_written(self, slot: int) -> bool:
        if self.forward:
            return slot == RESULT or self.primal.parameters[slot].written
        return slot != RESULT

    def spec(self, result_suffix: str = "") -> str:
        def activity(slot: int) -> str:
            if slot not in self.active:
                return "Const" if slot != RESULT or self.primal.result else "None"
            word = "Dual" if self.forward else "Duplicated" if self.primal.parameter(slot).pointer else "Active"
            return word + result_suffix * (slot == RESULT)

        slots = (*range(len(self.primal.parameters)), RESULT)
        return ", ".join([self.mode, *map(str, self.lanes), *map(activity, slots)])

    def _zeros_for(self, slot: int, value: Any) -> Array:
        if isinstance(value, float):
            return np.zeros(self.lanes, FLOAT64)
        if type(value) is Returned:
            return value.companion(self.lanes)
        if not hasattr(value, "shape"):
            raise TypeError(f"{self.primal.label(slot)} has a derivative, so it must be an array, not a pointer")
        if value.dtype.kind != "f" and slot in self.slots and (self.lanes or not value.dtype.names):
            raise TypeError(f"{self.primal.label(slot)} must be an array of floats here, not of {value.dtype}")
        return zeros_with_lanes(value, self.lanes)

    def _separate(self, frame: Frame) -> None:
        """Where code finds that two pointers are equal it may read through either, and so mix their derivatives."""
        kernel = self.primal
        for slot, other in self._may_alias:
            if not (
                type(frame[slot]) is type(frame[other]) is np.ndarray and _start_together(frame[slot], frame[other])
            ):
                continue
            together, frame[slot] = [*frame], frame[slot].copy("K")
            if kernel.parameters[slot].compared and not kernel.agree(together, frame):
                raise ValueError(
                    f"{kernel.label(slot)} is the same array as '{kernel.parameters[other].name}', and the function "
                    "tests for that, so it has no derivative with respect to one of them; pass a copy"
                )

    def extend(self, frame: Frame) -> Frame:
        """The entry's frame for one of the function's, with zeros for companions."""
        if self._may_alias:
            self._separate(frame)
        extended = [None] * (len(self.kernel.parameters) + 1)
        for slot, place in self.places.items():
            extended[place] = frame[slot]
        for slot, place in self.companions.items():
            extended[place] = self._zeros_for(slot, frame[slot])  # type: ignore[call-overload]
        return extended

    def answer(self, extended: Frame, outputs: "Slots | None" = None) -> Any:
        """The function's own outputs, or some of them."""
        output = self.primal.output
        return nested(
            self.primal.outputs if outputs is None else outputs,
            lambda s: to_python(output(s, extended[self.places[s]])),
        )

    def take_tape(self) -> Tape:
        with contextlib.suppress(IndexError):
            return self._spare_tapes.pop()
        return Tape(self.kernel.runner.tape_kind)

    def return_tape(self, tape: Tape) -> None:
        """Keeps one, as a tape that has its pages already is much the faster."""
        tape.residuals.clear()
        self._spare_tapes[:] = [tape]
