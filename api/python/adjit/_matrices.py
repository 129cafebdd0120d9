"""Whole Jacobians and Hessians, products with a Hessian, and the check against differences."""

import ctypes
import itertools
import math
import warnings
from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from adjit import _library
from adjit._callbacks import calling_back
from adjit._function import Argnums, Differentiable, Selection, as_function
from adjit._kernel import RESULT, Entry, Frame, Kernel, nested
from adjit._parameters import FLOAT64
from adjit._passes import Mode, jacobian_of
from adjit._pickles import reduced
from adjit._transforms import grad, jvp

_MOST_BLIND_COLUMNS = 1024  # for which as many rows are guessed, where only the run shows their number
_FEW_ROWS = 8  # which are guessed for more columns


class Jacobian:
    """What `jacobian` and `hessian` give."""

    def __init__(self, function: Differentiable, argnums: Argnums, width: int | None, mode: Mode) -> None:
        if mode not in (None, "forward", "reverse"):
            raise ValueError(f"mode must be 'forward', 'reverse' or None, not {mode!r}")
        self._primal, self._argnums, self._width, self._mode = as_function(function), argnums, width, mode
        self._selection = Selection(self._primal, argnums)
        self.__signature__ = self._primal.__signature__
        self._last_size = 0, 0

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        bound = self._primal._bind(arguments, named)
        kernel, slots = self._selection.resolve(bound)
        if kernel.has_effects():  # so it mustn't run just to show its shapes
            kernel, slots = self._selection.resolve(bound, sizing="open")
        frame = kernel.frame(bound)
        n = sum([math.prod(getattr(frame[slot], "shape", ())) for slot in slots])
        matrix = jacobian_of(kernel, frame, slots, (self._rows(kernel, frame, n), n), self._mode, self._width)
        self._last_size = matrix.entries.shape

        def blocks(output: int) -> Any:
            if output not in matrix.rows:
                return None
            found = [matrix.block(output, slot) for slot in slots]
            return tuple(found) if self._selection.several else found[0]

        return nested(kernel.outputs, blocks)

    def _rows(self, kernel: Kernel, frame: Frame, n: int) -> int:
        """How many there are. If only the run shows that, a guess."""
        if not kernel.returned:
            return sum([math.prod(kernel.output_shape(slot, frame[slot])) for slot in kernel.floating_outputs])
        return self._last_size[0] if self._last_size[1] == n else n if n <= _MOST_BLIND_COLUMNS else _FEW_ROWS

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(Jacobian, self._primal, self._argnums, self._width, self._mode)

    def __repr__(self) -> str:
        return f"jacobian({self._primal.__name__})"


def jacobian(
    function: Differentiable, argnums: Argnums = None, *, width: int | None = None, mode: Mode = None
) -> Jacobian:
    """The Jacobian, whose axes are the output's and then the argument's. `argnums` is as for `grad`.

    Each pass gives `width` columns in forward mode or rows in reverse mode. Both the mode and the width are chosen from
    the sizes, unless they are given. However many passes it takes, the function's effects happen once.
    """
    return Jacobian(function, argnums, width, mode)


def jacfwd(function: Differentiable, argnums: Argnums = None, *, width: int | None = None) -> Jacobian:
    """`jacobian` in forward mode."""
    return Jacobian(function, argnums, width, "forward")


def jacrev(function: Differentiable, argnums: Argnums = None, *, width: int | None = None) -> Jacobian:
    """`jacobian` in reverse mode."""
    return Jacobian(function, argnums, width, "reverse")


def hessian(function: Differentiable, argnums: Argnums = None, *, width: int | None = None) -> Jacobian:
    """The Hessian of a function that has a scalar output: the Jacobian of its gradient, in forward mode."""
    return jacfwd(grad(function, argnums), argnums, width=width)


