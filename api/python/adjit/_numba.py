"""Numba's functions: which specialisation serves a call, and which argument is differentiated by default."""

import functools
import inspect
import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np
from numba.core import types
from numba.core.ccallback import CFunc
from numba.core.errors import NumbaError

from adjit import _numba_uses
from adjit._callable import Function
from adjit._defaults import default_inputs
from adjit._kernel import Kernel, Sizing
from adjit._numba_forms import Form, Group, Plain, caller_of, can_stack, conversions, form_of, is_number_list, kinds_in
from adjit._numba_kernel import Binding, Code, value_of
from adjit._numba_source import Source, overload_of, recompiled
from adjit._pickles import reduced


class _Specialisation(NamedTuple):
    forms: tuple[Form, ...]
    code: Code
    compiled: Any  # Numba's own record, unless the function has only one
    kernels: dict[Sizing, Kernel]


class _Generation:
    """All that was made of a function since Numba last compiled it anew."""

    def __init__(self, original: Any, labels: Sequence[str]) -> None:
        self.source = Source(original)
        values = map(value_of, self.source.only.signature.args if self.source.only else (), labels)
        self.declared: tuple[Form, ...] = tuple(Plain(value.dtype, value.ndim or 0) for value in values)
        self.specialisations: dict[tuple[Form, ...], _Specialisation] = {}
        self.defaults: dict[tuple[Form, ...], int | None] = {}


class NumbaFunction(Function):
    def __init__(self, function: Any, unpickle: Callable[[Any], Function]) -> None:
        """A pickle has `unpickle` make it again, which finds what its process has compiled already."""
        self._unpickle = unpickle
        python = function.__wrapped__
        super().__init__(python.__name__, inspect.signature(python))
        if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in self.__signature__.parameters.values()):
            raise TypeError(f"{self.__name__}() takes *args, but adjit needs a name for each argument")
        self._labels = [f"{self.__name__}(): argument '{name}'" for name in self._names]
        self._lock = threading.RLock()
        self._latest = _Generation(function, self._labels)

    def _generation(self) -> _Generation:
        if not self._latest.source.is_current():
            with self._lock:
                if not self._latest.source.is_current():
                    self._latest = _Generation(self._latest.source.original, self._labels)
        return self._latest

    def _forms(self, generation: _Generation, arguments: Sequence[Any], active: tuple[int, ...]) -> tuple[Form, ...]:
        if generation.source.only:
            return generation.declared
        return tuple([form_of(value, self._labels[p], p in active) for p, value in enumerate(arguments)])

    def _compile(self, generation: _Generation, forms: tuple[Form, ...], arguments: Sequence[Any]) -> _Specialisation:
        if generation.source.only:
            generation.source.check_copy()
            return _Specialisation(forms, generation.source.only, None, {})
        errors: list[Exception] = []
        for conversion in conversions(forms, arguments, self._labels):
            try:
                compiled = overload_of(*caller_of(generation.source.dispatcher, conversion))
            except (NumbaError, TypeError) as error:
                errors.append(error)
                continue
            generation.source.place_sentinel()
            generation.source.check_copy()
            if compiled.signature.return_type != types.none or not any(map(is_number_list, conversion)):
                return _Specialisation(conversion, generation.source.code_of(compiled, conversion), compiled, {})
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

    def _kernel(self, arguments: Sequence[Any], active: tuple[int, ...], sizing: Sizing = "measured") -> Kernel:
        with self._lock:
            forms, code, _, kernels = self._specialisation(arguments, active)
            if sizing not in kernels:
                binding = Binding(code, self.__name__, self._names, forms, sizing)
                kernel = replace(binding.kernel, watch=self._latest.source.watch)
                returns_arrays = any(value.ndim for value in binding.adapter.returned)
                kernels.update(dict.fromkeys([sizing] if returns_arrays else get_args(Sizing), kernel))
            return kernels[sizing]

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
        first = next(iter(self._first_inputs(arguments, floats)), None)
        whole = next((p for p in integers if (first is None or p < first) and may_be_real(p)), None)
        if first is None:
            return whole if whole is not None else next(iter(floats), None)
        if whole is not None:
            raise self._in_doubt(whole, "holds integers, which the function would take as floats too", first)
        # Only a compilation shows whether integers may be real, so that is asked only of those that raise a doubt.
        candidates = {*floats, *(position for position in integers if position > first)}
        while (found := self._first_inputs(arguments, candidates))[-1] in integers and not may_be_real(found[-1]):
            candidates.remove(found[-1])
        return self._sole(found)

    def _first_inputs(self, arguments: Sequence[Any], candidates: Collection[int]) -> list[int]:
        leading = sorted(candidates)[:1]
        may_be_written = leading and len(arguments) > 1 and not np.isscalar(arguments[leading[0]])
        if not may_be_written or not (kernel := self._unpromoted(arguments)):
            return leading
        floating = [position in candidates for position in range(len(arguments))]
        return default_inputs(kernel, floating, [kernel.parameters[slot].pointer for slot in kernel.inputs]).first

    def _unpromoted(self, arguments: Sequence[Any]) -> Kernel | None:
        """None if the function takes these arguments only once some of their integers are floats."""
        try:
            return self._kernel(arguments, ())
        except NumbaError:
            return None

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
        original = self._latest.source.original
        return reduced(self._unpickle, recompiled(original) if isinstance(original, CFunc) else original)
