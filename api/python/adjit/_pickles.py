"""Every pickle starts with its format's number, which is checked before anything else of it is loaded.

A pickle names the package's private classes and functions, so each must stay within reach of that name and take the
same operands, or FORMAT must rise. This module's own two functions must stay as they are.
"""

import pickle
from collections.abc import Callable
from typing import Any

FORMAT = 1


def _check(found: int) -> None:
    if found != FORMAT:
        raise pickle.UnpicklingError(
            f"this pickle is in adjit's format {found}, but the adjit here reads format {FORMAT}; "
            "install the same version on both sides"
        )


def _rebuilt(checked: None, make: Callable[..., Any], *operands: Any) -> Any:
    return make(*operands)


class _Stamp:
    def __reduce__(self) -> tuple[Any, ...]:
        return _check, (FORMAT,)


def reduced(make: Callable[..., Any], *operands: Any) -> tuple[Any, ...]:
    """What `__reduce__` returns for an object that `make(*operands)` rebuilds."""
    return _rebuilt, (_Stamp(), make, *operands)
