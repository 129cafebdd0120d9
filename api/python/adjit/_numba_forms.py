"""How Python's values become the numbers and arrays that an adapter passes.

A *form* is what decides an argument's type in Numba. Where one isn't a number or an array, a generated Numba function
takes the pieces, puts the value together again and calls the user's, which so sees what a plain call gives it.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
from numba.core import types
from numba.core.dispatcher import Dispatcher

from adjit._parameters import FLOAT64, DType, as_array


class Plain(NamedTuple):
    """A number, if it has no dimensions, or an array."""

    dtype: DType
    ndim: int = 0
    layout: str = "C"


class Numbers(NamedTuple):
    """A list of numbers."""

    dtype: DType


class Group(NamedTuple):
    """A tuple, a named tuple, or a list of those or of arrays."""

    kind: type
    parts: tuple["Form", ...]


class Constant(NamedTuple):
    """None, a string or a function."""

    value: Any


class Stacked(NamedTuple):
    """A group or a list that travels as one array, and so can have a derivative, or be an item of a map."""

    array: Plain
    whole: "Form"


Form: TypeAlias = Plain | Numbers | Group | Constant | Stacked

_DOUBLE = Plain(FLOAT64)
_PLACEHOLDER = Plain(np.dtype(bool))  # gives a slot to an argument that no one number or array carries


def _plain(value: Any, label: str) -> Plain:
    array = value if type(value) is np.ndarray and value.dtype.kind == "f" else as_array(value, label)
    flags = array.flags
    return Plain(array.dtype, array.ndim, "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A")


def _within(value: Any, label: str) -> Form:
    if isinstance(value, list) and (not value or np.isscalar(value[0]) or isinstance(value[0], list)):
        array = _plain(value, label)
        return Numbers(array.dtype) if array.ndim == 1 else array  # Numba takes no list of lists
    if isinstance(value, list | tuple):
        return Group(type(value), tuple([_within(part, label) for part in value]))
    if value is None or isinstance(value, str | Dispatcher):
        return Constant(value)
    return _plain(value, label)


def _leaves(form: Form) -> Iterator[Form]:
    if isinstance(form, Group):
        for part in form.parts:
            yield from _leaves(part)
    else:
        yield form


def form_of(value: Any, label: str, active: bool) -> Form:
    """What is going to be differentiated travels in one piece, and as floats."""
    if type(value) is float:
        return _DOUBLE
    if type(value) is np.ndarray and value.dtype.kind == "f":
        return _plain(value, label)
    form = _within(value, label)
    if isinstance(form, Plain):
        return form._replace(dtype=FLOAT64) if active and form.dtype.kind in "biu" else form
    kinds = {*_leaves(form)}
    alike = len(kinds) == 1 and all(isinstance(leaf, Plain) and not leaf.ndim for leaf in kinds)
    if not (isinstance(form, Numbers) or ((active or alike) and can_stack(value))):
        if active:
            raise TypeError(
                f"{label} is no array, nor a tuple or list that makes one, so it can't have a derivative; "
                "pass its parts as arguments of their own, or change argnums"
            )
        return form
    array = _plain(value, label)._replace(layout="C")
    if active and array.dtype.kind in "biu":
        return Stacked(array._replace(dtype=FLOAT64), _promoted(form))
    return Stacked(array, form)


def can_stack(value: Any) -> bool:
    try:
        return np.size(value) > 0 and np.asarray(value).dtype.kind in "biuf"
    except ValueError:
        return False


def kinds_in(form: Form) -> set[str]:
    """NumPy's letter for each kind of number that it holds."""
    whole = form.whole if isinstance(form, Stacked) else form
    return {leaf.dtype.kind for leaf in _leaves(whole) if isinstance(leaf, Plain | Numbers)}


def _promoted(form: Form) -> Form:
    if isinstance(form, Group):
        return form._replace(parts=tuple(map(_promoted, form.parts)))
    return form._replace(dtype=FLOAT64) if isinstance(form, Plain | Numbers) and form.dtype.kind != "f" else form


def _with_floats(form: Form) -> Form:
    if isinstance(form, Stacked) and form.array.dtype.kind == "f":
        return form._replace(whole=_promoted(form.whole))
    return form


def is_number_list(form: Form) -> bool:
    return isinstance(form, Stacked) and isinstance(form.whole, Numbers)


def _without_lists(form: Form) -> Form:
    if isinstance(form, Plain):
        return form._replace(layout="C")
    return form.array if isinstance(form, Stacked) and is_number_list(form) else form


