"""A program as the library holds it. Kernels and rules need only this, and `Program` is the face that users see."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from adjit import _library
from adjit._library import Handle
from adjit._parameters import Array

Edit: TypeAlias = tuple[Callable[..., None], tuple[Any, ...]]  # a function of the linked program, and its operands


@dataclass(eq=False)
class LinkedProgram:
    handle: Handle
    edits: list[Edit] = field(default_factory=list)  # all that a pickle needs; they keep alive what the code points to
    callbacks: list[object] = field(default_factory=list)  # into Python
    views: dict[str, Array] = field(default_factory=dict)  # of the variables and bound arrays that Python can write
    last_pointed: str = ""  # the name of the function that was last added by its address
    _derivatives: dict[tuple[str, tuple[str, ...]], Handle] = field(default_factory=dict, init=False)

    def copy(self) -> "LinkedProgram":
        handle = _library.create("program", "program_copy", self.handle)
        return LinkedProgram(handle, [*self.edits], [*self.callbacks], {**self.views})

    def compiled(self, name: str, specs: tuple[str, ...]) -> Handle:
        """The derivative that these specs give, applied in turn."""
        if (name, specs) not in self._derivatives:
            *earlier, spec = specs
            way = ("differentiate", self.compiled(name, tuple(earlier))) if earlier else ("compile", self.handle, name)
            self._derivatives.setdefault((name, specs), _library.create("derivative", *way, spec, None))
        return self._derivatives[name, specs]
