"""Numba's functions: which specialisation serves a call, and which argument is differentiated by default."""

import functools
import inspect
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numba
import numpy as np
from numba.core import types
from numba.core.caching import NullCache
from numba.core.ccallback import CFunc
from numba.core.errors import NumbaError

from adjit import _numba_uses
from adjit._function import Function, as_function
from adjit._kernel import Kernel, Room
from adjit._numba_forms import Form, Group, Plain, caller_of, can_stack, form_of, is_number_list, kinds_in, readings
from adjit._numba_kernel import Binding, Code, value_of
from adjit._pickles import reduced


def _code_of(compiled: Any) -> Code:
    if compiled.objectmode:
        raise TypeError(f"{compiled.fndesc.qualname}() runs in object mode; compile it with numba.njit")
    return Code(
        compiled.fndesc.llvm_func_name,
        compiled.signature,
        compiled.library,
        compiled.entry_point,
        _numba_uses.changes_lists(compiled),
    )


def _recompiled(function: Any) -> Any:
    """A dispatcher for the same source, without threads and without a cache."""
    options = function._compiler.targetoptions | {
        "parallel": False,
        "nopython": True,
        "locals": function._compiler.locals,
    }
    if isinstance(function, CFunc):
        return numba.jit(function._sig, **options)(function.__wrapped__)
    return numba.jit(None if function._can_compile else function.nopython_signatures, **options)(function.__wrapped__)


def _source_of(function: Any) -> tuple[Any, Code | None]:
    """The dispatcher that has the function's IR, and its code if there can be only one, which takes no tuples.

    Numba keeps no IR for what it took from its cache, and that of a parallel function only hands work to threads.
    """
    is_cfunc = isinstance(function, CFunc)
    if function._compiler.targetoptions.get("parallel") or not isinstance(function._cache, NullCache):
        function = _recompiled(function)
    elif is_cfunc:
        return None, Code(function.native_name.removeprefix("cfunc."), function._sig, function._library, None)
    if function._can_compile or len(function.overloads) != 1:
        return function, None
    code = _code_of(*function.overloads.values())
    return function, None if any(isinstance(a, types.BaseTuple | types.List) for a in code.signature.args) else code


def _overload(dispatcher: Any, wanted: tuple[Any, ...]) -> Any:
    if dispatcher._can_compile:
        dispatcher.compile(wanted)
        return dispatcher.overloads[wanted]
    found = dispatcher.typingctx.resolve_overload(dispatcher.__name__, dispatcher.nopython_signatures, wanted, {})
    if found is None:
        raise TypeError(f"{dispatcher.__name__}() has no signature for {wanted}, only {dispatcher.signatures}")
    return dispatcher.overloads[found.args]


def _is_equal(one: Any, other: Any) -> bool:
    """For constants. Numba puts functions of its own in the place of others, so those count as equal."""
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(_is_equal, one, other))
    return not isinstance(one, int | float | np.generic | np.ndarray) or np.array_equal(one, other, equal_nan=True)


class _Specialisation(NamedTuple):
    forms: tuple[Form, ...]
    code: Code
    compiled: Any  # Numba's own record, unless the function has only one
    kernels: dict[Room, Kernel]


class _Generation:
    """All that was made of a function since Numba last compiled it anew, which replaces each of its overloads."""

    def __init__(self, original: Any, labels: Sequence[str]) -> None:
        self.original, self._overloads = original, getattr(original, "overloads", {})
        self.dispatcher, self.only = _source_of(original)
        values = map(value_of, self.only.signature.args if self.only else (), labels)
        self.declared: tuple[Form, ...] = tuple(Plain(value.dtype, value.ndim or 0) for value in values)
        self.specialisations: dict[tuple[Form, ...], _Specialisation] = {}
        self.defaults: dict[tuple[Form, ...], int | None] = {}
        self._witness = next(iter(self._overloads.values()), None)

    @property
    def watch(self) -> tuple[dict[Any, Any], object]:
        return self._overloads, self._witness

    def is_current(self) -> bool:
        return next(iter(self._overloads.values()), None) is self._witness

    def check_copy(self) -> None:
        """A copy that adjit compiles sees the variables as they are now, and must still be the same function."""
        is_copy = self.dispatcher not in (None, self.original)
        for signature in self._overloads.keys() & self.dispatcher.overloads.keys() if is_copy else ():
            then = _numba_uses.frozen_values(self._overloads[signature])
            for name, now in _numba_uses.frozen_values(self.dispatcher.overloads[signature]).items():
                if name in then and then[name] is not now and not _is_equal(then[name], now):
                    raise ValueError(
                        f"{self.original.__name__}() was compiled with another value of '{name}', and adjit must "
                        "compile a parallel or cached function again; call its recompile() first"
                    )

    def find_witness(self) -> None:
        """Where adjit compiles a copy, the original too needs an overload, or `recompile` would leave no trace."""
        if self._witness is None and not isinstance(self.original, CFunc):
            if not self._overloads:
                self.original.compile(self.dispatcher.signatures[0])
            self._witness = next(iter(self._overloads.values()))


