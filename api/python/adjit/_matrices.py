"""Whole Jacobians and Hessians, from passes over unit vectors, and the check against differences."""

import ctypes
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias, overload

import numpy as np

from adjit import _library
from adjit._callbacks import calling_back
from adjit._function import Argnums, Differentiable, Selection, as_function
from adjit._kernel import RESULT, Derivative, Entry, Frame, Kernel, nested
from adjit._parameters import FLOAT64, Array, presented
from adjit._pickles import reduced
from adjit._returned import contents
from adjit._transforms import Recording, grad, jvp

Mode: TypeAlias = Literal["forward", "reverse"] | None

_WIDEST = 8
_REVERSE_COST = 2  # in forward passes
_MOST_BLIND_COLUMNS = 1024  # that forward mode takes, where the number of rows isn't known before the run


class _Flattened:
    """Arrays that are flattened and laid end to end, as the rows or the columns of a matrix."""

    def __init__(self, shapes: dict[int, tuple[int, ...]]) -> None:
        self.shapes, self.spans, self.size = shapes, dict[int, slice](), 0
        for slot, shape in shapes.items():
            self.spans[slot] = slice(self.size, self.size + math.prod(shape))
            self.size += math.prod(shape)

    def seed(self, derivative: Derivative, extended: Frame, first: int, width: int) -> None:
        """Each lane gets a unit vector, from number `first` on."""
        seeds = np.eye(self.size, width, -first)
        for slot, span in self.spans.items():
            contents(extended[derivative.companions[slot]])[...] = seeds[span].reshape(*self.shapes[slot], width)


def _rows_of(kernel: Kernel, frame: Frame, places: dict[int, int] | None = None) -> _Flattened:
    slots = kernel.floating_outputs
    return _Flattened({slot: kernel.output_shape(slot, frame[places[slot] if places else slot]) for slot in slots})


def _passes(derivative: Derivative, frame: Frame, columns: _Flattened) -> Iterator[tuple[int, Frame]]:
    """The first unit vector of each pass, of which there is at least one, and the entry's frame after it.

    A split derivative runs the function once for all, and any other runs it in each.
    """
    width, kernel = math.prod(derivative.lanes), derivative.primal
    extended = derivative.extend(kernel.fresh(frame))
    recording = Recording(derivative, extended) if derivative.mode.endswith("Split") else None
    seeded = columns if derivative.forward else _rows_of(kernel, extended, derivative.places)
    for first in range(0, seeded.size or 1, width):
        if first and recording:
            recording._cleared()
        elif first:
            extended = derivative.extend(kernel.fresh(frame))
        seeded.seed(derivative, extended, first, width)
        if recording:
            recording._replay()
        else:
            derivative.kernel.run(extended)
        yield first, extended


def _matrix(derivative: Derivative, frame: Frame, columns: _Flattened) -> tuple[Array, _Flattened]:
    """The Jacobian and its rows, whose shapes the first pass may be the first to show."""
    width, kernel, forward = math.prod(derivative.lanes), derivative.primal, derivative.forward
    for first, extended in _passes(derivative, frame, columns):
        if not first:
            rows = _rows_of(kernel, extended, derivative.places)
            dtypes = [
                kernel.parameter(s).dtype or getattr(frame[s], "dtype", FLOAT64) for s in columns.spans | rows.spans
            ]
            matrix = np.empty((rows.size, columns.size), np.result_type(*dtypes))
            by_lane, gathered = (matrix, rows) if forward else (matrix.T, columns)
        for slot, span in gathered.spans.items():
            companion = contents(extended[derivative.companions[slot]])
            lanes = (kernel.output(slot, companion) if forward else companion).reshape(-1, width)
            by_lane[span, first : first + width] = lanes[:, : by_lane.shape[1] - first]
    return matrix, rows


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
            kernel, slots = self._selection.resolve(bound, room="open")
        frame = kernel.frame(bound)
        columns = _Flattened({slot: tuple(getattr(frame[slot], "shape", ())) for slot in slots})
        matrix, rows = _matrix(self._derivative(kernel, frame, slots, columns.size), frame, columns)
        self._last_size = matrix.shape

        def blocks(output: int) -> Any:
            if output not in rows.spans:
                return None
            band, shape = matrix[rows.spans[output]], rows.shapes[output]
            found = [presented(band[:, columns.spans[s]].reshape(shape + columns.shapes[s])) for s in slots]
            return tuple(found) if self._selection.several else found[0]

        return nested(kernel.outputs, blocks)

    def _rows(self, kernel: Kernel, frame: Frame, n: int) -> int:
        """How many there are. If only the run shows that, a guess, on which nothing but speed depends."""
        if not kernel.returned:
            return _rows_of(kernel, frame).size
        return self._last_size[0] if self._last_size[1] == n else n if n <= _MOST_BLIND_COLUMNS else _WIDEST

    def _derivative(self, kernel: Kernel, frame: Frame, slots: tuple[int, ...], n: int) -> Derivative:
        m = self._rows(kernel, frame, n)
        forward = self._mode == "forward" if self._mode else n <= _REVERSE_COST * m
        count = n if forward else m
        # A power of two, so that few derivatives serve all sizes.
        width = min(_WIDEST, 1 << max(count - 1, 0).bit_length()) if self._width is None else self._width
        # Whole passes need no tape in forward mode, and can be checkpointed in reverse, but need their seeds first.
        whole = (forward or not kernel.returned) and (count <= width or kernel.is_repeatable(frame))
        return kernel.derivative(("Forward" if forward else "Reverse") + "Split" * (not whole), slots, width)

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
    tolerance. What is differentiated must be float64.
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
        if not worst.error <= tolerance:
            output = _element(kernel, frame, ctypes.c_ssize_t(worst.output).value, worst.output_index)
            raise AssertionError(
                f"{kernel.title}(): in {mode.lower()} mode the derivative of {output} with respect to "
                f"{_element(kernel, frame, worst.input, worst.input_index)} is {worst.derivative:.9g}, "
                f"but differences give {worst.difference:.9g}"
            )
        errors.append(float(worst.error))
    return max(errors)
