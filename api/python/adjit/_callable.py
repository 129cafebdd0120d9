"""The base class of all that can be called and transformed: a program's functions, Numba's, gradients and maps."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from adjit._kernel import FastCall, Kernel, Sizing


class Function:
    """Compiled code that can be called, differentiated, mapped and pickled."""

    __name__: str
    __signature__: inspect.Signature

    def __init__(self, name: str, signature: inspect.Signature) -> None:
        self.__name__, self.__signature__ = name, signature
        self._names = list(signature.parameters)
        self._fast_call: FastCall | None = None

    def _kernel(self, arguments: Sequence[Any], active: tuple[int, ...], sizing: Sizing = "measured") -> Kernel:
        """The code for such arguments. Those at the positions `active` are going to be differentiated."""
        raise NotImplementedError

    def _floating(self, arguments: Sequence[Any]) -> list[int]:
        """The positions of the arguments that can have a derivative."""
        raise NotImplementedError

    def _first(self, arguments: Sequence[Any]) -> int | None:
        """The position that is differentiated unless `argnums` says otherwise. Raises if that is in doubt."""
        raise NotImplementedError

    def _in_doubt(self, one: int, why: str, other: int) -> TypeError:
        name, rival = self._names[one], self._names[other]
        return TypeError(
            f"{self.__name__}(): argument '{name}' {why}, so the derivative may be wanted with respect to it or to "
            f"'{rival}'; say which with argnums={one} or argnums={other}"
        )

    def _sole(self, first_inputs: Sequence[int]) -> int | None:
        if len(first_inputs) > 1:
            raise self._in_doubt(first_inputs[0], "is written as well as read", first_inputs[1])
        return first_inputs[0] if first_inputs else None

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        if self._fast_call and not named and (answer := self._fast_call(arguments)) is not NotImplemented:
            return answer
        return self._call(self._bind(arguments, named))

    def _call(self, arguments: Sequence[Any]) -> Any:
        return self._evaluate(arguments)

    def _evaluate(self, arguments: Sequence[Any]) -> Any:
        """The outputs, as the transformations see them. The arguments stay as they are."""
        kernel = self._kernel(arguments, (), "open")
        frame = kernel.frame(arguments)
        self._fast_call = kernel.fast_call
        kernel.run(frame)
        return kernel.answer(frame)

    def _bind(self, arguments: Sequence[Any], named: dict[str, Any] | None = None) -> Sequence[Any]:
        if not named and len(arguments) == len(self._names):
            return arguments
        try:
            bound = self.__signature__.bind(*arguments, **named or {})
        except TypeError as error:
            raise TypeError(f"{self.__name__}{self.__signature__}: {error}") from None
        bound.apply_defaults()
        return list(bound.arguments.values())

    def _position(self, argnum: int | str) -> int:
        if isinstance(argnum, str) and argnum in self._names:
            return self._names.index(argnum)
        if isinstance(argnum, int | np.integer) and -len(self._names) <= argnum < len(self._names):
            return int(argnum) % len(self._names)
        raise ValueError(f"{self.__name__}{self.__signature__} has no argument {argnum!r}")

    def __repr__(self) -> str:
        return f"<adjit.Function {self.__name__}{self.__signature__}>"
