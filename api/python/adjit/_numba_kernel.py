"""One specialisation of a Numba function as a kernel. Its IR becomes a program, behind an adapter that looks like C."""

import contextlib
import ctypes
import functools
import pickle
import re
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import llvmlite.binding
import numba
import numpy as np
from numba import _helperlib
from numba.core import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.cpython.randomimpl import rnd_state_t
from numba.np.numpy_support import as_dtype

from adjit._declaration import blank
from adjit._defaults import default_outputs
from adjit._kernel import RESULT, Frame, Kernel, Sizing, Slots, leaves
from adjit._memory import refuse_overlap
from adjit._numba_adapter import FAILED, NO_MEMORY, SHAPE_CHANGED, Adapter, Value
from adjit._numba_forms import Form, Plain, flat_forms, flat_values
from adjit._parameters import FLOAT64, Array, Parameter, to_argument
from adjit._program import Program
from adjit._returned import Returned, contents

_INT64 = np.dtype(np.int64)
_FOR_DET = "_for_det"
_GENERATOR_BYTES = rnd_state_t.get_abi_size(cpu_target.target_context.target_data)
_PRINT = re.compile(r"^ +(\w+ )?call .*@PySys_FormatStdout\(.*", re.MULTILINE)
_UNRESOLVED = re.compile(r'^((@"?\.numba\.unresolved\$([^" ]+)"?) = external .*)', re.MULTILINE)


class _Exception(ctypes.Structure):
    """What a function that raises points to: a pickle, and perhaps arguments that only the run knew."""

    _fields_ = (
        ("pickle", ctypes.c_void_p),
        ("size", ctypes.c_int32),
        ("arguments", ctypes.c_void_p),
        ("unwrap", ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)),
        ("has_arguments", ctypes.c_int32),
    )


def _raise_failure(failures: Array) -> None:
    if not np.count_nonzero(failures):
        return
    failure = int(failures[failures != 0][0])
    if failure == SHAPE_CHANGED:
        raise ValueError(
            "the function returned an array of another shape than is needed here: grad needs a scalar output, and "
            "vmap, to_jax and sparse matrices need one shape for all items and runs; use jacobian, jvp or vjp"
        )
    if failure == NO_MEMORY:
        raise MemoryError("there is no memory for what the function returns")
    if failure == FAILED:
        raise RuntimeError("the function failed in Numba's runtime")
    exception = _Exception.from_address(failure)
    pickled = ctypes.string_at(exception.pickle, exception.size)
    if exception.has_arguments:
        kind, arguments, _ = numba.core.serialize.runtime_build_excinfo_struct(
            pickled, exception.unwrap(exception.arguments)
        )
    else:
        kind, arguments, _ = pickle.loads(pickled)
    raise (kind or RuntimeError)(*arguments or ())


def value_of(type_: Any, label: str) -> Value:
    element = type_.dtype if isinstance(type_, types.Array | types.CPointer) else type_
    if not isinstance(element, types.Float | types.Integer | types.Boolean):
        raise TypeError(f"{label} has the type {type_}; adjit takes real numbers and arrays of them")
    if isinstance(type_, types.Array):
        return Value(as_dtype(element), type_.ndim, type_.layout)
    return Value(as_dtype(element), pointer=isinstance(type_, types.CPointer))


def _library_of(name: str) -> Any:
    """The code of the specialisation that has this name in the IR."""
    known = [key() if isinstance(key, weakref.ref) else key for key in list(cpu_target.typing_context._globals)]
    compiled = (c for function in known if isinstance(function, Dispatcher) for c in function.overloads.values())
    return next((c.library for c in compiled if c.fndesc.llvm_func_name == name), None)


def _with_recursion(ir: str) -> str:
    """A recursive call goes through a variable that Numba fills later, and the callee may be in another module."""
    for line, variable, callee in _UNRESOLVED.findall(ir):
        if library := _library_of(callee):
            known = re.search(rf'^de(fine|clare) [^@\n]*@"?{re.escape(callee)}"?\(', ir, re.MULTILINE)
            ir = ir.replace(line, f'{variable} = weak_odr constant ptr @"{callee}"')
            with global_compiler_lock:
                module = llvmlite.binding.parse_assembly(ir + ("" if known else f'declare void @"{callee}"()'))
                module.link_in(library._get_module_for_linking(), preserve=True)
                return _with_recursion(str(module))
    return ir


