"""Arrays that a function allocates and leaves to its caller, whose shapes only the run shows."""

import ctypes
import math
from typing import Any, Self

import numpy as np

from adjit._memory import Region
from adjit._parameters import Array, DType


class _Block(Region):
    _free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("free", ctypes.CDLL(None)))

    def __del__(self) -> None:
        self._free(self.address)


class Returned(np.ndarray[Any, np.dtype[np.int64]]):
    """The words in which a function leaves an address from malloc, and then the extents.

    An entry leaves the address of the shadow, which is from malloc too, in the first word of the companion.
    """

    element: DType
    primal: "Returned | None"
    lanes: tuple[int, ...]
    array: Array  # once the entry has run

    @classmethod
    def blank(cls, element: DType, words: int, primal: "Returned | None" = None, lanes: tuple[int, ...] = ()) -> Self:
        made = np.zeros(words, np.int64).view(cls)
        made.element, made.primal, made.lanes = element, primal, lanes
        return made

    def companion(self, lanes: tuple[int, ...]) -> "Returned":
        return Returned.blank(self.element, self.size * math.prod(lanes), self, lanes)

    def adopt(self) -> None:
        """Takes over what the entry left here. A primal must be adopted before its companion."""
        address, *extents = self.tolist()
        shape = tuple(extents) if self.primal is None else self.primal.array.shape + self.lanes
        # These are the two marks of an array that is constant.
        if not address or (self.primal is not None and address == self.primal[0]):
            self.array = np.zeros(shape, self.element)
        else:
            self.array = np.asarray(_Block(address, shape, self.element))


def contents(value: Any) -> Any:
    """What a frame's slot stands for."""
    return value.array if type(value) is Returned else value
