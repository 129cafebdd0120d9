"""What the transformations take: any kind of function, and the arguments to differentiate it by."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from adjit._callable import Function
from adjit._compiled import Compiled
from adjit._kernel import Kernel, Sizing
from adjit._parameters import address_of
from adjit._pointers import Address
from adjit._program import Program

Argnums: TypeAlias = int | str | Sequence[int | str] | None
Differentiable: TypeAlias = Callable[..., Any]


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
        self, arguments: Sequence[Any], more: tuple[int, ...] = (), sizing: Sizing = "measured"
    ) -> tuple[Kernel, tuple[int, ...]]:
        """The kernel for these arguments, and the slots of the picked ones."""
        positions = self.positions(arguments)
        kernel = self.function._kernel(arguments, positions + more, sizing)
        slots = tuple([kernel.inputs[position] for position in positions])
        for slot in slots:
            if not kernel.parameters[slot].floating:
                raise TypeError(f"{kernel.label(slot)} holds no floats, so it has no derivative; change argnums")
        return kernel, slots


@functools.lru_cache(maxsize=256)
def _from_numba(function: Differentiable) -> Function:
    from adjit._numba import NumbaFunction  # Numba is optional

    return NumbaFunction(function, unpickle=as_function)


@functools.lru_cache(maxsize=256)
def _from_pointer(address: Address) -> Compiled:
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
