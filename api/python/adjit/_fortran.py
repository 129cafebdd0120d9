"""Which way round a Fortran function gets a matrix, if no declaration says.

Its IR shows only an address. A matrix in Fortran's order is passed as it lies, so the function has NumPy's indices. So
is one in C's order, if the call's sizes show that the function is to have them reversed. A call that could be meant
either way is refused.
"""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from adjit._parameters import Array, Order, address_of, as_array, is_literal

_REMEDY = 'say which with declare(..., order="F") or order="C", or pass it flattened'


def is_flangs(ir: bytes) -> bool:
    """Whether flang has signed a module, which it does alike in text and in bitcode. Version 19 only names it."""
    return re.search(rb"flang(-new)? version \d|FIRModule", ir) is not None


def _long_axes(array: Array) -> list[int]:
    return [axis for axis, extent in enumerate(array.shape) if extent > 1]


def _is_column_major(array: object) -> bool:
    if not isinstance(array, np.ndarray):
        return False
    strides = [abs(array.strides[axis]) for axis in _long_axes(array)]
    return len(strides) > 1 and all(0 < inner < outer for inner, outer in itertools.pairwise(strides))


def _is_transposed_view(array: Array) -> bool:
    """`a.T` may stand for the transpose, or be a way to hand `a` itself to Fortran."""
    return not (array.base is None or isinstance(array.base, bytes) or _is_column_major(array.base))


def matrices_among(arguments: Sequence[Any], labels: Sequence[str]) -> dict[str, Array]:
    """The arguments whose order matters, by label."""

    def may_be_matrix(value: Any) -> bool:
        if is_literal(value):
            return isinstance(value, list | tuple) and bool(value) and not np.isscalar(value[0])
        return value is not None and not np.isscalar(value) and address_of(value) is None

    arrays = {label: as_array(a, label) for label, a in zip(labels, arguments, strict=True) if may_be_matrix(a)}
    return {label: array for label, array in arrays.items() if len(_long_axes(array)) > 1}


def order_of(matrices: dict[str, Array]) -> Order:
    by_rows = [label for label, array in matrices.items() if not _is_column_major(array)]
    if by_rows and len(by_rows) < len(matrices):
        raise ValueError(
            f"{by_rows[0]} is in C's order while another is in Fortran's, so the function would see its transpose; "
            'pass np.asfortranarray of it, or declare(..., order="F")'
        )
    return "F" if matrices and not by_rows else "C"


def _direction(array: Array, integers: Sequence[int]) -> int:
    """1 if the call's integers list the array's extents only in their order, -1 if only in reverse, and else 0."""

    def lists(extents: Sequence[int]) -> bool:
        rest = iter(integers)
        return all(extent in rest for extent in extents)

    extents = [array.shape[axis] for axis in _long_axes(array)]
    return lists(extents) - lists(extents[::-1])


def _refuse_transposes(matrices: dict[str, Array], directions: dict[str, int], integers: Sequence[int]) -> None:
    """For matrices in C's order. One whose size is given, and not its extents, is a vector to the function."""
    shown = -1 in directions.values()
    for label, array in matrices.items():
        is_flat = array.size in integers and not any(array.shape[axis] in integers for axis in _long_axes(array))
        if directions[label] == 1 or not (shown or is_flat):
            raise ValueError(
                f"{label} is in C's order, so Fortran would see its transpose; pass np.asfortranarray of it for the "
                f"same indices, or {_REMEDY}"
            )


def refuse_doubt(matrices: dict[str, Array], order: Order, integers: Sequence[int], declared: bool) -> None:
    """A declaration may list extents in either order, but in one for all."""
    directions = {label: _direction(array, integers) for label, array in matrices.items()}
    if order == "C":
        _refuse_transposes(matrices, directions, integers)
        return
    if declared and 1 in directions.values():
        return
    for label, direction in directions.items():
        if direction < 1 and (_is_transposed_view(matrices[label]) or (declared and direction)):
            copy = "" if declared else '; its .copy(order="F") has the same indices in Fortran'
            raise ValueError(f"{label} may be meant as Fortran's matrix or as its transpose; {_REMEDY}{copy}")
