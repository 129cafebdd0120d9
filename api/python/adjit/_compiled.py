"""A function of a program."""

import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol, Self

import numpy as np

from adjit import _rules
from adjit._callable import Function
from adjit._declaration import Layout, declared
from adjit._defaults import Inputs, default_inputs
from adjit._kernel import RESULT, Kernel, Sizing
from adjit._linked import LinkedProgram
from adjit._parameters import Order, Parameter, address_of, to_argument, to_destination, to_python
from adjit._pickles import reduced


class Owner(Protocol):
    """What a function needs of its `Program`, whose module imports this one."""

    _linked: LinkedProgram
    _version: int

    def _layout(self, name: str) -> Layout: ...

    def _edit(self, change: Callable[..., None], *operands: Any) -> Self: ...

    def __getitem__(self, name: str) -> "Compiled": ...


def _signature_of(names: Sequence[str]) -> inspect.Signature:
    return inspect.Signature([inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names])


def _kind_of(argument: object) -> str:
    if type(argument) is np.ndarray:
        return "array"
    if np.isscalar(argument):
        return "number"
    return "address" if argument is None or address_of(argument) is not None else "array"


def _in_place(parameter: Parameter, value: object, label: str, order: Order) -> Any:
    return (to_destination if parameter.written else to_argument)(parameter, value, label, order)


class Compiled(Function):
    """A function of a program. `program[name]` makes one."""

    def __init__(
        self, program: Owner, name: str, declaration: tuple[str, str] | None = None, order: Order | None = None
    ) -> None:
        self.program, self._declaration, self._order = program, declaration, order
        self.__name__ = name
        self._describe()
        super().__init__(name, _signature_of([self._layout.parameters[slot].name for slot in self._layout.inputs]))

    def _describe(self) -> None:
        program, name = self.program, self.__name__
        layout = program._layout(name)
        if self._declaration:
            own = declared(name, layout.parameters, layout.result, *self._declaration)
            layout = replace(own, order=self._order or layout.order, has_effects=layout.has_effects)
        self._layout: Layout = layout
        self._version = program._version
        self._defaults: dict[tuple[str, ...], Inputs] = {}
        self._primal_kernel = Kernel(
            program._linked,
            name,
            name,
            layout.parameters,
            layout.result,
            layout.inputs,
            layout.outputs,
            layout.frame,
            lambda: layout.has_effects,
            frozenset(layout.integers),
            infers_order=layout.order is None,
        )

    def _kernel(self, arguments: Sequence[Any], active: tuple[int, ...], sizing: Sizing = "measured") -> Kernel:
        if self._version != self.program._version:  # more IR may show more of what the function does
            self._describe()
        return self._primal_kernel

    def _inputs(self, arguments: Sequence[Any]) -> Inputs:
        kernel, kinds = self._kernel(arguments, ()), tuple(map(_kind_of, arguments))
        if kinds not in self._defaults:
            given = list(zip(map(kernel.parameter, kernel.inputs), kinds, strict=True))
            floating = [p.floating and (not p.pointer or (kind != "address" and p.read)) for p, kind in given]
            arrays = [p.pointer and kind == "array" for p, kind in given]  # Fortran passes numbers by address too
            self._defaults[kinds] = default_inputs(kernel, floating, arrays)
        return self._defaults[kinds]

    def _floating(self, arguments: Sequence[Any]) -> list[int]:
        return self._inputs(arguments).every

    def _first(self, arguments: Sequence[Any]) -> int | None:
        first = self._inputs(arguments).first
        return self._sole(first[:1] if self._declaration else first)  # a declaration has named the outputs

    def _call(self, arguments: Sequence[Any]) -> Any:
        if self._declaration:
            return self._evaluate(arguments)
        kernel = self._kernel(arguments, ())
        frame = self._layout.frame(arguments, _in_place)
        self._fast_call = kernel.fast_call
        kernel.run(frame)
        return to_python(frame[RESULT])

    def declare(self, signature: str, *, scratch: str = "", order: Order | None = None) -> "Compiled":
        """The same function with a signature of Python's kind, such as "a[m, n], x[n] -> y[m]".

        It takes the arguments before the arrow and checks their shapes. Integer parameters that are their extents
        are filled in. It allocates and returns the arrays after the arrow, where `return` is the function's own
        result, and allocates those in `scratch`. It never changes its arguments. With the `order` "F" the
        function gets every array with its first index running fastest, as in Fortran, and with "C" its last.
        """
        if order not in (None, "C", "F"):
            raise ValueError(f"order must be 'C', 'F' or None, not {order!r}")
        return Compiled(self.program, self.__name__, (signature, scratch), order)

    def defjvp(self, rule: _rules.JvpRule) -> _rules.JvpRule:
        """Gives every call in the program the forward rule `rule(primals, tangents) -> (output, its tangent)`."""
        self._kernel((), ())
        self.program._edit(_rules.add_jvp, self._layout, rule)
        return rule

    def defvjp(self, forward: Callable[..., tuple[Any, Any]], backward: Callable[[Any, Any], Any]) -> None:
        """Gives every call in the program a reverse rule.

        `forward(*primals)` gives the output and residuals, and `backward(residuals, cotangent)` a cotangent, or
        None, for each argument.
        """
        self._kernel((), ())
        self.program._edit(_rules.add_vjp, self._layout, forward, backward)

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._declaration:
            return reduced(operator.getitem, self.program, self.__name__)
        signature, scratch = self._declaration
        keywords = {"scratch": scratch} | ({"order": self._order} if self._order else {})
        return reduced(operator.methodcaller("declare", signature, **keywords), self.program[self.__name__])
