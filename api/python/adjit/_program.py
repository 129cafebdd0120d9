"""Programs: IR, and what is added to it before the first compilation."""

import ctypes
import functools
import os
import subprocess
import tempfile
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from adjit import _command, _fortran, _library, _pointers, _rules
from adjit._compiled import Compiled  # which pickles of format 1 name in this module
from adjit._declaration import Layout, prototype
from adjit._defaults import default_outputs
from adjit._library import CompileError, Handle
from adjit._linked import Edit, LinkedProgram
from adjit._parameters import Array, address_of, described, python_name
from adjit._pickles import reduced

FilePath: TypeAlias = str | os.PathLike[str]


@functools.cache
def _engine(tape_limit: int, vector_maths: bool, check_finite: bool, tiered: bool, cache: str | None) -> Handle:
    options = _library.create("options", "options_create")
    _library.call("options_set_tape_limit", options, tape_limit)
    _library.call("options_set_vector_maths", options, vector_maths)
    _library.call("options_set_check_finite", options, check_finite)
    if tiered:
        _library.call("options_set_tiered", options, tiered)
    if cache:
        _library.call("options_set_cache", options, cache, 0)
    return _library.create("engine", "engine_create", options)


def _compile(path: Path, flags: Sequence[str], *own: str) -> tuple[bytes, bytes]:
    """The bitcode, and a shared library with its language's runtime if it needs one."""
    if isinstance(flags, str):
        raise TypeError(f"flags must be a list, such as {flags.split()}")
    options = [word for flag in (*flags, *own) for word in ("-X", flag)]
    with tempfile.TemporaryDirectory() as folder:
        runtime = Path(folder, "runtime.so")
        command = [_command.PATH, "bitcode", os.path.abspath(path), "-o", "-", "--runtime", str(runtime), *options]
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
        if done.returncode:
            raise CompileError(done.stderr.decode(errors="replace").strip())
        return done.stdout, runtime.read_bytes() if runtime.exists() else b""


def _add_source(program: LinkedProgram, ir: bytes, runtime: bytes, label: str) -> None:
    _library.call("program_add_stored_ir", program.handle, ir, len(ir), label)
    _library.call("program_load_runtimes", program.handle, runtime, len(runtime))


def _add_ir(program: LinkedProgram, ir: bytes, label: str) -> None:
    _add_source(program, ir, b"", label)


def _add_pointer(program: LinkedProgram, address: _pointers.Address) -> None:
    name = _library.fetch("program_add_pointer", program.handle, address)
    program.last_pointed = ctypes.string_at(name).decode()


def _add_symbol(program: LinkedProgram, name: str, value: Array | _pointers.Address) -> None:
    address = value.ctypes.data if isinstance(value, np.ndarray) else value
    _library.call("program_add_symbol", program.handle, name, address)
    if isinstance(value, np.ndarray):
        program.views[name] = value


def _add_inactive(program: LinkedProgram, name: str) -> None:
    _library.call("program_add_inactive", program.handle, name)


def _add_rule(program: LinkedProgram, name: str, spec: str, rule: str, replay: str | None) -> None:
    _library.call("program_add_rule", program.handle, name, spec, rule, replay)


