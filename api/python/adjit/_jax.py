"""A residual of JAX's must be an array, so it is a ticket for a pullback that waits here.

Nothing says when a ticket is dropped, so only the latest pullbacks are kept, and an older one is recorded again. A
function that has effects mustn't run again, so many more of its pullbacks are kept, and one that has gone is an error.
"""

import functools
import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.custom_derivatives import SymbolicZero

from adjit._callable import Function
from adjit._kernel import leaves, nested
from adjit._parameters import nested_as, nesting_of
from adjit._transforms import Pullback, vjp

_MOST_WAITING = 32
_MOST_BYTES, _LEAST_BYTES = 2**30, 2**14  # of all the waiting pullbacks that have effects, and of each
_TICKET = jax.ShapeDtypeStruct((2,), np.uint32)  # 64 bits, whether or not JAX has them enabled


class _Traced(NamedTuple):
    nesting: Any  # of the tuples and lists that JAX gets as one array


def _weight(pullback: Pullback) -> int:
    return max(pullback._size(), _LEAST_BYTES)


class _Pullbacks:
    def __init__(self, name: str) -> None:
        self._name, self._numbers = name, itertools.count()
        self._waiting: dict[int, Pullback] = {}
        self._used: dict[int, Pullback] = {}  # jacrev comes back to the last for each row
        self._bytes = 0  # of those that wait
        self._has_effects = False
        self._lock = threading.Lock()

    def _take(self, number: int) -> Pullback | None:
        if pullback := self._waiting.pop(number, None):
            self._bytes -= _weight(pullback)
        return pullback

    def leave(self, pullback: Pullback) -> Any:
        with self._lock:
            number = next(self._numbers)
            self._waiting[number] = pullback
            self._bytes += _weight(pullback)
            self._has_effects |= pullback._derivative.primal.has_effects()
            while len(self._waiting) > _MOST_WAITING and (self._bytes > _MOST_BYTES or not self._has_effects):
                self._take(next(iter(self._waiting)))
        return np.array([number], np.uint64).view(np.uint32)

    def claim(self, ticket: Any, record: Callable[[], Pullback]) -> Pullback:
        number = int(np.array(ticket).view(np.uint64)[0])
        with self._lock:
            pullback = self._take(number) or self._used.pop(number, None)
        if not pullback and self._has_effects:
            raise RuntimeError(
                f"to_jax({self._name}) has dropped the recording that this backward pass needs, and can't run the "
                "function again, as it has effects such as output or random draws; take fewer steps, or use adjit.vjp"
            )
        pullback = pullback or record()
        with self._lock:
            self._used[number] = pullback
            while len(self._used) > (_MOST_WAITING if self._has_effects else 1):
                del self._used[next(iter(self._used))]
        return pullback


def _sample(value: Any) -> Any:
    """A value of the same shape and type, from which the shapes of the outputs can be had."""
    spread = np.random.default_rng(0).uniform(0.25, 0.75, value.shape)
    return np.asarray(spread).astype(value.dtype)


def _conformed(values: Any, types: Any) -> Any:
    return jax.tree.map(lambda value, type_: np.asarray(value, type_.dtype), values, types)


def _host(function: Callable[..., Any], types: Any, *operands: Any) -> Any:
    def run(*values: Any) -> Any:
        return _conformed(function(*jax.tree.map(np.asarray, values)), types)

    return jax.pure_callback(run, types, *operands, vmap_method="sequential")


def _custom(function: Function, pullbacks: _Pullbacks, statics: tuple[Any, ...]) -> Callable[..., Any]:
    """The function of those arguments that aren't static."""
    positions = [position for position, static in enumerate(statics) if isinstance(static, _Traced)]

    def joined(arrays: Sequence[Any]) -> list[Any]:
        given = {p: nested_as(statics[p].nesting, array) for p, array in zip(positions, arrays, strict=True)}
        return [given.get(position, static) for position, static in enumerate(statics)]

    def output_types(arrays: Sequence[Any]) -> Any:
        samples = joined([*map(_sample, arrays)])
        kernel = function._kernel(samples, ())
        for position, array in zip(positions, arrays, strict=True):
            kernel.require_order(kernel.inputs[position], array.shape, "JAX's")
        frame = kernel.frame(samples)
        dtypes = {slot: jax.dtypes.canonicalize_dtype(np.asarray(frame[slot]).dtype) for slot in leaves(kernel.outputs)}
        return nested(kernel.outputs, lambda s: jax.ShapeDtypeStruct(kernel.output_shape(s, frame[s]), dtypes[s]))

    def record(wanted: Sequence[int], arrays: Sequence[Any]) -> tuple[Any, Pullback]:
        return vjp(function, *joined(arrays), argnums=[positions[index] for index in wanted])

    @jax.custom_vjp
    def call(*arrays: Any) -> Any:
        return _host(lambda *values: function._evaluate(joined(values)), output_types(arrays), *arrays)

    def forward(*primals: Any) -> Any:
        arrays = [primal.value for primal in primals]
        # The keys of a dictionary are static, so this is how the backward pass learns which are wanted.
        wanted = {i: None for i, p in enumerate(primals) if p.perturbed and np.issubdtype(p.value.dtype, np.floating)}

        def run(*values: Any) -> Any:
            output, pullback = record([*wanted], values)
            return output, pullbacks.leave(pullback)

        output, ticket = _host(run, (output_types(arrays), _TICKET), *arrays)
        return output, (ticket, arrays, wanted)

    def backward(residuals: Any, cotangent: Any) -> Any:
        ticket, arrays, wanted = residuals

        def run(ticket: Any, values: Any, seed: Any) -> Any:
            return pullbacks.claim(ticket, lambda: record([*wanted], values)[1])(seed)

        seed = jax.tree.map(lambda part: None if isinstance(part, SymbolicZero) else part, cotangent)
        types = tuple(jax.ShapeDtypeStruct(arrays[index].shape, arrays[index].dtype) for index in wanted)
        found = dict(zip(wanted, _host(run, types, ticket, arrays, seed), strict=True))
        return tuple(map(found.get, range(len(arrays))))

    call.defvjp(forward, backward, symbolic_zeros=True)
    jitted: Callable[..., Any] = jax.jit(call)
    return jitted


def _is_static(value: Any) -> bool:
    """Integers may be sizes, which JAX must know when it traces."""
    if type(value) is tuple:
        return all(map(_is_static, value))
    return value is None or isinstance(value, int | np.integer | str | bytes)


def wrap(function: Function) -> Callable[..., Any]:
    specialised = functools.lru_cache(maxsize=64)(functools.partial(_custom, function, _Pullbacks(function.__name__)))

    def call(*arguments: Any, **named: Any) -> Any:
        bound = function._bind(arguments, named)
        statics = tuple(a if _is_static(a) else _Traced(nesting_of(a)) for a in bound)
        return specialised(statics)(
            *(jax.numpy.asarray(a) for a, s in zip(bound, statics, strict=True) if isinstance(s, _Traced))
        )

    call.__name__ = function.__name__
    return call