def ir_of(library: Any) -> str:
    """Of code from Numba's cache, only the copy that it links into callers has any."""
    return str(library._get_module_for_linking() if library._disable_inspection else library.get_llvm_str())


def _program_of(library: Any, adapter: Adapter, frees: bool = True, prints: bool = True) -> Program:
    ir = adapter.joined_to(_with_recursion(ir_of(library)), frees)
    if not prints:
        ir = _PRINT.sub("", ir)
    if "slogdet_impl" in ir:  # so that its model refuses a singular matrix
        ir = ir.replace("@numba_xxgetrf(", f"@numba_xxgetrf{_FOR_DET}(")
    # Each function has a variable that leads to its constants in Python, and Numba has filled its own copy of that.
    environment = re.compile(r"^@(_ZN08NumbaEnv\w+) = common .*", re.MULTILINE)
    program = Program._from_generated(environment.sub(r"@\1 = external global ptr", ir))
    for name in environment.findall(ir):
        program.add_symbol(name, ctypes.c_void_p(library.codegen._engine.get_global_value_address(name)))
    for name in re.findall(r'^declare [^@\n]*@"?(\w+)"?\(', ir, re.MULTILINE):
        if re.match("_?(NRT|numba)_", name) and (
            address := llvmlite.binding.address_of_symbol(name.removesuffix(_FOR_DET))
        ):
            program.add_symbol(name, ctypes.c_void_p(address))
    return program


class Code(NamedTuple):
    name: str
    signature: Any
    library: Any
    entry_point: Any  # for Python to call
    changes_lists: bool = False


@contextlib.contextmanager
def _draws_taken_back() -> Iterator[None]:
    """Leaves this thread's two generators as they were."""
    states = _helperlib.rnd_get_np_state_ptr(), _helperlib.rnd_get_py_state_ptr()
    saved = [ctypes.string_at(state, _GENERATOR_BYTES) for state in states]
    try:
        yield
    finally:
        for state, before in zip(states, saved, strict=True):
            ctypes.memmove(state, before, _GENERATOR_BYTES)


def _has_effects(library: Any, adapter: Adapter) -> bool:
    """Asks about code that frees nothing, as a block's destructor is called through a pointer, which hides it."""
    return _program_of(library, adapter, frees=False)._layout(adapter.name).has_effects


def _returned_by(code: Code, title: str, sizing: Sizing) -> list[Value]:
    returned = code.signature.return_type
    several = isinstance(returned, types.BaseTuple)
    parts = list(returned) if several else [] if isinstance(returned, types.NoneType) else [returned]
    values = [value_of(type_, f"{title}(): the result") for type_ in parts]
    if not code.entry_point and any(value.is_memory for value in values):
        raise TypeError(f"{title}() is a cfunc that returns memory; compile it with numba.njit")
    first_open = {"open": 0, "scalar": 1, "measured": len(values)}[sizing]
    return [replace(value, open=bool(value.ndim) and n >= first_open) for n, value in enumerate(values)]


def adapter_for(code: Code, title: str, names: Sequence[str], forms: Sequence[Form], sizing: Sizing) -> Adapter:
    owners = [name for name, form in zip(names, forms, strict=True) for _ in flat_forms(form)]
    return Adapter(
        "numba." + re.sub(r"\W", "", title, flags=re.ASCII),
        code.name,
        [value_of(t, f"{title}(): argument '{name}'") for t, name in zip(code.signature.args, owners, strict=True)],
        _returned_by(code, title, sizing),
        isinstance(code.signature.return_type, types.BaseTuple),
    )


