"""The transformations that take one pass: each seeds the companions of an entry, runs it, and reads them."""

import ctypes
import threading
import weakref
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, overload

import numpy as np

from adjit import _library
from adjit._callable import Function
from adjit._function import Argnums, Differentiable, Selection, as_function
from adjit._kernel import RESULT, Derivative, Frame, Kernel, Sizing, Slots, nested, paired
from adjit._parameters import Array, shaped, to_python
from adjit._pickles import reduced
from adjit._returned import contents


def _without_aux(kernel: Kernel, has_aux: bool) -> tuple[Slots, Slots]:
    """The outputs to differentiate, and the others."""
    if not has_aux:
        return kernel.outputs, ()
    if isinstance(kernel.outputs, int) or len(kernel.outputs) < 2:
        raise TypeError(f"has_aux needs several outputs, but {kernel.title}() has one")
    first, *others = kernel.outputs
    return first, others[0] if len(others) == 1 else tuple(others)


class Gradient(Function):
    def __init__(self, function: Differentiable, argnums: Argnums, has_aux: bool, with_value: bool) -> None:
        self._primal = as_function(function)
        self._selection = Selection(self._primal, argnums)
        self._argnums, self._has_aux, self._with_value = argnums, has_aux, with_value
        self._kernels: dict[tuple[Kernel, tuple[int, ...]], Kernel] = {}
        super().__init__(f"{'value_and_' * with_value}grad({self._primal.__name__})", self._primal.__signature__)

    def _floating(self, arguments: Sequence[Any]) -> list[int]:
        return self._primal._floating(arguments)

    def _first(self, arguments: Sequence[Any]) -> int | None:
        return self._primal._first(arguments)

    def _kernel(self, arguments: Sequence[Any], active: tuple[int, ...], sizing: Sizing = "measured") -> Kernel:
        key = self._selection.resolve(arguments, active, "measured" if sizing == "measured" else "scalar")
        return self._kernels.get(key) or self._kernels.setdefault(key, self._derive(*key))

    def _derive(self, primal: Kernel, slots: tuple[int, ...]) -> Kernel:
        derivative = primal.derivative("Reverse", slots)
        value, aux = _without_aux(primal, self._has_aux)
        if not isinstance(value, int) or not primal.parameter(value).floating:
            raise TypeError(f"grad needs one floating-point output of {primal.title}(); use has_aux, jacobian or vjp")
        seed = derivative.companions[value]

        def frame(arguments: Sequence[Any]) -> Frame:
            values = primal.frame(arguments)
            if (shape := primal.output_shape(value, values[value])) not in ((), (1,)):
                raise TypeError(
                    f"grad needs a scalar output, but {primal.title}() gives the shape {shape}; use jacobian"
                )
            extended = derivative.extend(values)
            extended[seed].fill(1)
            return extended

        companions = tuple(derivative.companions[slot] for slot in slots)
        gradient = companions if self._selection.several else companions[0]
        own = nested((value, aux) if self._has_aux else value, derivative.places.__getitem__)
        parameters = list(derivative.kernel.parameters)
        parameters[seed] = replace(parameters[seed], cell=parameters[seed].cell and "1")
        kernel = replace(
            derivative.kernel,
            parameters=tuple(parameters),
            inputs=tuple(derivative.places[slot] for slot in primal.inputs),
            outputs=(own, gradient) if self._with_value else (gradient, own[1]) if self._has_aux else gradient,
            frame=frame,
            shaping=frozenset(derivative.places[slot] for slot in primal.shaping),
            summed=frozenset(derivative.places[slot] for slot in primal.summed),
        )
        if self._with_value or value != RESULT:
            return kernel
        return replace(kernel, result=None, specs=(*primal.specs, derivative.spec("Only")))

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(Gradient, self._primal, self._argnums, self._has_aux, self._with_value)


def grad(function: Differentiable, argnums: Argnums = None, *, has_aux: bool = False) -> Function:
    """The gradient of a function that has a scalar output. It can be transformed again.

    `argnums` is an argument's position or name, or a tuple of them for a tuple of gradients. The default is the first
    floating-point argument. With `has_aux` only the first output is differentiated, and the answer is the gradient
    and the other outputs.
    """
    return Gradient(function, argnums, has_aux, with_value=False)


def value_and_grad(function: Differentiable, argnums: Argnums = None, *, has_aux: bool = False) -> Function:
    """Like `grad`, but gives the function's output and then the gradient, from one run."""
    return Gradient(function, argnums, has_aux, with_value=True)


def _seed(companion: Array, value: object, shape: tuple[int, ...], lanes: tuple[int, ...], label: str) -> None:
    """The caller's lanes come first, as under vmap, and a companion's last."""
    array = shaped(value, lanes + shape, companion.dtype, label)
    companion[...] = np.moveaxis(array, 0, -1) if lanes else array


def _lanes_first(companion: Array, lanes: tuple[int, ...]) -> Any:
    return np.moveaxis(companion, -1, 0) if lanes else to_python(companion)


def _tuple_of(values: object, name: str) -> Sequence[Any]:
    if not isinstance(values, tuple | list):
        raise TypeError(f"{name} must be a tuple, with an item for each argument, not {type(values).__name__}")
    return values


