"""What the transformations take and give."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from adjit import _rules
from adjit._declaration import Layout, declared
from adjit._kernel import RESULT, Kernel, Quick, Room, leaves
from adjit._parameters import Order, Parameter, address_of, presented, to_argument, to_destination
from adjit._pickles import reduced
from adjit._pointers import Address

if TYPE_CHECKING:
    from adjit._program import Program

Argnums: TypeAlias = int | str | Sequence[int | str] | None
Differentiable: TypeAlias = Callable[..., Any]


class Function:
    """Compiled code that can be called, differentiated, mapped and pickled."""

    __name__: str
    __signature__: inspect.Signature

    def __init__(self, name: str, signature: inspect.Signature) -> None:
        self.__name__, self.__signature__ = name, signature
        self._names = list(signature.parameters)
        self._quick: Quick | None = None

    def _kernel(self, arguments: Sequence[Any], active: tuple[int, ...], room: Room = "measured") -> Kernel:
        """The code for such arguments. Those at the positions `active` are going to be differentiated."""
        raise NotImplementedError

    def _floating(self, arguments: Sequence[Any]) -> list[int]:
        """The positions of the arguments that can have a derivative."""
        raise NotImplementedError

    def _first(self, arguments: Sequence[Any]) -> int | None:
        """The position that is differentiated unless `argnums` says otherwise. Raises if that is in doubt."""
        raise NotImplementedError

    def _in_doubt(self, one: int, why: str, other: int) -> TypeError:
        name, rival = self._names[one], self._names[other]
        return TypeError(
            f"{self.__name__}(): argument '{name}' {why}, so the derivative may be wanted with respect to it or to "
            f"'{rival}'; say which with argnums={one} or argnums={other}"
        )

    def _refuse_buffer(self, kernel: Kernel, first: int, later: Iterable[int]) -> None:
        """An array that is both read and written may be the state of a step, but also an output or scratch memory."""
        parameters = [kernel.parameters[slot] for slot in kernel.inputs]
        outputs = map(kernel.parameter, leaves(kernel.outputs))
        gives_array = any(output.pointer and output.floating and not output.cell for output in outputs)
        for other in later if parameters[first].written_first or (parameters[first].written and gives_array) else ():
            if parameters[other].pointer and not parameters[other].written:
                raise self._in_doubt(first, "is written as well as read", other)

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        if self._quick and not named and (answer := self._quick(arguments)) is not NotImplemented:
            return answer
        return self._call(self._bind(arguments, named))

    def _call(self, arguments: Sequence[Any]) -> Any:
        return self._evaluate(arguments)

    def _evaluate(self, arguments: Sequence[Any]) -> Any:
        """The outputs, as the transformations see them. The arguments stay as they are."""
        kernel = self._kernel(arguments, (), "open")
        frame = kernel.frame(arguments)
        self._quick = kernel.quick
        kernel.run(frame)
        return kernel.answer(frame)

    def _bind(self, arguments: Sequence[Any], named: dict[str, Any] | None = None) -> Sequence[Any]:
        if not named and len(arguments) == len(self._names):
            return arguments
        try:
            bound = self.__signature__.bind(*arguments, **named or {})
        except TypeError as error:
            raise TypeError(f"{self.__name__}{self.__signature__}: {error}") from None
        bound.apply_defaults()
        return list(bound.arguments.values())

    def _position(self, argnum: int | str) -> int:
        if isinstance(argnum, str) and argnum in self._names:
            return self._names.index(argnum)
        if isinstance(argnum, int | np.integer) and -len(self._names) <= argnum < len(self._names):
            return int(argnum) % len(self._names)
        raise ValueError(f"{self.__name__}{self.__signature__} has no argument {argnum!r}")

    def __repr__(self) -> str:
        return f"<adjit.Function {self.__name__}{self.__signature__}>"


class Selection:
    """The arguments that `argnums` picks. Without it, the first that can have a derivative, or with `every` all."""

    def __init__(self, function: Function, argnums: Argnums, *, every: bool = False) -> None:
        self.function, self.every = function, every
        self.several = isinstance(argnums, Sequence) and not isinstance(argnums, str)
        listed: Any = argnums if self.several else [argnums]
        self.given = None if argnums is None else tuple(map(function._position, listed))
        if self.given is not None and len({*self.given}) != max(1, len(self.given)):
            raise ValueError(f"argnums must name at least one argument, and none twice, but is {argnums!r}")

    def positions(self, arguments: Sequence[Any]) -> tuple[int, ...]:
        if positions := self.given or (tuple(self.function._floating(arguments)) if self.every else ()):
            return positions
        if (first := self.function._first(arguments)) is None:
            raise TypeError(f"{self.function.__name__}() has no floating-point argument, so it has no derivative")
        return (first,)

    def resolve(
        self, arguments: Sequence[Any], more: tuple[int, ...] = (), room: Room = "measured"
    ) -> tuple[Kernel, tuple[int, ...]]:
        """The kernel for these arguments, and the slots of the picked ones."""
        positions = self.positions(arguments)
        kernel = self.function._kernel(arguments, positions + more, room)
        slots = tuple([kernel.inputs[position] for position in positions])
        for slot in slots:
            if not kernel.parameters[slot].floating:
                raise TypeError(f"{kernel.label(slot)} holds no floats, so it has no derivative; change argnums")
        return kernel, slots


def signature_of(names: Sequence[str]) -> inspect.Signature:
    return inspect.Signature([inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names])


def _in_place(parameter: Parameter, value: object, label: str, order: Order) -> Any:
    return (to_destination if parameter.written else to_argument)(parameter, value, label, order)


class Compiled(Function):
    """A function of a program. `program[name]` makes one."""

    def __init__(
        self, program: "Program", name: str, declaration: tuple[str, str] | None = None, order: Order | None = None
    ) -> None:
        self.program, self._declaration, self._order = program, declaration, order
        self.__name__ = name
        self._describe()
        super().__init__(name, signature_of([self._layout.parameters[slot].name for slot in self._layout.inputs]))

    def _describe(self) -> None:
        program, name = self.program, self.__name__
        layout = program._layout(name)
        if self._declaration:
            own = declared(name, layout.parameters, layout.result, *self._declaration)
            layout = replace(own, order=self._order or layout.order, has_effects=layout.has_effects)
        self._layout: Layout = layout
        self._version = program._version
        self._own = Kernel(
            program,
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

    def _kernel(self, arguments: Sequence[Any], active: tuple[int, ...], room: Room = "measured") -> Kernel:
        if self._version != self.program._version:  # more IR may show more of what the function does
            self._describe()
        return self._own

    def _floating(self, arguments: Sequence[Any]) -> list[int]:
        kernel = self._kernel(arguments, ())
        parameters = [kernel.parameters[slot] for slot in kernel.inputs]
        arrays = [
            not p.pointer or (a is not None and address_of(a) is None)
            for p, a in zip(parameters, arguments, strict=True)
        ]
        return [i for i, p in enumerate(parameters) if p.floating and arrays[i] and (p.read or not p.pointer)]

    def _first(self, arguments: Sequence[Any]) -> int | None:
        floating = self._floating(arguments)
        if len(floating) > 1 and not self._declaration:
            # Fortran passes numbers by address too, and those are no rivals.
            arrays = [p for p in floating[1:] if not np.isscalar(arguments[p])]
            self._refuse_buffer(self._own, floating[0], arrays)
        return floating[0] if floating else None

    def _call(self, arguments: Sequence[Any]) -> Any:
        if self._declaration:
            return self._evaluate(arguments)
        kernel = self._kernel(arguments, ())
        frame = self._layout.frame(arguments, _in_place)
        self._quick = kernel.quick
        kernel.run(frame)
        return presented(frame[RESULT])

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
        return reduced(Compiled, self.program, self.__name__, self._declaration, self._order)


@functools.lru_cache(maxsize=256)
def _from_numba(function: Differentiable) -> Function:
    from adjit._numba import NumbaFunction

    return NumbaFunction(function)


@functools.lru_cache(maxsize=256)
def _from_pointer(address: Address) -> Function:
    from adjit._program import Program

    return Program().add_pointer(address.owner)


def _is_numbas(function: object) -> bool:
    # Numba imports each of these modules only when it first needs it.
    kinds = (("numba.core.dispatcher", "Dispatcher"), ("numba.core.ccallback", "CFunc"))
    return any(name in sys.modules and isinstance(function, getattr(sys.modules[name], kind)) for name, kind in kinds)


def as_function(function: Differentiable) -> Function:
    """Takes a function of a program, a derivative, a ctypes or cffi function pointer, or a Numba function.

    Every transformation does this to its operand.
    """
    if isinstance(function, Function):
        return function
    if _is_numbas(function):
        return _from_numba(function)
    if address := address_of(function):
        return _from_pointer(Address(address, function))
    if type(function).__module__.startswith("adjit."):
        raise TypeError(f"{function!r} takes several passes, so it can't be transformed again; use grad or jvp")
    raise TypeError(
        f"adjit differentiates compiled code, but got {function!r}; pass a function of a Program, a ctypes or cffi "
        "pointer, or a function under numba.njit, and give its other arguments when you call the derivative"
    )
