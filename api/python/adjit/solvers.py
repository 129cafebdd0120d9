"""Implicit functions for Numba: a solution gets its derivative from its equation, and not from the solver's steps.

Call these within a function under `numba.njit`. The functions that they take must be under it too, and each gets the
unknowns and then the members of the tuple `args`. `tolerance` is how far `x` may be from the solution, or 0 for a
default. In plain Python they only run the solver.
"""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.errors import TypingError
from numba.extending import intrinsic, overload

from adjit import _native

__all__ = ["extremum", "fixed_point", "root", "solve", "solve_with"]

_Function = Callable[..., Any]
_Arguments = tuple[Any, ...]
_ARRAY, _REAL, _SIZE = types.CPointer(types.float64), types.float64, types.intp
_POINTER = ir.IntType(8).as_pointer()
_STATUS = ir.LiteralStructType([ir.IntType(32), _POINTER])  # Numba's code for an exception, and its description

# Code from Numba's cache needs these too, though nothing here runs for it.
for _name in __all__:
    _marker = getattr(ctypes.CDLL(_native.__file__), f"adjit_{_name}")
    llvmlite.binding.add_symbol(f"adjit_{_name}", ctypes.cast(_marker, ctypes.c_void_p).value)


def root(x: float, residual: _Function, args: _Arguments = (), tolerance: float = 0.0) -> float:
    """Returns `x`, at which `residual(x, *args)` is zero."""
    return x


def extremum(x: float, objective: _Function, args: _Arguments = (), tolerance: float = 0.0) -> float:
    """Returns `x`, at which `objective(x, *args)` has the slope zero."""
    return x


def solve(x: Any, solver: _Function | None, residual: _Function, args: _Arguments = (), tolerance: float = 0.0) -> Any:
    """Returns `solver(x, *args)`, or a copy of `x` without a solver. There `residual` returns an array of zeros."""
    return np.array(solver(np.array(x, float), *args) if solver else x, float)


def fixed_point(
    x: Any, solver: _Function | None, step: _Function, args: _Arguments = (), tolerance: float = 0.0
) -> Any:
    """The same, for a solution that `step` returns unchanged. Its derivative iterates, and needs no matrix."""
    return solve(x, solver, step, args, tolerance)


def solve_with(
    x: Any,
    solver: _Function | None,
    residual: _Function,
    size: int,
    factor: _Function,
    substitute: _Function,
    args: _Arguments = (),
    tolerance: float = 0.0,
) -> Any:
    """`solve` with your own linear solver.

    `factor(x, factors, *args)` fills an array of `size` numbers, from which `substitute(factors, b, transposed)`
    returns the solution of the Jacobian's system, or of its transpose.
    """
    return solve(x, solver, residual, args, tolerance)


@numba.njit  # type: ignore[untyped-decorator]
def _copy_into(address: Any, count: int, values: Any) -> None:
    if len(values) != count:
        raise ValueError("the function must return one number for each unknown")
    for i in range(count):
        address[i] = values[i]


class _Site:
    """Builds a call of one of adjit.h's markers. Its `data` holds `args` and the solver's exception."""

    def __init__(self, context: Any, builder: Any, args_type: Any, args: Any) -> None:
        self._context, self._builder, self._args_type = context, builder, args_type
        layout = ir.LiteralStructType([args.type, _STATUS])
        self._data = cgutils.alloca_once(builder, layout, zfill=True)
        builder.store(args, cgutils.gep_inbounds(builder, self._data, 0, 0))
        builder.store(_STATUS(None), cgutils.gep_inbounds(builder, self._data, 0, 1))
        self.data = builder.bitcast(self._data, _POINTER)

    def callback(self, body: _Function, parameters: Sequence[Any], kind: str) -> Any:
        """A C function around `body`. All but a `substitution` take `data` last, for which `body` gets `args`."""
        context, module = self._context, self._builder.module
        has_data, result = kind != "substitution", _REAL if kind == "scalar" else types.none
        lowered = [context.get_value_type(parameter) for parameter in parameters] + [_POINTER] * has_data
        function_type = ir.FunctionType(ir.DoubleType() if kind == "scalar" else ir.VoidType(), lowered)
        function = ir.Function(module, function_type, module.get_unique_name(f"adjit.{kind}"))
        function.linkage = "internal"
        builder = ir.IRBuilder(function.append_basic_block())
        values = list(function.args)
        if has_data:
            data = builder.bitcast(values[-1], self._data.type)
            values[-1] = builder.load(cgutils.gep_inbounds(builder, data, 0, 0))
        signature = result(*parameters, *[self._args_type] * has_data)
        compiled = context.compile_subroutine(self._builder, body, signature, caching=False)
        status, value = context.call_internal_no_propagate(builder, compiled.fndesc, signature, values)
        with builder.if_then(status.is_error, likely=False):
            if kind == "solver":
                builder.store(status.code, cgutils.gep_inbounds(builder, data, 0, 1, 0))
                builder.store(
                    builder.bitcast(status.excinfoptr, _POINTER), cgutils.gep_inbounds(builder, data, 0, 1, 1)
                )
            elif kind != "scalar":  # only a derivative calls these, and it fails on a NaN
                builder.store(ir.DoubleType()(np.nan), function.args[2])
        if kind == "scalar":
            builder.ret(builder.select(status.is_error, ir.DoubleType()(np.nan), value))
        else:
            builder.ret_void()
        return function.bitcast(_POINTER)

    def call(self, marker: str, result: Any, operands: Sequence[Any]) -> Any:
        function_type = ir.FunctionType(result, [operand.type for operand in operands])
        return self._builder.call(cgutils.get_or_insert_function(self._builder.module, function_type, marker), operands)

    def raise_what_the_solver_did(self) -> None:
        builder, convention = self._builder, self._context.call_conv
        code, description = (builder.load(cgutils.gep_inbounds(builder, self._data, 0, 1, i)) for i in range(2))
        with builder.if_then(cgutils.is_not_null(builder, code), likely=False):
            place = convention._get_excinfo_argument(builder.function)
            builder.store(builder.bitcast(description, place.type.pointee), place)
            builder.ret(code)


