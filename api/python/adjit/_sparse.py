"""Sparse Jacobians and Hessians as SciPy's matrices. The library detects, colours and evaluates."""

import contextlib
import ctypes
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from adjit import _library
from adjit._callbacks import calling_back
from adjit._function import Differentiable, Selection, as_function
from adjit._kernel import RESULT, Entry, Frame, Kernel
from adjit._library import Handle
from adjit._memory import Region
from adjit._parameters import FLOAT64, Array
from adjit._pickles import reduced


@dataclass(frozen=True, eq=False)
class _Pattern:
    shape: tuple[int, int]
    starts: Array
    columns: Array

    def equals(self, other: "_Pattern") -> bool:
        return self is other or (
            self.shape == other.shape
            and np.array_equal(self.starts, other.starts)
            and np.array_equal(self.columns, other.columns)
        )

    def matrix(self, values: Array) -> Any:
        from scipy import sparse

        # SciPy edits a matrix's indices in place, and some of its solvers take only 32-bit ones.
        index = np.int32 if max(*self.shape, len(values)) < 2**31 else np.int64
        return sparse.csr_array((values, self.columns.astype(index), self.starts.astype(index)), self.shape)

    def marks(self) -> Any:
        return self.matrix(np.ones(len(self.columns), bool))


def _pattern_of(given: Any, symmetric: bool) -> _Pattern:
    """A sparse matrix's stored entries, zeros too, or those of a dense one that aren't zero."""
    from scipy import sparse

    if not sparse.issparse(given):
        given = np.asarray(given)
    if given.ndim != 2 or given.dtype.kind not in "biuf":
        raise TypeError(f"pattern must be a SciPy matrix or an array of two dimensions, not {given!r:.60}")
    if symmetric and given.shape[0] != given.shape[1]:
        raise ValueError(f"a Hessian's pattern must be square, but has the shape {given.shape}")
    if hasattr(given, "check_format"):  # its constructor trusts the indices, and so does a conversion
        given = given.copy()
        given.check_format(full_check=True)
    if getattr(given, "format", None) == "dia":  # its conversions drop zeros
        given = sparse.dia_array((np.ones(given.data.shape, bool), given.offsets), given.shape)
    marks = sparse.csr_array(given, dtype=bool, copy=True)
    marks.data[:] = True
    if symmetric:
        marks = (marks + marks.T).tocsr()
    marks.sum_duplicates()
    return _Pattern(marks.shape, marks.indptr.astype(np.uintp), marks.indices.astype(np.uintp))


def _is_by_columns(value: Any) -> bool:
    return type(value) is np.ndarray and not value.flags.c_contiguous


def _places(value: Any) -> Array:
    """Where each element lies in memory, listed in C's order."""
    return np.arange(np.size(value)).reshape(np.shape(value), order="F" if _is_by_columns(value) else "C").ravel()


def _copied(address: ctypes.c_void_p, count: int, dtype: DTypeLike = np.uintp) -> Array:
    return np.array(Region(address.value or 0, (count,), np.dtype(dtype)))


def _output_of(kernel: Kernel, slot: int) -> int:
    """Refuses what the library's array functions can't stand for."""
    if kernel.specs or kernel.load is not Entry:
        raise TypeError(f"a sparse derivative takes {kernel.title}() itself, not its grad or its vmap")
    output, *others = kernel.floating_outputs
    if others or output == slot:
        raise TypeError(f"a sparse derivative needs {kernel.title}() to have one floating-point output, not its input")
    for other, parameter in enumerate(kernel.parameters):
        if parameter.read and parameter.written and other not in (slot, output) and not parameter.check:
            raise TypeError(
                f"{kernel.label(other)} is both read and written, which a sparse derivative allows only the input "
                "and the output; let the function allocate its scratch memory"
            )
    return output


