"""Where the elements of arrays lie: in which order, and whether two arguments share any."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from adjit._parameters import Array, address_of, as_array

_MOST_WORK = 10**6  # for NumPy's exact test of overlap, which can take exponential time


class Region:
    """Memory of which np.asarray makes a view, which then keeps this object alive."""

    def __init__(self, address: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.address = address
        self.__array_interface__ = {"data": (address, False), "shape": shape, "typestr": dtype.str, "version": 3}


def zeros_with_lanes(value: Any, lanes: tuple[int, ...]) -> Array:
    """A packed companion: its elements lie in the same order as the value's, and each has its lanes side by side."""
    if type(value) is not np.ndarray or value.flags.c_contiguous:
        return np.zeros(value.shape + lanes, value.dtype)
    if not lanes:
        return np.zeros_like(value)
    outermost_first = np.argsort(value.strides)[::-1]
    zeros = np.zeros([*(value.shape[axis] for axis in outermost_first), *lanes], value.dtype)
    return zeros.transpose(*np.argsort(outermost_first), value.ndim)


def _pieces(value: Any) -> Iterator[Any]:
    """The arrays and lists within an argument. Of a pointer, only its first byte is known."""
    if isinstance(value, list | tuple):
        if isinstance(value, list):
            yield value
        if value and not np.isscalar(value[0]):
            for part in value:
                yield from _pieces(part)
    elif isinstance(value, np.ndarray):
        yield value
    elif address := address_of(value):
        yield np.asarray(Region(address, (1,), np.dtype(np.uint8)))
    elif value is not None and not np.isscalar(value) and not hasattr(value, "__cuda_array_interface__"):
        yield as_array(value, "an argument")


def _share(one: Any, other: Any) -> bool:
    if isinstance(one, list) or isinstance(other, list):
        return one is other and bool(one)
    try:
        return bool(np.shares_memory(one, other, _MOST_WORK))  # type: ignore[arg-type]
    except RuntimeError:
        return True


def _repeats_elements(array: Any) -> bool:
    """As a broadcast or a sliding window does."""
    if isinstance(array, list) or array.flags.forc:
        return False
    reach = array.itemsize
    for stride, extent in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if extent > 1 and stride < reach:
            return bool(array.flags.writeable)  # no plain call can write one that isn't
        reach += stride * (extent - 1)
    return False


def refuse_overlap(title: str, arguments: Sequence[tuple[str, Any, bool]]) -> None:
    """Takes each argument's name and value, and whether the function writes it.

    An argument that is copied no longer shows what is written through another, as it would in a plain call.
    """
    pieces: list[tuple[str, Any, bool]] = []
    for name, value, written in arguments:
        pieces += (
            [(name, value, written)] if type(value) is np.ndarray else [(name, p, written) for p in _pieces(value)]
        )
    for own in pieces:
        name, piece, written = own
        if not written:
            continue
        for other in pieces:
            if _repeats_elements(piece) if other is own else _share(piece, other[1]):
                rival = "itself" if other is own else f"'{other[0]}'"
                raise ValueError(
                    f"{title}(): argument '{name}', which the function writes, overlaps {rival}; pass a copy"
                )