class Program:
    """Modules of LLVM IR, linked together. Its first call or derivative freezes it.

    `tape_limit` bounds the bytes on a tape, and has long loops checkpointed. `vector_maths` lets exp, log, sin and
    the like go to glibc's vector functions, which err by up to 4 ulp. `check_finite` raises FloatingPointError at the
    first derivative that is infinite or NaN. `tiered` gives quick code at once, and optimised code once a thread has
    made it. `cache` is a folder in which compiled code is kept for later processes.
    """

    def __init__(
        self,
        *,
        tape_limit: int = 0,
        vector_maths: bool = False,
        check_finite: bool = False,
        tiered: bool = False,
        cache: FilePath | None = None,
    ) -> None:
        if tape_limit < 0:
            raise ValueError(f"tape_limit must be a number of bytes, not {tape_limit}")
        self._options: dict[str, Any] = {
            "tape_limit": int(tape_limit),
            "vector_maths": bool(vector_maths),
            "check_finite": bool(check_finite),
            "tiered": bool(tiered),
            "cache": None if cache is None else os.path.abspath(cache),
        }
        self._linked = LinkedProgram(_library.create("program", "program_create", _engine(**self._options)))
        self._version = uuid.uuid4().int
        self._variables: dict[str, ctypes.Array[ctypes.c_char]] = {}  # those that Python may have changed
        self._layouts: dict[str, Layout] = {}

    @classmethod
    def from_c(cls, source: str, *, flags: Sequence[str] = (), **options: Any) -> Self:
        """Compiles C with clang. `options` are the constructor's."""
        return cls(**options).add_c(source, flags=flags)

    @classmethod
    def from_file(cls, *paths: FilePath, flags: Sequence[str] = (), **options: Any) -> Self:
        """Links files of C, C++, Fortran, Rust or IR, as their suffixes say."""
        program = cls(**options)
        for path in paths:
            program.add_file(path, flags=flags)
        return program

    @classmethod
    def from_ir(cls, ir: str | bytes, **options: Any) -> Self:
        """Reads text IR or bitcode."""
        return cls(**options).add_ir(ir)

    @classmethod
    def _from_generated(cls, ir: str) -> Self:
        """Reads IR that this process has just made, and that needs a helper process only once it has been pickled."""
        program, text, label = cls(), ir.encode(), "<ir>"
        _library.call("program_add_ir", program._linked.handle, text, len(text), label)
        program._linked.edits.append((_add_ir, (text, label)))
        return program

    def copy(self) -> Self:
        """A program with the same contents that isn't frozen. Its variables start afresh."""
        made = type(self)(**self._options)
        made._linked = self._linked.copy()
        return made

    def _edit(self, change: Callable[..., None], *operands: Any) -> Self:
        change(self._linked, *operands)
        self._linked.edits.append((change, operands))
        self._version = uuid.uuid4().int
        self._layouts.clear()
        return self

    def add_c(self, source: str, *, flags: Sequence[str] = ()) -> Self:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "source.c")
            path.write_text(f'#line 1 "<source>"\n{source}', encoding="utf-8")
            return self._edit(_add_source, *_compile(path, flags, "-iquote."), "<source>")

    def add_file(self, path: FilePath, *, flags: Sequence[str] = ()) -> Self:
        os.stat(path)  # for Python's own exceptions
        return self._edit(_add_source, *_compile(Path(path), flags), os.fspath(path))

    def add_ir(self, ir: str | bytes) -> Self:
        return self._edit(_add_ir, ir.encode() if isinstance(ir, str) else bytes(memoryview(ir)), "<ir>")

    def add_pointer(self, pointer: object) -> Compiled:
        """Brings in a ctypes or cffi function from the bitcode that is embedded in its library, and gives it."""
        if not (address := address_of(pointer)):
            raise TypeError(f"expected a ctypes or cffi function pointer, not {pointer!r:.60}")
        self._edit(_add_pointer, _pointers.Address(address, pointer))
        return self[self._linked.last_pointed]

    def add_symbol(self, name: str, value: object) -> Self:
        """Binds what the code only declares: a function to a ctypes or cffi pointer, or a variable to an array."""
        if isinstance(value, np.ndarray) and value.flags.carray:
            return self._edit(_add_symbol, name, value)
        if not (address := address_of(value)):
            raise TypeError(
                f"'{name}' must be a ctypes or cffi pointer, or a writable contiguous array, not {value!r:.60}"
            )
        return self._edit(_add_symbol, name, _pointers.Address(address, value))

    def add_inactive(self, name: str) -> Self:
        """Says that no derivative passes through a function."""
        return self._edit(_add_inactive, name)

    def add_rule(self, name: str, spec: str, rule: str, replay: str | None = None) -> Self:
        """Makes other functions of the program a function's custom rule, as adjit_program_add_rule does."""
        return self._edit(_add_rule, name, spec, rule, replay)

    def outside(self, name: str, signature: str, implementation: Callable[..., Any] | None = None) -> _rules.Outside:
        """A function that the code only declares, which may be given a body and rules in Python.

        `signature` lists all its parameters in order, as in "n: int64, x[n], y[n] -> y". What has no type is float64,
        and without an arrow so is the result.
        """
        layout = prototype(name, signature)
        if implementation:
            self._edit(_rules.add_body, layout, implementation)
        return _rules.Outside(self._edit, layout)

    def variable(self, name: str, dtype: DTypeLike = np.float64, shape: int | tuple[int, ...] = ()) -> Array:
        """A view of one of the program's variables, whose type and shape nothing checks. This freezes the program."""
        address = _library.fetch("program_lookup", self._linked.handle, name)
        memory = (ctypes.c_char * (np.dtype(dtype).itemsize * int(np.prod(shape)))).from_address(address)
        memory.owner = self  # type: ignore[attr-defined]
        view: Array = np.ndarray(shape, dtype, memoryview(memory))
        view.flags.writeable = _pointers.is_writable(address)
        if view.flags.writeable and len(memory) > len(self._variables.get(name, ())):
            self._variables[name] = type(memory).from_address(address)
            self._linked.views[name] = np.asarray(self._variables[name])
        return view

    def export(self, function: str, spec: str, name: str, form: Literal["ir", "object", "header"]) -> bytes:
        """A derivative for use without adjit, as adjit_export gives it. `spec` is as in C, and `name` is its symbol."""
        forms = ["ir", "object", "header"]
        if form not in forms:
            raise ValueError(f"form must be one of {forms}, not {form!r}")
        address, size = ctypes.c_void_p(), ctypes.c_size_t()
        request = self._linked.handle, function, spec, None, name, forms.index(form)
        _library.call("export", *request, ctypes.byref(address), ctypes.byref(size))
        exported = ctypes.string_at(address, size.value)
        _library.invoke(None, "free", address)
        return exported

    def __getitem__(self, name: str) -> Compiled:
        if not isinstance(name, str):
            raise TypeError(f"a program is indexed by a function's name, not by {name!r}")
        return Compiled(self, name)

    def __contains__(self, name: str) -> bool:
        try:
            self[name]
        except _library.NotFoundError:
            return False
        return True

    def _layout(self, name: str) -> Layout:
        if name not in self._layouts:
            signature = _library.create("signature", "program_describe", self._linked.handle, name)
            *types, last = _library.types_of(signature)
            names = [python_name(type_.name.decode(errors="replace"), i) for i, type_ in enumerate(types)]
            names = [f"arg{i}" if given in names[:i] else given for i, given in enumerate(names)]
            parameters = tuple(described(name, *pair) for pair in zip(names, types, strict=True))
            result = None if last.kind == _library.KIND_VOID else described(name, "return", last)
            outputs = default_outputs(parameters, result)
            self._layouts[name] = Layout(
                name,
                parameters,
                result,
                tuple(range(len(types))),
                outputs,
                extents={},
                order=None if self._is_fortran(name) else "C",
                has_effects=_library.invoke(ctypes.c_bool, "signature_has_effects", signature),
                variables=self._linked.views,
            )
        return self._layouts[name]

    def _is_fortran(self, name: str) -> bool:
        modules = [operands[0] for change, operands in self._linked.edits if change in (_add_source, _add_ir)]
        flangs = [ir for ir in modules if _fortran.is_flangs(ir)]
        if len(flangs) == len(modules):
            return bool(flangs)
        return any(name in Program.from_ir(ir) for ir in flangs)

    def __reduce__(self) -> tuple[Any, ...]:
        edits = tuple(self._linked.edits)
        has_state = self._variables or self._linked.callbacks or any(change is _add_symbol for change, _ in edits)
        variables = {name: memory.raw for name, memory in self._variables.items()}
        return reduced(_restored, None if has_state else self._version, self._options, edits, variables)


# A pool of processes sends a function again with every task, and it should be compiled once. A program that refers
# to Python's objects or has variables that Python has seen may differ from one pickle to the next, so it isn't kept.
_unpickled: dict[int | None, Program] = {}
_MOST_UNPICKLED = 32


def _restored(
    version: int | None, options: dict[str, Any], edits: Sequence[Edit], variables: dict[str, bytes]
) -> Program:
    program = _unpickled.pop(version, None)
    if program is None or program._version != version or program._variables:
        program = Program(**options)
        for change, operands in edits:
            program._edit(change, *operands)
    for name, contents in variables.items():
        program.variable(name, np.uint8, len(contents))[:] = memoryview(contents)
    if version is not None:
        program._version, _unpickled[version] = version, program
    for oldest in list(_unpickled)[:-_MOST_UNPICKLED]:
        _unpickled.pop(oldest, None)
    return program