class NumbaFunction(Function):
    def __init__(self, function: Any) -> None:
        python = function.__wrapped__
        super().__init__(python.__name__, inspect.signature(python))
        if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in self.__signature__.parameters.values()):
            raise TypeError(f"{self.__name__}() takes *args, but adjit needs a name for each argument")
        self._labels = [f"{self.__name__}(): argument '{name}'" for name in self._names]
        self._lock = threading.RLock()
        self._latest = _Generation(function, self._labels)

    def _generation(self) -> _Generation:
        if not self._latest.is_current():
            with self._lock:
                if not self._latest.is_current():
                    self._latest = _Generation(self._latest.original, self._labels)
        return self._latest

    def _forms(self, generation: _Generation, arguments: Sequence[Any], active: tuple[int, ...]) -> tuple[Form, ...]:
        if generation.only:
            return generation.declared
        return tuple([form_of(value, self._labels[p], p in active) for p, value in enumerate(arguments)])

    def _compile(self, generation: _Generation, forms: tuple[Form, ...], arguments: Sequence[Any]) -> _Specialisation:
        if generation.only:
            generation.check_copy()
            return _Specialisation(forms, generation.only, None, {})
        errors: list[Exception] = []
        for reading in readings(forms, arguments, self._labels):
            try:
                compiled = _overload(*caller_of(generation.dispatcher, reading))
            except (NumbaError, TypeError) as error:
                errors.append(error)
                continue
            generation.find_witness()
            generation.check_copy()
            if compiled.signature.return_type != types.none or not any(map(is_number_list, reading)):
                return _Specialisation(reading, _code_of(compiled), compiled, {})
            # Its outputs are what it writes into its arguments, which only an array would show.
            if _numba_uses.derives_lists(compiled):
                raise TypeError(f"{self.__name__}() returns nothing, and joins, repeats or slices lists; pass arrays")
        raise errors[0]

    def _specialisation(self, arguments: Sequence[Any], active: tuple[int, ...]) -> _Specialisation:
        generation = self._generation()
        forms = self._forms(generation, arguments, active)
        if (found := generation.specialisations.get(forms)) is None:
            found = generation.specialisations[forms] = self._compile(generation, forms, arguments)
        return found

    def _kernel(self, arguments: Sequence[Any], active: tuple[int, ...], room: Room = "measured") -> Kernel:
        with self._lock:
            forms, code, _, kernels = self._specialisation(arguments, active)
            if room not in kernels:
                binding = Binding(code, self.__name__, self._names, forms, room)
                kernel = replace(binding.kernel, watch=self._latest.watch)
                returns_arrays = any(value.ndim for value in binding.adapter.returned)
                kernels.update(dict.fromkeys([room] if returns_arrays else get_args(Room), kernel))
            return kernels[room]

    def _floating(self, arguments: Sequence[Any]) -> list[int]:
        forms = enumerate(self._forms(self._generation(), arguments, ()))
        return [p for p, f in forms if "f" in kinds_in(f) and (not isinstance(f, Group) or can_stack(arguments[p]))]

    def _first(self, arguments: Sequence[Any]) -> int | None:
        generation = self._generation()
        forms = self._forms(generation, arguments, ())
        if forms not in generation.defaults:
            with self._lock:
                generation.defaults[forms] = self._choose(arguments, [kinds_in(form) for form in forms])
        return generation.defaults[forms]

    def _choose(self, arguments: Sequence[Any], kinds: Sequence[set[str]]) -> int | None:
        """The first argument whose floats the function reads. An integer before it may be a number that is whole."""
        may_be_real = functools.cache(lambda position: self._may_be_real(arguments, position, kinds[position]))
        floats = [position for position, held in enumerate(kinds) if held - {*"biu"}]
        integers = [position for position, held in enumerate(kinds) if held and position not in floats]
        first = next((position for position in floats if not self._is_only_written(arguments, position)), None)
        whole = next((p for p in integers if (first is None or p < first) and may_be_real(p)), None)
        if first is None:
            return whole if whole is not None else next(iter(floats), None)
        if whole is not None:
            raise self._in_doubt(whole, "holds integers, which the function would take as floats too", first)
        if not np.isscalar(arguments[first]) and (kernel := self._unpromoted(arguments)):
            later = (p for p in sorted(floats + integers) if p > first and (p in floats or may_be_real(p)))
            self._refuse_buffer(kernel, first, later)
        return first

    def _unpromoted(self, arguments: Sequence[Any]) -> Kernel | None:
        """None if the function takes these arguments only once some of their integers are floats."""
        try:
            return self._kernel(arguments, ())
        except NumbaError:
            return None

    def _is_only_written(self, arguments: Sequence[Any], position: int) -> bool:
        if len(arguments) == 1 or np.isscalar(arguments[position]) or not (kernel := self._unpromoted(arguments)):
            return False
        parameter = kernel.parameters[kernel.inputs[position]]
        return parameter.written and not parameter.read

    def _may_be_real(self, arguments: Sequence[Any], position: int, kinds: set[str]) -> bool:
        """False if the function uses these integers to count or to index, or these booleans only to choose."""
        try:
            real = self._specialisation(arguments, (position,)).compiled
        except (NumbaError, TypeError):
            return False
        try:
            given = self._specialisation(arguments, ()).compiled
        except (NumbaError, TypeError):
            return True
        if real is given or _numba_uses.truncations(real) > _numba_uses.truncations(given):
            return False
        return kinds != {"b"} or _numba_uses.real_operands(real) > _numba_uses.real_operands(given)

    def __reduce__(self) -> tuple[Any, ...]:
        # A cfunc has no pickle of its own.
        original = self._latest.original
        return reduced(as_function, _recompiled(original) if isinstance(original, CFunc) else original)