def jvp(
    function: Differentiable,
    primals: Sequence[Any],
    tangents: Sequence[Any],
    *,
    argnums: Argnums = None,
    width: int | None = None,
) -> tuple[Any, Any]:
    """The function's output at `primals`, and its derivative in the direction `tangents`.

    There is a tangent for each argument, None where it is constant, or one for each of `argnums`. With a `width`,
    tangents have a first axis of that length, and one pass gives all those derivatives.
    """
    primal = as_function(function)
    arguments, tangents = primal._bind(_tuple_of(primals, "primals")), _tuple_of(tangents, "tangents")
    named = range(len(primals)) if argnums is None else Selection(primal, argnums).positions(arguments)
    if len(tangents) != len(named):
        raise TypeError(
            f"{primal.__name__}() needs {len(named)} tangents, with None for constants, not {len(tangents)}"
        )
    given = {position: tangent for position, tangent in zip(named, tangents, strict=True) if tangent is not None}
    if not given:
        raise TypeError("jvp needs a tangent that isn't None")
    kernel, slots = Selection(primal, tuple(given)).resolve(arguments, sizing="open")
    derivative = kernel.derivative("Forward", slots, width)
    frame = derivative.extend(kernel.frame(arguments))
    for slot, tangent in zip(slots, given.values(), strict=True):
        shape, label = getattr(frame[derivative.places[slot]], "shape", ()), f"{kernel.label(slot)}'s tangent"
        _seed(frame[derivative.companions[slot]], tangent, shape, derivative.lanes, label)
    derivative.kernel.run(frame)

    def tangent_of(slot: int) -> Any:
        if slot not in kernel.floating_outputs:
            return None
        return _lanes_first(kernel.output(slot, frame[derivative.companions[slot]]), derivative.lanes)

    return derivative.answer(frame), nested(kernel.outputs, tangent_of)


class Recording:
    """One run of the function under a split derivative, whose entry's frame is given."""

    def __init__(self, derivative: Derivative, frame: Frame) -> None:
        self._derivative, self._frame = derivative, frame
        self._tape = derivative.take_tape()
        weakref.finalize(self, derivative.return_tape, self._tape).atexit = False
        derivative.kernel.run(frame, _library.RECORD, self._tape)

    def _size(self) -> int:
        """The bytes of the frame, and of the tape unless that is a map's."""
        is_own = self._derivative.kernel.runner.tape_kind == "tape"
        tape = _library.invoke(ctypes.c_size_t, "tape_size", self._tape.handle) if is_own else 0
        return tape + sum(getattr(contents(value), "nbytes", 0) for value in self._frame)

    def _replay(self) -> None:
        self._derivative.kernel.run(self._frame, _library.REPLAY, self._tape)


class Pullback(Recording):
    """A recorded call. It takes the output's cotangent, and gives the arguments', any number of times."""

    def __init__(self, derivative: Derivative, frame: Frame, outputs: Slots, wanted: Sequence[int | None]) -> None:
        self._outputs, self._wanted, self._lock = outputs, wanted, threading.Lock()
        super().__init__(derivative, frame)

    def __call__(self, cotangent: Any) -> tuple[Any, ...]:
        derivative, frame, primal = self._derivative, self._frame, self._derivative.primal
        with self._lock:
            companions = {slot: contents(frame[place]) for slot, place in derivative.companions.items()}
            for companion in companions.values():
                companion.fill(0)
            for slot, value in paired(self._outputs, cotangent, "the cotangent"):
                if value is not None and slot in primal.floating_outputs:
                    shape = primal.output_shape(slot, frame[derivative.places[slot]])
                    _seed(companions[slot], value, shape, derivative.lanes, f"{primal.label(slot)}'s cotangent")
            self._replay()
            return tuple(
                None if s is None else _lanes_first(companions[s].copy("K"), derivative.lanes) for s in self._wanted
            )

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a pullback can't be pickled, as its tape is this process's memory; send the function")


@overload
def vjp(
    function: Differentiable,
    *primals: Any,
    argnums: Argnums = None,
    width: int | None = None,
    has_aux: Literal[False] = False,
) -> tuple[Any, Pullback]: ...
@overload
def vjp(
    function: Differentiable, *primals: Any, argnums: Argnums = None, width: int | None = None, has_aux: Literal[True]
) -> tuple[Any, Pullback, Any]: ...
def vjp(
    function: Differentiable, *primals: Any, argnums: Argnums = None, width: int | None = None, has_aux: bool = False
) -> tuple[Any, Pullback] | tuple[Any, Pullback, Any]:
    """Runs the function and records it. Gives its output and a pullback, and with `has_aux` the other outputs.

    The pullback gives a cotangent for each argument, None where there can be none, or one for each of `argnums`. With
    a `width`, cotangents have a first axis of that length. The arguments may be overwritten in the meantime.
    """
    primal = as_function(function)
    arguments = primal._bind(primals)
    kernel, slots = Selection(primal, argnums, every=True).resolve(arguments, sizing="open")
    derivative = kernel.derivative("ReverseSplit", slots, width)
    frame = derivative.extend(kernel.frame(arguments))
    outputs, aux = _without_aux(kernel, has_aux)
    wanted = slots if argnums is not None else [s if s in slots else None for s in kernel.inputs[: len(primals)]]
    pullback = Pullback(derivative, frame, outputs, wanted)
    if has_aux:
        return derivative.answer(frame, outputs), pullback, derivative.answer(frame, aux)
    return derivative.answer(frame), pullback