class _Problem:
    """One argument of a kernel and its output, as an array function, with the latest pattern's colouring."""

    def __init__(self, kernel: Kernel, slot: int, hessian: bool) -> None:
        self.kernel, self.input, self.output = kernel, slot, _output_of(kernel, slot)
        self.kind = "hessian" if hessian else "jacobian"
        self.function = _library.create(
            "array_function", "array_function_create", kernel.program.handle, kernel.name, slot, self.output, None
        )
        self.coloured: tuple[_Pattern, Handle] | None = None
        self.lock = threading.RLock()  # a colouring serves one call at a time

    def size(self, frame: Frame, slot: int) -> int:
        value = frame[slot]
        if slot != RESULT and (type(value) is not np.ndarray or value.dtype != FLOAT64):
            raise TypeError(f"{self.kernel.label(slot)} must be an array of float64 for a sparse derivative")
        return int(np.size(value))

    def shape(self, frame: Frame) -> tuple[int, int]:
        m, n = self.size(frame, self.output), self.size(frame, self.input)
        if self.kind == "hessian" and m != 1:
            raise TypeError(f"a Hessian needs a scalar output, but {self.kernel.title}() gives {m} values")
        return (n, n) if self.kind == "hessian" else (m, n)

    def sizes(self, shape: tuple[int, int]) -> tuple[int, ...]:
        return shape[:1] if self.kind == "hessian" else shape[::-1]

    def renumbered(self, matrix: Any, frame: Frame, for_library: bool = False) -> Any:
        """The library numbers elements as they lie in memory, and the caller flattens arrays in C's order."""
        if not self.needs_renumbering(frame):
            return matrix
        rows, columns = (
            _places(frame[self.input if self.kind == "hessian" else self.output]),
            _places(frame[self.input]),
        )
        if for_library:
            rows, columns = np.argsort(rows), np.argsort(columns)
        return matrix[rows][:, columns].sorted_indices()

    def needs_renumbering(self, frame: Frame) -> bool:
        return _is_by_columns(frame[self.input]) or _is_by_columns(frame[self.output])

    def call(self, name: str, handle: Handle, frame: Frame, *operands: object) -> None:
        frame = self.kernel.fresh(frame)
        with calling_back([]):
            _library.call(name, handle, self.kernel.addresses(frame), *operands)
        for slot, check in self.kernel.checks:
            check(frame[slot])

    def _fetch(self, what: str, frame: Frame, with_values: bool) -> tuple[_Pattern, Array]:
        shape, answers = self.shape(frame), [ctypes.c_void_p() for _ in range(2 + with_values)]
        try:
            self.call(f"{self.kind}_{what}", self.function, frame, *self.sizes(shape), *map(ctypes.byref, answers))
            starts = _copied(answers[0], shape[0] + 1)
            count = int(starts[-1])
            values = _copied(answers[2], count, FLOAT64) if with_values else np.empty(0)
            return _Pattern(shape, starts, _copied(answers[1], count)), values
        finally:
            for answer in answers:
                _library.invoke(None, "free", answer)

    def detect(self, frame: Frame) -> _Pattern:
        return self._fetch("pattern", frame, with_values=False)[0]

    def entries(self, frame: Frame) -> Any:
        """The matrix from one run of the function, where detecting a pattern and evaluating it would take two."""
        pattern, values = self._fetch("entries", frame, with_values=True)
        return self.renumbered(pattern.matrix(values), frame)

    def colouring(self, pattern: _Pattern) -> Handle:
        if not self.coloured or not self.coloured[0].equals(pattern):
            operands = *self.sizes(pattern.shape), pattern.starts.ctypes.data, pattern.columns.ctypes.data
            self.coloured = pattern, _library.create("sparse", f"sparse_{self.kind}_create", self.function, *operands)
        return self.coloured[1]

    def evaluate(self, frame: Frame, pattern: _Pattern) -> Any:
        values = np.empty(len(pattern.columns))
        with self.lock:
            self.call("sparse_evaluate", self.colouring(pattern), frame, values.ctypes.data)
        return self.renumbered(pattern.matrix(values), frame)


class SparseDerivative:
    """What `sparse_jacobian` and `sparse_hessian` give."""

    def __init__(self, function: Differentiable, argnums: int | str | None, pattern: Any, hessian: bool) -> None:
        self._primal, self._argnums, self._hessian = as_function(function), argnums, hessian
        self._selection = Selection(self._primal, argnums)
        if self._selection.several:
            raise TypeError("a sparse derivative is with respect to one argument, so argnums can't be a tuple")
        self._given = None if pattern is None else _pattern_of(pattern, hessian)
        self._problems: dict[tuple[Kernel, int], _Problem] = {}
        self.__signature__ = self._primal.__signature__

    def _resolve(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> tuple[_Problem, Frame]:
        bound = self._primal._bind(arguments, named)
        kernel, (slot,) = self._selection.resolve(bound)
        key = kernel, slot
        problem = self._problems.get(key) or self._problems.setdefault(key, _Problem(kernel, slot, self._hessian))
        return problem, kernel.frame(bound)

    def _pattern(self, problem: _Problem, frame: Frame) -> _Pattern:
        if self._given and self._given.shape != (shape := problem.shape(frame)):
            raise ValueError(f"the pattern has the shape {self._given.shape}, but {self!r} has {shape}")
        if self._given and problem.needs_renumbering(frame):
            return _pattern_of(problem.renumbered(self._given.marks(), frame, for_library=True), symmetric=False)
        return self._given or problem.detect(frame)

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        problem, frame = self._resolve(arguments, named)
        if not self._given and not problem.kernel.is_repeatable(frame):
            with contextlib.suppress(_library.NotDifferentiableError):  # a custom rule may not serve a recording
                return problem.entries(frame)
        return problem.evaluate(frame, self._pattern(problem, frame))

    def pattern(self, /, *arguments: Any, **named: Any) -> Any:
        """The pattern that is detected at these arguments, as a `csr_array` of booleans.

        It shows dependence, not which values are zero, and holds only for the branches taken and the indices used.
        """
        problem, frame = self._resolve(arguments, named)
        return problem.renumbered(problem.detect(frame).marks(), frame)

    def colours(self, /, *arguments: Any, **named: Any) -> int:
        """How many products with a vector a call with these arguments takes."""
        problem, frame = self._resolve(arguments, named)
        with problem.lock:
            colouring = problem.colouring(self._pattern(problem, frame))
        return int(_library.invoke(ctypes.c_size_t, "sparse_colours", colouring))

    def __reduce__(self) -> tuple[Any, ...]:
        pattern = self._given.marks() if self._given else None
        return reduced(SparseDerivative, self._primal, self._argnums, pattern, self._hessian)

    def __repr__(self) -> str:
        return f"sparse_{'hessian' if self._hessian else 'jacobian'}({self._primal.__name__})"


def sparse_jacobian(
    function: Differentiable, argnums: int | str | None = None, *, pattern: Any = None
) -> SparseDerivative:
    """The Jacobian of one float64 output with respect to one float64 array, both flattened, as a `csr_array`.

    `pattern` is a sparse or dense matrix with every entry that can be other than zero. Without it each call finds
    its own, which is always right but takes much longer than the values do.
    """
    return SparseDerivative(function, argnums, pattern, hessian=False)


def sparse_hessian(
    function: Differentiable, argnums: int | str | None = None, *, pattern: Any = None
) -> SparseDerivative:
    """As `sparse_jacobian`, for the Hessian of a scalar output. The answer is whole; `pattern` may be a triangle."""
    return SparseDerivative(function, argnums, pattern, hessian=True)
