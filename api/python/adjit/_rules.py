"""Rules and bodies in Python, in the forms of JAX's custom_jvp and custom_vjp, as the library's native rules."""

import ctypes
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from adjit import _library
from adjit._callbacks import callback, ctype_of, keep, kept
from adjit._declaration import Layout
from adjit._kernel import RESULT, leaves, nested, paired
from adjit._linked import LinkedProgram
from adjit._parameters import Array, Parameter, shaped, to_python

JvpRule: TypeAlias = Callable[[tuple[Any, ...], tuple[Any, ...]], tuple[Any, Any]]


def _parameter(layout: Layout, slot: int) -> Parameter:
    parameter = layout.result if slot == RESULT else layout.parameters[slot]
    assert parameter is not None
    return parameter


def _active(layout: Layout) -> list[int]:
    slots = [*range(len(layout.parameters)), *[RESULT] * (layout.result is not None)]
    return [slot for slot in slots if _parameter(layout, slot).floating]


def _check(layout: Layout) -> None:
    """A rule runs in the function's place, so it must see all that the function reads and give all that it writes."""
    outputs = leaves(layout.outputs)
    for slot, parameter in enumerate(layout.parameters):
        if parameter.pointer and (slot not in layout.extents or parameter.dtype is None) and slot not in layout.sizes:
            raise ValueError(f"{layout.labels[slot]} needs a shape and a type for a rule in Python; use declare()")
        if parameter.written and slot in layout.inputs and slot not in outputs:
            raise ValueError(f"{layout.labels[slot]} is written, so it must be among the outputs of a rule")
    if layout.result and RESULT not in outputs:
        raise ValueError(f"{layout.title}(): 'return' must be among the outputs of a rule")
    if unknown := layout.used_names - {parameter.name for parameter in layout.parameters}:
        raise ValueError(f"{layout.title}(): for a rule, the extent '{min(unknown)}' must be a parameter")


def _extent(layout: Layout, slot: int) -> str:
    """In the library's notation, which lets it adapt the rule to other widths, or "" if that can't say it."""
    parameter = layout.parameters[slot]
    numbers = {p.name: f"%{index}" for index, p in enumerate(layout.parameters) if not p.pointer}
    factors = [factor.strip() for extent in layout.extents.get(slot, ()) for factor in extent.split("*")]
    if (
        not parameter.pointer
        or parameter.dtype is None
        or not all(f in numbers or re.fullmatch(r"\d+", f) for f in factors)
    ):
        return ""
    element, size = {"d": ("double", 1), "f": ("float", 1)}.get(
        parameter.dtype.char, ("char", parameter.dtype.itemsize)
    )
    count = " * ".join([str(size), *(numbers.get(factor, factor) for factor in factors)])
    return f"({'const ' * (not parameter.written)}{element}[{count}])"


def _spec(layout: Layout, mode: str, *more: str) -> str:
    def activity(parameter: Parameter | None) -> str:
        if parameter is None or not parameter.floating:
            return "Const" if parameter else "None"
        return "Dual" if mode == "Forward" else "Duplicated" if parameter.pointer else "Active"

    activities = [activity(parameter) + _extent(layout, slot) for slot, parameter in enumerate(layout.parameters)]
    return ", ".join([mode, *activities, activity(layout.result), *more])


class _Call:
    """The values that an entry was given, as views."""

    def __init__(self, layout: Layout, active: Sequence[int], values: Sequence[Any]) -> None:
        self.layout = layout
        self.values: dict[int, Any] = {}
        self.companions: dict[int, Any] = {}
        given = iter(values)
        for slot in (*range(len(layout.parameters)), RESULT):
            if slot != RESULT:
                self.values[slot] = next(given)
            if slot in active:
                self.companions[slot] = next(given)

    @functools.cached_property
    def known(self) -> dict[str, int]:
        used = [(slot, p) for slot, p in enumerate(self.layout.parameters) if p.name in self.layout.used_names]
        return {p.name: int(self._view(s, self.values[s], ()) if p.pointer else self.values[s]) for s, p in used}

    def _view(self, slot: int, address: int | None, shape: tuple[int, ...]) -> Array:
        parameter = _parameter(self.layout, slot)
        assert parameter.dtype is not None
        size = int(np.prod(shape)) * parameter.dtype.itemsize
        if size and not address:
            raise ValueError(f"{self.layout.title}(): '{parameter.name}' is a null pointer")
        memory = memoryview((ctypes.c_char * size).from_address(address or 1))
        return np.ndarray(shape, parameter.dtype, memory, order=self.layout.order or "C")

    def view(self, slot: int, addresses: dict[int, Any]) -> Array:
        return self._view(
            slot, addresses[slot], self.layout.shape(slot, self.known) if slot in self.layout.extents else ()
        )

    def arguments(self) -> tuple[Any, ...]:
        """Copies, which a rule may keep or change."""
        return tuple(
            to_python(self.view(slot, self.values).copy())
            if self.layout.parameters[slot].pointer
            else self.values[slot]
            for slot in self.layout.inputs
        )

    def companion(self, slot: int) -> Any:
        return to_python(self.view(slot, self.companions).copy()) if slot in self.companions else None

    def fitted(self, slot: int, value: object, to: Array, what: str) -> Array:
        label = f"{self.layout.title}(): the {what} that Python gave for '{_parameter(self.layout, slot).name}'"
        return shaped(value, to.shape, to.dtype, label)

    def deliver(self, outputs: object) -> Any:
        """Writes the outputs, and gives the result."""
        result = np.zeros((), self.layout.result.dtype) if self.layout.result else None
        for slot, value in paired(self.layout.outputs, () if self.layout.outputs == () else outputs, "the output"):
            to = result if slot == RESULT else self.view(slot, self.values)
            assert to is not None
            to[...] = self.fitted(slot, value, to, "value")
        return None if result is None else result.item()