class Binding:
    """The adapter's parameters are each piece of an argument and its extents, each returned value and its, and the
    failure. An open array has no extents there."""

    def __init__(
        self, code: Code, title: str, names: Sequence[str], forms: Sequence[Form], sizing: Sizing, prints: bool = True
    ) -> None:
        self.code, self.title, self.names, self.forms, self.sizing = code, title, names, forms, sizing
        self.adapter = adapter = adapter_for(code, title, names, forms, sizing)
        program = _program_of(code.library, adapter, prints=prints)
        described = program._layout(adapter.name)
        self.parameters: list[Parameter] = []
        values = iter(adapter.arguments)
        slots = [
            [self._take(name, next(values), described.parameters) for _ in flat_forms(form)]
            for name, form in zip(names, forms, strict=True)
        ]
        self.slots = [slot for own in slots for slot in own]
        self.is_plain = all(isinstance(form, Plain) for form in forms)
        self.labels = [f"{title}(): argument '{self.parameters[slot].name}'" for slot in self.slots]
        self.changes_lists = code.changes_lists  # it gets copies of those, so its IR doesn't show which
        self.writes = self.changes_lists or any(self.parameters[slot].written for slot in self.slots)
        outputs: Slots = tuple(map(self._give, adapter.stored))
        self.parameters.append(Parameter("failure", _INT64, True, written=True, cell="!", check=_raise_failure))
        self.result = described.result
        if isinstance(outputs, tuple) and not adapter.several:
            outputs = outputs[0] if outputs else RESULT if self.result else default_outputs(self.parameters, None)
        inputs = tuple(own[0] for own in slots)
        parameters = tuple(self.parameters)
        effects = functools.cache(lambda: described.has_effects and _has_effects(code.library, adapter))
        self.kernel = Kernel(
            program._linked, adapter.name, title, parameters, self.result, inputs, outputs, self.frame, effects
        )

    def _add(self, parameter: Parameter, extents: int) -> int:
        self.parameters += [parameter, *[Parameter(f"{parameter.name}.shape", _INT64)] * extents]
        return len(self.parameters) - 1 - extents

    def _take(self, name: str, value: Value, described: Sequence[Parameter]) -> int:
        seen = described[len(self.parameters)]
        return self._add(replace(seen, name=name, dtype=value.dtype), value.ndim or 0)

    def _give(self, value: Value) -> int:
        cell = "0" if value.dtype == FLOAT64 and not value.is_memory else ""
        parameter = Parameter("result", value.dtype, True, True, True, cell=cell, returned=value.open)
        return self._add(parameter, 0 if value.open else value.ndim or 0)

    def frame(self, arguments: Sequence[Any]) -> Frame:
        given = (
            arguments
            if self.is_plain
            else [p for pair in zip(self.forms, arguments, strict=True) for p in flat_values(*pair)]
        )
        frame: Frame = []
        for piece, value, label in zip(given, self.adapter.arguments, self.labels, strict=True):
            converted = to_argument(self.parameters[len(frame)], piece, label, "F" if value.layout == "F" else "C")
            if value.ndim is not None and getattr(converted, "ndim", None) != value.ndim:
                raise TypeError(f"{label} must be an array of {value.ndim} dimensions")
            frame += [converted, *(converted.shape if value.ndim else ())]
        if self.writes:
            self._refuse_overlap(given, frame)
        for value, shape in zip(self.adapter.stored, self._returned_shapes(arguments, frame), strict=True):
            frame += (
                [Returned.blank(value.dtype, 1 + len(shape))] if value.open else [np.zeros(shape, value.dtype), *shape]
            )
        return [*frame, np.zeros((), _INT64), blank(self.result)]

    def _refuse_overlap(self, given: Sequence[Any], frame: Frame) -> None:
        def is_written_copy(slot: int, piece: Any) -> bool:
            written = self.parameters[slot].written or (self.changes_lists and isinstance(piece, list))
            return written and type(frame[slot]) is np.ndarray

        own = [(slot, piece) for slot, piece in zip(self.slots, given, strict=True) if self.parameters[slot].pointer]
        refuse_overlap(self.title, [(self.parameters[s].name, piece, is_written_copy(s, piece)) for s, piece in own])

    @functools.cached_property
    def _silent(self) -> Kernel | None:
        """The function without its output, if it has any."""
        if not _PRINT.search(_with_recursion(ir_of(self.code.library))):
            return None
        return Binding(self.code, self.title, self.names, self.forms, "open", prints=False).kernel

    def _returned_shapes(self, arguments: Sequence[Any], frame: Frame) -> list[tuple[int, ...]]:
        """Only a run can tell how large a returned array is. It prints nothing, and its draws are taken back."""
        stored = self.adapter.stored
        if self.sizing != "measured" or not any(value.ndim for value in stored):
            return [(1,) * (value.ndim or 0) for value in stored]
        with _draws_taken_back():
            if silent := self._silent:
                silent.run(own := silent.frame(arguments))
                return [np.shape(contents(own[slot])) for slot in leaves(silent.outputs)]
            returned = self.code.entry_point(*(self._for_numba(slot, frame[slot]) for slot in self.slots))
        return [np.shape(part) for part in (returned if self.adapter.several else [returned])]

    def _for_numba(self, slot: int, value: Any) -> Any:
        if not self.parameters[slot].pointer:
            return np.asarray(value)[()]
        return value.copy("K") if self.parameters[slot].written else value
