"""What a function's parameter takes, and how a Python value becomes that."""

import ctypes
import keyword
import numbers
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adjit import _library

Array = NDArray[Any]
DType = np.dtype[Any]
Order: TypeAlias = Literal["C", "F"]

FLOAT64: DType = np.dtype(np.float64)
_FLOATS: dict[int, DType] = {
    _library.KIND_FLOAT: np.dtype(np.float32),
    _library.KIND_DOUBLE: FLOAT64,
    _library.KIND_LONG_DOUBLE: np.dtype(np.longdouble),
}
_CODES = {FLOAT64: "d", np.dtype(np.int32): "i", np.dtype(np.int64): "l"}
_CTYPES_POINTERS = (ctypes._Pointer, ctypes._CFuncPtr, ctypes.c_void_p, ctypes.c_char_p)  # type: ignore[attr-defined]


@dataclass(frozen=True, slots=True)
class Parameter:
    """One parameter of an entry, or its result."""

    name: str
    dtype: DType | None  # its own or its elements'; None for a pointer to memory of no one type
    pointer: bool = False
    read: bool = False
    written: bool = False
    floats: tuple[DType, ...] | None = None  # among mixed contents; None if the code shows nothing of them
    shape: tuple[int, ...] = ()  # of a small struct that travels by value
    batched: bool = False  # under vmap, it differs between items
    cell: str = ""  # the code of _native.call that can stand for it, if it points to one double of our own
    check: Callable[[Array], None] | None = None  # raises what the function reported here
    # Pickles list the fields in order, so new ones go last.
    written_first: bool = False  # in the order of the code, before it is read
    compared: bool = False  # the code tests whether it is the same memory as another
    returned: bool = False  # its value is a `Returned`

    @property
    def floating(self) -> bool:
        return self.floats != () if self.dtype is None else self.dtype.kind == "f"

    @property
    def code(self) -> str:
        return "p" if self.pointer else "v" if self.shape or self.dtype is None else _CODES.get(self.dtype, "v")


def python_name(name: str, position: int) -> str:
    name = re.sub(r"\W", "_", name.removesuffix(".coerce"))
    return name + "_" if keyword.iskeyword(name) else name if name.isidentifier() else f"arg{position}"


def _pointer_to(name: str, type_: _library.Type) -> Parameter:
    kinds = [kind for kind in range(_library.KIND_OTHER) if type_.holds & 1 << kind]
    dtype = _FLOATS.get(kinds[0]) if len(kinds) == 1 else None
    if kinds == [_library.KIND_INTEGER] and type_.integer_size in (1, 2, 4, 8):
        dtype = np.dtype(f"i{type_.integer_size}")
    floats = tuple(_FLOATS[kind] for kind in kinds if kind in _FLOATS) if kinds else None
    return Parameter(
        name, dtype, True, type_.read, type_.written, floats, written_first=type_.written_first, compared=type_.compared
    )


def described(function: str, name: str, type_: _library.Type) -> Parameter:
    text = type_.text.decode()
    if type_.kind == _library.KIND_POINTER:
        return _pointer_to(name, type_)
    if type_.kind == _library.KIND_INTEGER and type_.size <= 8:
        return Parameter(name, np.dtype(bool if text == "i1" else f"i{type_.size}"))
    if type_.kind in _FLOATS:
        return Parameter(name, _FLOATS[type_.kind])
    if text in ("{ double, double }", "<2 x float>"):
        return Parameter(name, np.dtype(f"f{type_.size // 2}"), shape=(2,))
    raise TypeError(f"{function}(): '{name}' has the type {text}, which Python can't pass; use a pointer instead")


def address_of(value: object) -> int | None:
    """Where a ctypes or cffi pointer points, or None if `value` is neither."""
    if isinstance(value, _CTYPES_POINTERS):
        return ctypes.cast(value, ctypes.c_void_p).value or 0
    if type(value).__module__ == "_cffi_backend":
        ffi = sys.modules["_cffi_backend"].FFI()
        if isinstance(value, ffi.CData):
            return int(ffi.cast("uintptr_t", value))
    return None


def as_array(value: object, label: str) -> Array:
    if isinstance(value, ctypes.Structure):  # its buffer's format leaves out the padding
        return np.ndarray((), np.dtype(type(value)), memoryview(value).cast("B"))
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"{label} is no array of numbers: {error}") from error
    if array.dtype.hasobject or array.dtype.kind not in "biufcV":
        too_large = isinstance(value, int)
        raise (OverflowError if too_large else TypeError)(f"{label} can't be {value!r:.60}")
    if getattr(value, "_mask", np.False_).any():
        raise TypeError(f"{label} has masked elements; fill them first")
    return array


def is_alike(given: DType, wanted: DType) -> bool:
    """IR doesn't tell signed integers from unsigned ones, nor a struct's first member from the struct."""
    if wanted.kind == "i" and given.kind in "ub":
        return given.itemsize == wanted.itemsize and given.isnative
    return given == wanted or given.names is not None


def cast(array: Array, dtype: DType, label: str, literal: bool, order: Order = "C") -> Array:
    """Converts without loss, except that Python's own floats may be rounded, as in NumPy."""
    kind = array.dtype.kind
    if np.can_cast(array.dtype, dtype) or (literal and (kind == dtype.kind == "f" or not array.size)):
        return array.astype(dtype, order=order)
    if kind not in "iu":
        raise TypeError(f"{label} must be {dtype}, not {array.dtype}")
    converted = array.astype(dtype, order=order)
    if not np.array_equal(converted, array) and not (literal and dtype.kind == "f"):
        hint = f"; if the type is unsigned, pass np.u{dtype}" if dtype.kind == "i" else ""
        raise OverflowError(f"{label} has a value that {dtype} can't hold{hint}")
    return converted