def _pair(answer: object, what: str) -> tuple[Any, Any]:
    if not isinstance(answer, tuple) or len(answer) != 2:
        raise TypeError(f"the rule must return the output and {what}, not {answer!r:.60}")
    return answer


def _callback(
    layout: Layout, active: Sequence[int], function: Callable[..., Any], more: int, returns: bool = True
) -> Any:
    """`function` gets the call, and then the `more` pointers that follow the companions."""
    types = []
    for slot, parameter in enumerate(layout.parameters):
        types += [ctype_of(parameter)] + [ctypes.c_void_p] * (slot in active)
    types += [ctypes.c_void_p] * (RESULT in active)
    return callback(
        lambda *values: function(_Call(layout, active, values), *values[len(types) :]),
        layout.result if returns else None,
        types + [ctypes.c_void_p] * more,
    )


def add_body(program: LinkedProgram, layout: Layout, body: Callable[..., Any]) -> None:
    _check(layout)
    pointer = _callback(layout, (), lambda call: call.deliver(body(*call.arguments())), 0)
    _library.call("program_add_symbol", program.handle, layout.title, pointer)
    program.callbacks.append(pointer)


def add_jvp(program: LinkedProgram, layout: Layout, rule: JvpRule) -> None:
    def forward(call: _Call, context: None) -> Any:
        outputs, tangents = _pair(rule(call.arguments(), tuple(map(call.companion, layout.inputs))), "its tangent")
        for slot, tangent in paired(layout.outputs, tangents, "the output's tangent"):
            if slot in call.companions:
                to = call.view(slot, call.companions)
                to[...] = 0 if tangent is None else call.fitted(slot, tangent, to, "tangent")
        return call.deliver(outputs)

    _check(layout)
    pointer = _callback(layout, _active(layout), forward, 1)
    spec = _spec(layout, "Forward", "Pure", "Sole")
    _library.call("program_add_native_rule", program.handle, layout.title, spec, pointer, None, None, None)
    program.callbacks.append(pointer)


def add_vjp(
    program: LinkedProgram, layout: Layout, forward: Callable[..., Any], backward: Callable[[Any, Any], Any]
) -> None:
    def record(call: _Call, tape: int, context: None) -> Any:
        outputs, residuals = _pair(forward(*call.arguments()), "residuals")
        ctypes.c_void_p.from_address(tape).value = keep((residuals, call.known))
        return call.deliver(outputs)

    def replay(call: _Call, tape: int, context: None) -> None:
        residuals, call.known = kept(tape)  # sizes that came by pointer may have been overwritten since
        cotangents = backward(residuals, nested(layout.outputs, call.companion))
        for slot in {*leaves(layout.outputs)} & call.companions.keys() - {RESULT}:
            call.view(slot, call.companions).fill(0)
        for slot, cotangent in paired(layout.inputs, cotangents, "what the backward rule returns"):
            if cotangent is not None and slot in call.companions:
                to = call.view(slot, call.companions)
                to += call.fitted(slot, cotangent, to, "cotangent")

    _check(layout)
    pointers = (
        _callback(layout, _active(layout), record, 2),
        _callback(layout, _active(layout), replay, 2, returns=False),
    )
    spec = _spec(layout, "ReverseSplit", "Sole")
    _library.call("program_add_native_rule", program.handle, layout.title, spec, *pointers, None, None)
    program.callbacks.append(pointers)


class Outside:
    """A function that a program only declares. `Program.outside` makes one."""

    def __init__(self, edit: Callable[..., object], layout: Layout) -> None:
        self._edit, self._layout = edit, layout

    def defjvp(self, rule: JvpRule) -> JvpRule:
        """As `Compiled.defjvp`."""
        self._edit(add_jvp, self._layout, rule)
        return rule

    def defvjp(self, forward: Callable[..., tuple[Any, Any]], backward: Callable[[Any, Any], Any]) -> None:
        """As `Compiled.defvjp`."""
        self._edit(add_vjp, self._layout, forward, backward)