def _as_array(form: Form, value: Any, label: str) -> Form:
    if isinstance(form, Group) and can_stack(value):
        return _plain(value, label)._replace(layout="C")
    return form.array if isinstance(form, Stacked) else _without_lists(form)


def conversions(forms: Sequence[Form], values: Sequence[Any], labels: Sequence[str]) -> list[tuple[Form, ...]]:
    """The ways to pass the values, of which the first that Numba can compile counts.

    The first two are those of a plain call, but that the integers of a differentiated tuple are floats unless the
    function needs them whole. Only a function that no plain call could be given these gets arrays in C's order instead.
    """
    own = [tuple(map(_with_floats, forms)), tuple(forms)]
    converted = [*(tuple(map(_without_lists, way)) for way in own), tuple(map(_as_array, forms, values, labels))]
    return list(dict.fromkeys(own + converted))


def flat_forms(form: Form) -> list[Plain]:
    """The numbers and arrays that carry it. The first stands for the whole argument."""
    if isinstance(form, Plain | Stacked):
        return [form.array if isinstance(form, Stacked) else form]
    leaves = (leaf for leaf in _leaves(form) if isinstance(leaf, Plain | Numbers))
    return [_PLACEHOLDER, *(leaf if isinstance(leaf, Plain) else Plain(leaf.dtype, 1) for leaf in leaves)]


def _scattered(form: Form, value: Any) -> list[Any]:
    if isinstance(form, Group):
        return [piece for part, item in zip(form.parts, value, strict=True) for piece in _scattered(part, item)]
    return [] if isinstance(form, Constant) else [value]


def flat_values(form: Form, value: Any) -> list[Any]:
    """A value for each of `flat_forms`."""
    return [False, *_scattered(form, value)] if isinstance(form, Group | Constant) else [value]


def type_of(form: Plain) -> Any:
    scalar = numba.from_dtype(form.dtype.newbyteorder("="))
    return types.Array(scalar, form.ndim, form.layout) if form.ndim else scalar


class _Source:
    """Writes the expressions that put values together, from parameters that are named in order."""

    def __init__(self) -> None:
        self.globals: dict[str, Any] = {}
        self.parameters: list[str] = []

    def _parameter(self) -> str:
        self.parameters.append(f"piece{len(self.parameters)}")
        return self.parameters[-1]

    def constant(self, value: Any) -> str:
        self.globals[name := f"constant{len(self.globals)}"] = value
        return name

    def _group(self, kind: type, parts: Sequence[str]) -> str:
        items = "".join(part + ", " for part in parts)
        if hasattr(kind, "_fields"):
            return f"{self.constant(kind)}({items})"
        return f"[{items}]" if issubclass(kind, list) else f"({items})"

    def _unstacked(self, form: Form, array: str, dtype: DType) -> str:
        if isinstance(form, Group):
            parts = [self._unstacked(part, f"{array}[{i}]", dtype) for i, part in enumerate(form.parts)]
            return self._group(form.kind, parts)
        assert isinstance(form, Plain | Numbers)
        if isinstance(form, Plain) and not form.ndim:
            return f"{self.constant(form.dtype.type)}({array})"
        if form.dtype.type != dtype.type:
            array += f".astype({self.constant(form.dtype.type)})"
        return f"list({array})" if isinstance(form, Numbers) else array

    def _gathered(self, form: Form) -> str:
        if isinstance(form, Group):
            return self._group(form.kind, [self._gathered(part) for part in form.parts])
        if isinstance(form, Constant):
            return self.constant(form.value)
        if isinstance(form, Stacked):
            return self._unstacked(form.whole, self._parameter(), form.array.dtype)
        return f"list({self._parameter()})" if isinstance(form, Numbers) else self._parameter()

    def argument(self, form: Form) -> str:
        if isinstance(form, Group | Constant):
            self._parameter()
        return self._gathered(form)


def caller_of(function: Any, forms: Sequence[Form]) -> tuple[Any, tuple[Any, ...]]:
    """A dispatcher that takes these forms flattened and calls the function, and the types of those."""
    wanted = tuple(map(type_of, itertools.chain.from_iterable(map(flat_forms, forms))))
    if all(isinstance(form, Plain) for form in forms):
        return function, wanted
    source = _Source()
    call = f"{source.constant(function)}({', '.join(map(source.argument, forms))})"
    return numba.njit(eval(f"lambda {', '.join(source.parameters)}: {call}", source.globals)), wanted