def is_literal(value: object) -> bool:
    return isinstance(value, list | tuple | int | float)


def nesting_of(value: object) -> Any:
    """The kind of each tuple and list within a value, which an array doesn't keep. It can be hashed."""
    return (type(value), *map(nesting_of, value)) if isinstance(value, list | tuple) else None


def nested_as(nesting: Any, array: Any) -> Any:
    """An array's rows and numbers, in such tuples and lists."""
    if nesting is None:
        return array
    kind, *inner = nesting
    parts = [*map(nested_as, inner, array)]
    return kind(*parts) if hasattr(kind, "_fields") else kind(parts)


def to_scalar(parameter: Parameter, value: object, label: str) -> Any:
    assert parameter.dtype is not None
    code = parameter.code
    if code == "d" and isinstance(value, float):
        return value
    if type(value) is int and code in "il" and -(2**31) <= value < 2**31:
        return value
    if parameter.floating and isinstance(value, numbers.Rational):
        value = float(value)
    array = as_array(value, label)
    if array.shape != parameter.shape or array.dtype.kind == "V":
        wanted = f"have the shape {parameter.shape}" if parameter.shape else "be a number"
        raise TypeError(f"{label} must {wanted}, not {value!r:.60}")
    if not is_alike(array.dtype, parameter.dtype):
        array = cast(array, parameter.dtype, label, literal=True)
    array = array.copy().view(parameter.dtype)
    return array if code == "v" else array.item()


def _check_untyped(parameter: Parameter, array: Array, value: object, label: str) -> None:
    advice = 'or give its type, as in declare("x: float64[n]")'
    if parameter.floats is None and is_literal(value) and parameter.read:
        raise TypeError(f"{label} is of a type that the code doesn't show; pass a NumPy array, {advice}")
    if parameter.floats is not None and array.dtype.names is None and (array.dtype,) != parameter.floats:
        raise TypeError(f"{label} points to mixed types; pass a structured array or a ctypes struct, {advice}")


def _to_string(parameter: Parameter, value: str | bytes, label: str) -> Array:
    if parameter.floats or (parameter.dtype is not None and parameter.dtype.itemsize > 1):
        raise TypeError(f"{label} must be an array of numbers, not {value!r:.60}")
    return np.frombuffer((value.encode() if isinstance(value, str) else value) + b"\0", np.int8)


def to_array(parameter: Parameter, value: object, label: str, order: Order = "C") -> Array:
    """`value` itself where the code can read that, and otherwise a converted copy."""
    if isinstance(value, str | bytes):
        return _to_string(parameter, value, label)
    array = value if type(value) is np.ndarray and value.dtype.kind in "fi" else as_array(value, label)
    if parameter.dtype is None:
        _check_untyped(parameter, array, value, label)
    elif array.dtype is not parameter.dtype and not is_alike(array.dtype, parameter.dtype):
        return cast(array, parameter.dtype, label, is_literal(value), order)
    flags = array.flags
    return array if flags[order] and flags.aligned else array.copy(order)


def to_argument(parameter: Parameter, value: object, label: str, order: Order = "C") -> Any:
    """A number, an array or an address. An array that the function writes is a copy."""
    if not parameter.pointer:
        return to_scalar(parameter, value, label)
    if type(value) is not np.ndarray and (address := 0 if value is None else address_of(value)) is not None:
        return address
    array = to_array(parameter, value, label, order)
    return array.copy(order) if parameter.written else array


def to_destination(parameter: Parameter, value: Any, label: str, order: Order) -> Any:
    """The caller's own memory, for a function to write."""
    if (address := 0 if value is None else address_of(value)) is not None:
        return address
    label += ", which the function writes,"
    if not isinstance(value, np.ndarray):
        try:
            value = np.asarray(memoryview(value))
        except TypeError:
            raise TypeError(f"{label} must be a NumPy array, not a {type(value).__name__}") from None
    if parameter.dtype is not None and not is_alike(value.dtype, parameter.dtype):
        raise TypeError(f"{label} must be {parameter.dtype}, not {value.dtype}")
    for need, met in (("writable", "W"), (f"{order}-contiguous", order), ("aligned", "A")):
        if not value.flags[met]:
            raise ValueError(f"{label} must be {need}")
    return to_array(parameter, value, label, order)


def shaped(value: object, shape: tuple[int, ...], dtype: DType, label: str) -> Array:
    """A tangent or a cotangent, which is rounded to the type of what it belongs to."""
    array = as_array(value, label)
    if array.shape != shape:
        raise ValueError(f"{label} must have the shape {shape}, not {array.shape}")
    if not np.can_cast(array.dtype, dtype, "same_kind"):
        raise TypeError(f"{label} must be {dtype}, not {array.dtype}")
    return array


def to_python(value: Any) -> Any:
    """An answer as the caller gets it: a scalar rather than an array of no dimensions."""
    if type(value) is not np.ndarray or value.ndim:
        return value
    return value.item() if value.dtype.kind in "iub" or value.dtype == FLOAT64 else value[()]
