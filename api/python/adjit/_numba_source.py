"""Where a Numba function's code comes from, and whether it is still the code that a plain call runs."""

import re
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.core.caching import NullCache
from numba.core.ccallback import CFunc

from adjit import _numba_uses
from adjit._numba_forms import Form, caller_of
from adjit._numba_kernel import Code, ir_of

# Floats, constant arrays, the integers of arithmetic, and the operations that a constant such as 2 may have become.
_CONSTANT = re.compile(
    r"(?<=[ (])(?:0x[0-9A-F]{16}|-?\d\.\d+e[+-]\d+)\b|(?<=^@\.const\.array\.data)[.\d]* = .*"
    r"|= (?:add|sub|mul|[su]div|[su]rem|shl|and|icmp) .*, -?\d{1,9}$|= f(?:add|sub|mul|div|neg)\b",
    re.MULTILINE,
)
_NAME = re.compile(r'%"[^"]*"|%[\w.$-]+|^[.\d]+(?= =)')


def _constants_of(compiled: Any) -> set[str]:
    """What two compilations of one source differ in, if its variables or its callees have changed in between."""
    return {_NAME.sub("", found) for found in _CONSTANT.findall(ir_of(compiled.library))}


def _code_of(compiled: Any, annotated: Any) -> Code:
    if compiled.objectmode:
        raise TypeError(f"{compiled.fndesc.qualname}() runs in object mode; compile it with numba.njit")
    return Code(
        compiled.fndesc.llvm_func_name,
        compiled.signature,
        compiled.library,
        compiled.entry_point,
        _numba_uses.changes_lists(annotated),
    )


def _options_of(function: Any) -> dict[str, Any]:
    return {**function._compiler.targetoptions, "nopython": True, "locals": function._compiler.locals}


def recompiled(function: Any) -> Any:
    """A dispatcher for the same source, without threads and without a cache."""
    options = _options_of(function) | {"parallel": False}
    if isinstance(function, CFunc):
        return numba.jit(function._sig, **options)(function.__wrapped__)
    return numba.jit(None if function._can_compile else function.nopython_signatures, **options)(function.__wrapped__)


def overload_of(dispatcher: Any, wanted: tuple[Any, ...]) -> Any:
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


class Source:
    """A function, from when Numba last compiled it anew, which replaces each of its overloads.

    The IR of a parallel function only hands work to threads, so its code is that of a serial copy. What Numba took from
    its cache lacks the types of its operations, so a copy shows those, while the code stays the original's.
    """

    def __init__(self, original: Any) -> None:
        self.original, self._overloads = original, getattr(original, "overloads", {})
        self._is_parallel = bool(original._compiler.targetoptions.get("parallel"))
        self._is_cached = not (
            self._is_parallel or isinstance(original, CFunc) or isinstance(original._cache, NullCache)
        )
        self.dispatcher = recompiled(original) if self._is_parallel or self._is_cached else original
        self._sentinel = next(iter(self._overloads.values()), None)
        self._checked: set[Any] = set()  # signatures
        self.only = self._only_code()

    def _only_code(self) -> Code | None:
        """The function's code if there can be only one, which takes no tuples."""
        original, dispatcher = self.original, self.dispatcher
        if isinstance(original, CFunc) and not self._is_parallel:
            return Code(original.native_name.removeprefix("cfunc."), original._sig, original._library, None)
        if dispatcher._can_compile or len(dispatcher.overloads) != 1:
            return None
        ((signature, compiled),) = dispatcher.overloads.items()
        if any(isinstance(argument, types.BaseTuple | types.List) for argument in signature):
            return None
        return _code_of(compiled if self._is_parallel else self._overloads[signature], compiled)

    @property
    def watch(self) -> tuple[dict[Any, Any], object]:
        return self._overloads, self._sentinel

    def is_current(self) -> bool:
        return next(iter(self._overloads.values()), None) is self._sentinel

    def code_of(self, compiled: Any, forms: Sequence[Form]) -> Code:
        """For what `dispatcher` has compiled for these forms."""
        own = overload_of(*caller_of(self.original, forms)) if self._is_cached else compiled
        return _code_of(own, compiled)

    def place_sentinel(self) -> None:
        """Even where the code is a copy's the original needs an overload, or `recompile` would leave no trace."""
        if self._sentinel is None and not isinstance(self.original, CFunc):
            if not self._overloads:
                self.original.compile(self.dispatcher.signatures[0])
                self._checked.update(self._overloads)
            self._sentinel = next(iter(self._overloads.values()))

    def check_copy(self) -> None:
        """A parallel function's copy sees variables and callees as they are now, and must be the same function."""
        if not self._is_parallel:
            return
        for signature in self._overloads.keys() & self.dispatcher.overloads.keys() - self._checked:
            if changed := self._change_in(signature):
                raise ValueError(
                    f"{self.original.__name__}() was compiled with {changed}, and adjit must compile a parallel "
                    "function again; call its recompile() first"
                )
            self._checked.add(signature)

    def _change_in(self, signature: Any) -> str | None:
        own = self._overloads[signature]
        then = _numba_uses.frozen_values(own)
        for name, now in _numba_uses.frozen_values(self.dispatcher.overloads[signature]).items():
            if name in then and then[name] is not now and not _is_equal(then[name], now):
                return f"another value of '{name}'"
        # Only the code shows the constants of callees, of modules and of what came from the cache.
        twin = overload_of(numba.jit(**_options_of(self.original))(self.original.__wrapped__), signature)
        return None if _constants_of(own) == _constants_of(twin) else "other constants or callees than it has now"