def _dispatcher(given: Any) -> Any:
    if not isinstance(given, types.Dispatcher):
        raise TypingError(f"adjit.solvers needs a function under numba.njit, and not {given}")
    return given.dispatcher


def _scalar_marker(marker: str, given: Any) -> Any:
    function = _dispatcher(given)

    @intrinsic  # type: ignore[untyped-decorator]
    def mark(_: Any, x: Any, args: Any, tolerance: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Sequence[Any]) -> Any:
            site = _Site(context, builder, args, values[1])
            callback = site.callback(lambda x, args: float(function(x, *args)), [_REAL], "scalar")
            return site.call(marker, ir.DoubleType(), [values[0], callback, site.data, values[2]])

        return _REAL(_REAL, args, _REAL), generate

    return mark


def _vector_callback(site: _Site, given: Any, kind: str) -> Any:
    """The site's `args` are the size of any factors, and then the user's tuple."""
    if kind == "solver" and given == types.none:
        return _POINTER(None)
    function = _dispatcher(given)

    def run_solver(n: int, x: Any, args: _Arguments) -> None:
        _copy_into(x, n, function(numba.carray(x, n).copy(), *args[1]))

    def evaluate(n: int, x: Any, y: Any, args: _Arguments) -> None:
        _copy_into(y, n, function(numba.carray(x, n), *args[1]))

    if kind == "solver":
        return site.callback(run_solver, [_SIZE, _ARRAY], kind)
    return site.callback(evaluate, [_SIZE, _ARRAY, _ARRAY], kind)


def _linear_callbacks(site: _Site, factor_type: Any, substitute_type: Any) -> list[Any]:
    """The size is kept before the factors, as a substitution gets no `data`."""
    factor, substitute = _dispatcher(factor_type), _dispatcher(substitute_type)

    def fill(n: int, x: Any, factors: Any, args: _Arguments) -> None:
        factors[0] = args[0]
        factor(numba.carray(x, n), numba.carray(factors, args[0] + 1)[1:], *args[1])

    def apply(n: int, factors: Any, b: Any, transposed: int) -> None:
        own = numba.carray(factors, int(factors[0]) + 1)[1:]
        _copy_into(b, n, substitute(own, numba.carray(b, n).copy(), transposed != 0))

    return [
        site.callback(fill, [_SIZE, _ARRAY, _ARRAY], "factorisation"),
        site.callback(apply, [_SIZE, _ARRAY, _ARRAY, types.int32], "substitution"),
    ]


def _vector_marker(marker: str, solver: Any, function: Any, *linear: Any) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def mark(_: Any, x: Any, args: Any, tolerance: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Sequence[Any]) -> Any:
            site, array = _Site(context, builder, args, values[1]), context.make_array(x)(context, builder, values[0])
            callbacks = [_vector_callback(site, solver, "solver"), _vector_callback(site, function, "residual")]
            operands = [array.nitems, array.data, *callbacks, site.data, values[2]]
            if linear:
                size = builder.extract_value(values[1], 0)
                operands += [builder.add(size, size.type(1)), *_linear_callbacks(site, *linear)]
            site.call(marker, ir.VoidType(), operands)
            site.raise_what_the_solver_did()
            return context.get_dummy_value()

        return types.none(x, args, _REAL), generate

    return mark


@numba.njit  # type: ignore[untyped-decorator]
def _unknowns(x: Any) -> Any:
    copy = np.empty(len(x))
    for i in range(len(x)):
        copy[i] = x[i]
    return copy


@overload(root)
def _root(x, residual, args=(), tolerance=0.0):  # type: ignore[no-untyped-def]
    mark = _scalar_marker("adjit_root", residual)
    return lambda x, residual, args=(), tolerance=0.0: mark(x, args, tolerance)


@overload(extremum)
def _extremum(x, objective, args=(), tolerance=0.0):  # type: ignore[no-untyped-def]
    mark = _scalar_marker("adjit_extremum", objective)
    return lambda x, objective, args=(), tolerance=0.0: mark(x, args, tolerance)


def _solver_of(marker: str, solver: Any, function: Any, *linear: Any) -> Any:
    """A function of the guess, `(size, args)` and the tolerance."""
    mark = _vector_marker(marker, solver, function, *linear)

    def run(x: Any, args: _Arguments, tolerance: float) -> Any:
        solution = _unknowns(x)
        mark(solution, args, tolerance)
        return solution

    return numba.njit(run)


@overload(solve)
def _solve(x, solver, residual, args=(), tolerance=0.0):  # type: ignore[no-untyped-def]
    run = _solver_of("adjit_solve", solver, residual)
    return lambda x, solver, residual, args=(), tolerance=0.0: run(x, (0, args), tolerance)


@overload(fixed_point)
def _fixed_point(x, solver, step, args=(), tolerance=0.0):  # type: ignore[no-untyped-def]
    run = _solver_of("adjit_fixed_point", solver, step)
    return lambda x, solver, step, args=(), tolerance=0.0: run(x, (0, args), tolerance)


@overload(solve_with)
def _solve_with(x, solver, residual, size, factor, substitute, args=(), tolerance=0.0):  # type: ignore[no-untyped-def]
    run = _solver_of("adjit_solve_with", solver, residual, factor, substitute)
    return lambda x, solver, residual, size, factor, substitute, args=(), tolerance=0.0: run(
        x, (np.intp(size), args), tolerance
    )