class HessianProduct:
    """What `hvp` gives when it has no point."""

    def __init__(self, function: Differentiable, argnums: int | str | None, width: int | None) -> None:
        if isinstance(argnums, tuple | list):
            raise TypeError("for several arguments at once, call hvp(function, primals, tangents)")
        self._function, self._argnums, self._width = as_function(function), argnums, width
        self._gradient, self._selection = grad(self._function, argnums), Selection(self._function, argnums)

    def _position(self, arguments: Sequence[Any]) -> int:
        """The argument that a vector of its shape follows, and that is the default once the vector is left out."""
        lanes, doubt = () if self._width is None else (self._width,), None
        for position, (point, vector) in enumerate(itertools.pairwise(arguments)):
            try:
                fits = np.shape(vector) == lanes + np.shape(point)
                if fits and self._function._first([*arguments[: position + 1], *arguments[position + 2 :]]) == position:
                    return position
            except Exception as error:  # what is left out may be no vector, and then the rest needn't fit the function
                doubt = doubt or error
        if doubt:
            raise doubt
        return self._selection.positions(arguments[:-1])[0]  # for jvp to say what is wrong

    def __call__(self, *arguments: Any) -> Any:
        names = self._function._names
        if len(arguments) != len(names) + 1:
            raise TypeError(
                f"hvp({self._function.__name__}) takes {', '.join(names)}, and the vector after its argument"
            )
        position = self._selection.given[0] if self._selection.given else self._position(arguments)
        primals = arguments[: position + 1] + arguments[position + 2 :]
        return jvp(self._gradient, primals, [arguments[position + 1]], argnums=position, width=self._width)[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(HessianProduct, self._function, self._argnums, self._width)


@overload
def hvp(function: Differentiable, *, argnums: int | str | None = None, width: int | None = None) -> HessianProduct: ...
@overload
def hvp(
    function: Differentiable,
    primals: Sequence[Any],
    tangents: Sequence[Any],
    *,
    argnums: Argnums = None,
    width: int | None = None,
) -> Any: ...
def hvp(
    function: Differentiable,
    primals: Sequence[Any] | None = None,
    tangents: Sequence[Any] | None = None,
    *,
    argnums: Any = None,
    width: int | None = None,
) -> Any:
    """The Hessian times `tangents`, which are as for `jvp`. There is a product for each, in a tuple if several.

    Without `primals`, gives a function that takes the vector straight after its argument, as SciPy's `hessp` does.
    """
    if primals is None and tangents is None:
        return HessianProduct(function, argnums, width)
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("primals and tangents must be tuples, with an item for each argument")
    picked = argnums
    if argnums is None:
        given = tuple(position for position, tangent in enumerate(tangents) if tangent is not None)
        picked = given[0] if len(given) == 1 else given
    return jvp(grad(function, picked), primals, tangents, argnums=argnums, width=width)[1]


def _element(kernel: Kernel, frame: Frame, slot: int, index: int) -> str:
    array = np.asarray(frame[slot])
    place = np.unravel_index(index, array.shape, "C" if array.flags.c_contiguous else "F") if array.ndim else ()
    name = "the result" if slot == RESULT else kernel.parameters[slot].name
    return f"{name}[{', '.join(map(str, place))}]" if place else name


def check_grad(function: Differentiable, *arguments: Any, argnums: Argnums = None, tolerance: float = 1e-6) -> float:
    """Compares both modes' Jacobians with finite differences, for all floating-point arguments or for `argnums`.

    Gives the worst relative error, beyond the differences' own, and raises AssertionError if that is above the
    tolerance. An entry that passes only because its difference is so uncertain is named in a RuntimeWarning. What is
    differentiated must be float64.
    """
    primal = as_function(function)
    bound = primal._bind(arguments)
    kernel, slots = Selection(primal, argnums, every=True).resolve(bound)
    frame = kernel.frame(bound)
    for slot in kernel.derivative("Reverse", slots).active:
        if np.asarray(frame[slot]).dtype != FLOAT64:
            raise TypeError(f"{kernel.label(slot)} must be float64 for differences to be accurate")
    if not isinstance(kernel.runner, Entry):
        raise TypeError("check_grad takes the function of one item, not its vmap")
    kernel.run(kernel.fresh(frame))  # for what it may raise
    addresses = kernel.addresses(frame)
    counts = (ctypes.c_size_t * len(addresses))(*map(np.size, frame[:RESULT]))
    errors = []
    for mode in "Reverse", "Forward":
        worst, entry = _library.Discrepancy(), Entry(kernel.derivative(mode, slots).kernel)
        with calling_back([]):
            _library.call("check", entry.handle, addresses, counts, ctypes.byref(worst))
        output = _element(kernel, frame, ctypes.c_ssize_t(worst.output).value, worst.output_index)
        finding = (
            f"{kernel.title}(): in {mode.lower()} mode the derivative of {output} with respect to "
            f"{_element(kernel, frame, worst.input, worst.input_index)} is {worst.derivative:.9g}, "
            f"but differences give {worst.difference:.9g}"
        )
        if not worst.error <= tolerance:
            raise AssertionError(finding)
        if abs(worst.derivative - worst.difference) > tolerance * (1 + abs(worst.difference)):
            warnings.warn(f"{finding}, and can't resolve it; try another point", RuntimeWarning, stacklevel=2)
        errors.append(float(worst.error))
    return max(errors)
