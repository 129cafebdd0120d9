"""adjit.h through ctypes: its calls, its handles, and its statuses as exceptions."""

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_size_t, c_uint, c_void_p
from typing import Any

# Before LLVM loads the system's C++ library: under conda NumPy brings a newer one, which other packages need.
import numpy  # noqa: F401

from adjit import _native

# These and the structures below have the header's names, by which a test compares them with it.
WHOLE, RECORD, REPLAY = range(3)
KIND_VOID, KIND_INTEGER, KIND_FLOAT, KIND_DOUBLE, KIND_LONG_DOUBLE, KIND_POINTER, KIND_OTHER = range(7)
ANY_DIRECTION, FORWARD, REVERSE = range(3)
ROLE_OUTPUT, ROLE_INPUT, ROLE_FIRST_INPUT = 1, 2, 4


class Error(Exception):
    """A failure that the library reported."""


class InvalidArgumentError(Error, ValueError):
    """The library was asked for something that doesn't fit the function."""


class CompileError(Error):
    """A source doesn't compile, or IR is malformed or doesn't link."""


class NotFoundError(Error, KeyError):
    """A function, variable or symbol isn't there."""

    __str__ = Exception.__str__  # KeyError's would quote the message


class NotDifferentiableError(Error):
    """The code has no derivative, or none that adjit can find."""


class FrozenError(Error):
    """A program can't change once something of it has been compiled."""


class OutOfMemoryError(Error, MemoryError):
    """There is too little memory, most likely for the tape."""


class LimitError(Error):
    """An input is past one of adjit's limits, or the tape is past `tape_limit`."""


class DeviceError(Error):
    """A GPU or its vendor's library is missing, or reported a failure."""


class ThrownError(Error, RuntimeError):
    """The function threw a C++ exception that it didn't catch, or panicked in Rust."""


# In the order of adjit_status, from 1.
_ERRORS = {
    "INVALID_ARGUMENT": InvalidArgumentError,
    "INVALID_IR": CompileError,
    "NOT_FOUND": NotFoundError,
    "NOT_DIFFERENTIABLE": NotDifferentiableError,
    "FROZEN": FrozenError,
    "OUT_OF_MEMORY": OutOfMemoryError,
    "LIMIT": LimitError,
    "NO_DEVICE": DeviceError,
    "INTERNAL_ERROR": Error,
    "DEVICE_ERROR": DeviceError,
    "NOT_FINITE": FloatingPointError,
    "EXCEPTION": ThrownError,
}


class Type(ctypes.Structure):
    _fields_ = (
        ("kind", c_int),
        ("text", c_char_p),
        ("size", c_size_t),
        ("holds", c_uint),
        ("read", c_bool),
        ("written", c_bool),
        ("written_first", c_bool),
        ("compared", c_bool),
        ("integer_size", c_size_t),
        ("name", c_char_p),
    )


class Operand(ctypes.Structure):
    _fields_ = tuple((name, c_bool) for name in ("floating", "is_array", "read", "written", "written_first"))


class Plan(ctypes.Structure):
    _fields_ = (("direction", c_int), ("width", c_size_t), ("split", c_bool))


class Discrepancy(ctypes.Structure):
    _fields_ = (
        *((name, c_size_t) for name in ("output", "output_index", "input", "input_index")),
        *((name, c_double) for name in ("derivative", "difference", "error")),
    )


class Array(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("stride", c_size_t), ("bytes", c_size_t), ("on_device", c_bool))


# The loader also searches what the extension links to, so this is the very library that the extension calls.
_library = ctypes.CDLL(_native.__file__)


class Handle:
    """Owns what `adjit_KIND_destroy` frees."""

    def __init__(self, kind: str, address: int) -> None:
        self.address = address
        # At exit another thread may still be in a call.
        weakref.finalize(self, invoke, None, f"{kind}_destroy", address).atexit = False


def _operand(value: object) -> object:
    """The processor passes every integer and pointer in a whole register, so that calls need no prototypes."""
    if isinstance(value, Handle):
        return c_void_p(value.address)
    if isinstance(value, str):
        if "\0" in value:
            raise ValueError(f"{value!r} has a null character")
        return value.encode()
    return c_void_p(value) if isinstance(value, int) else value


def invoke(result: Any, name: str, *operands: object) -> Any:
    """Calls adjit_NAME, whose result has the given ctypes type, without the GIL."""
    function = _library["adjit_" + name]
    function.restype = result
    return function(*map(_operand, operands))


def text(name: str, *operands: object) -> str:
    return bytes(invoke(c_char_p, name, *operands)).decode(errors="replace")


def check(status: int) -> None:
    if status:
        raise ([*_ERRORS.values()][status - 1] if status <= len(_ERRORS) else Error)(text("last_error"))


def call(name: str, *operands: object) -> None:
    check(invoke(c_int, name, *operands))


def fetch(name: str, *operands: object) -> int:
    """The address that a call returns through its last parameter."""
    address = c_void_p()
    call(name, *operands, ctypes.byref(address))
    return address.value or 0


def create(kind: str, name: str, *operands: object) -> Handle:
    return Handle(kind, fetch(name, *operands))


def types_of(signature: Handle) -> list[Type]:
    """The parameters', then the result's. They last as long as the signature."""
    count = invoke(c_size_t, "signature_count", signature)
    types = [invoke(POINTER(Type), "signature_parameter", signature, index) for index in range(count)]
    return [type_.contents for type_ in (*types, invoke(POINTER(Type), "signature_result", signature))]


def default_roles(parameters: Sequence[Operand], result: Operand) -> list[int]:
    """The parameters', then the result's."""
    count = len(parameters)
    roles = (c_uint * (count + 1))()
    call("default_roles", (Operand * (count + 1))(*parameters, result), count, roles)
    return list(roles)
