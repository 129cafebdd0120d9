"""Declarations such as "a[m, n], x[n] -> y[m]", which give a C function a signature of Python's kind."""

import ast
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from types import CodeType
from typing import Any

import numpy as np

from adjit import _fortran
from adjit._defaults import default_outputs
from adjit._kernel import RESULT, Frame, Slots, leaves
from adjit._memory import refuse_overlap
from adjit._parameters import FLOAT64, Array, DType, Order, Parameter, to_argument

_ITEM = re.compile(r"\s*(\w+)\s*(?::\s*(\w+)\s*)?(?:\[([^\]]*)\]\s*)?(?:,|$)")
_ARITHMETIC = ast.Expression, ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Name, ast.Load, ast.Constant


@dataclass(frozen=True)
class _Item:
    name: str
    dtype: DType | None
    extents: tuple[str, ...] | None


def _items(text: str) -> Iterator[_Item]:
    while text.strip():
        if not (match := _ITEM.match(text)):
            raise ValueError(f"expected NAME, NAME[EXTENTS] or NAME: TYPE[EXTENTS] at '{text.strip()}'")
        name, type_, extents = match.groups()
        if type_ and not re.fullmatch(r"float(32|64)|u?int(8|16|32|64)|longdouble|bool", type_):
            raise ValueError(f"the type of '{name}' must be such as float64, float32 or int32, not {type_}")
        split = None if extents is None else tuple(e.strip() for e in extents.split(",") if e.strip())
        yield _Item(name, np.dtype(type_) if type_ else None, split)
        text = text[match.end() :]


@functools.cache
def _formula(extent: str) -> CodeType:
    try:
        nodes = list(ast.walk(ast.parse(extent, mode="eval")))
    except SyntaxError:
        nodes = [ast.Pass()]
    if not all(isinstance(node, _ARITHMETIC) and type(getattr(node, "value", 0)) is int for node in nodes):
        raise ValueError(f"an extent is made of names, integers, +, -, * and //, but '{extent}' isn't")
    return compile(extent, "<extent>", "eval")


def blank(result: Parameter | None) -> Any:
    """What a frame holds for a result that is yet to come."""
    return None if result is None else 0.0 if result.code == "d" else np.zeros(result.shape, result.dtype)


@dataclass(frozen=True)
class Layout:
    """Where each parameter of a function gets its value, and which are its outputs."""

    title: str
    parameters: tuple[Parameter, ...]
    result: Parameter | None
    inputs: tuple[int, ...]
    outputs: Slots
    extents: dict[int, tuple[str, ...]]
    allocated: tuple[int, ...] = ()  # outputs and scratch; any other parameter that is no input is a size
    order: Order | None = "C"  # of matrices; None for Fortran's functions, where the arguments show it
    is_declared: bool = False
    has_effects: bool = True  # on anything but its arguments
    variables: dict[str, Array] = field(default_factory=dict)  # the program's that Python has views of

    @functools.cached_property
    def labels(self) -> list[str]:
        return [f"{self.title}(): argument '{parameter.name}'" for parameter in self.parameters]

    @functools.cached_property
    def sizes(self) -> list[int]:
        return [slot for slot in range(len(self.parameters)) if slot not in self.inputs + self.allocated]

    def shape(self, slot: int, known: dict[str, int]) -> tuple[int, ...]:
        return tuple([known[e] if e in known else eval(_formula(e), {}, known) for e in self.extents[slot]])

    def _measure(self, frame: Frame) -> dict[str, int]:
        """The value of each name that an extent may use, once the arguments' shapes are seen to agree."""
        known = {self.parameters[slot].name: int(frame[slot]) for slot in self.integers}
        declared = [slot for slot in self.inputs if slot in self.extents]
        for slot in declared:
            if type(frame[slot]) is not np.ndarray:
                raise TypeError(f"{self.labels[slot]} must be an array")
            if frame[slot].ndim != len(self.extents[slot]):
                wanted = ", ".join(self.extents[slot])
                raise ValueError(f"{self.labels[slot]} must have the shape [{wanted}], not {frame[slot].shape}")
            for extent, length in zip(self.extents[slot], frame[slot].shape, strict=True):
                if extent.isidentifier():
                    known.setdefault(extent, length)
        for slot in declared:
            if frame[slot].shape != (wanted_shape := self.shape(slot, known)):
                wanted = f"[{', '.join(self.extents[slot])}] = {wanted_shape}"
                raise ValueError(f"{self.labels[slot]} must have the shape {wanted}, not {frame[slot].shape}")
        return known

    @functools.cached_property
    def used_names(self) -> set[str]:
        return {name for extents in self.extents.values() for extent in extents for name in _formula(extent).co_names}

    @functools.cached_property
    def integers(self) -> list[int]:
        """The arguments that extents use."""
        return [slot for slot in self.inputs if self.parameters[slot].name in self.used_names]

    @functools.cached_property
    def _may_overlap(self) -> bool:
        """A declared function takes values, so it makes no difference to it where they lie."""
        return not self.is_declared and any(parameter.written for parameter in self.parameters)

    def frame(self, arguments: Sequence[Any], convert: Callable[..., Any] = to_argument) -> Frame:
        labels = self.labels
        matrices = {} if self.order else _fortran.matrices_among(arguments, [labels[slot] for slot in self.inputs])
        order = self.order or _fortran.order_of(matrices)
        frame = [None] * len(self.parameters) + [blank(self.result)]
        for slot, argument in zip(self.inputs, arguments, strict=True):
            frame[slot] = convert(self.parameters[slot], argument, labels[slot], order)
        if self._may_overlap:
            self._refuse_overlap(arguments, frame, in_place=convert is not to_argument)
        if self.extents:
            self._complete(frame, order)
        if matrices:
            _fortran.refuse_doubt(matrices, order, self._integers_in(frame), self.is_declared)
        return frame

    def _refuse_overlap(self, arguments: Sequence[Any], frame: Frame, in_place: bool) -> None:
        """Raw pointers and variables stay where they are, so they matter only beside an array that is copied."""
        given = [
            (parameter.name, argument, parameter.written and type(value) is np.ndarray)
            for parameter, argument, value in zip(self.parameters, arguments, frame, strict=False)
            if parameter.pointer and (type(value) is np.ndarray or not in_place)
        ]
        variables = [] if in_place else [(name, memory, False) for name, memory in self.variables.items()]
        refuse_overlap(self.title, given + variables)

    def _integers_in(self, frame: Frame) -> list[int]:
        """The numbers that may be extents, in the order of the parameters."""
        values = (v for p, v in zip(self.parameters, frame, strict=False) if not (p.pointer and type(v) is int))
        return [int(a.item()) for a in map(np.asarray, values) if a.size == 1 and a.dtype.kind in "iu"]

    def _complete(self, frame: Frame, order: Order) -> None:
        """Fills in the sizes, the outputs and the scratch memory."""
        known = self._measure(frame)
        for slot in self.sizes:
            frame[slot] = to_argument(self.parameters[slot], known[self.parameters[slot].name], self.labels[slot])
        for slot in self.allocated:
            if min(shape := self.shape(slot, known), default=0) < 0:
                raise ValueError(f"{self.labels[slot]} would have the shape {shape}")
            frame[slot] = np.zeros(shape, self.parameters[slot].dtype, order)


def _retyped(parameter: Parameter, item: _Item) -> Parameter:
    if item.extents is not None and not parameter.pointer:
        raise ValueError(f"'{item.name}' is no pointer, so it has no extents")
    if item.dtype is None:
        return parameter
    old, new = parameter.dtype, item.dtype
    # The code shows floats for certain, but may move anything as integers.
    if old is not None and (old.kind == "f" or not parameter.pointer):
        same_kind = old.kind == new.kind or {old.kind, new.kind} == {"i", "u"}
        if old.itemsize != new.itemsize or not same_kind:
            raise ValueError(f"'{item.name}' is {old} in the code, not {new}")
    return replace(parameter, dtype=new)


def _check(layout: Layout) -> None:
    parameters = layout.parameters
    measured = {extent for slot in layout.inputs for extent in layout.extents.get(slot, ())}
    for slot in layout.sizes + layout.integers:
        name, dtype = parameters[slot].name, parameters[slot].dtype
        if slot in layout.sizes and name not in measured:
            raise ValueError(f"'{name}' must be an argument, an output, scratch, or an extent of an argument")
        if dtype is None or dtype.kind not in "iu":
            raise ValueError(f"'{name}' is used as an extent, but is no integer")
    if unknown := layout.used_names - measured - {parameters[slot].name for slot in layout.integers}:
        raise ValueError(f"the extent '{min(unknown)}' is neither an argument nor the length of one")
    for slot in {*layout.allocated, *leaves(layout.outputs)} - {RESULT}:
        if not parameters[slot].written:
            raise ValueError(f"the function never writes '{parameters[slot].name}'")
        if parameters[slot].dtype is None and slot in layout.allocated:
            raise ValueError(f"the code doesn't show what '{parameters[slot].name}' holds; write 'NAME: TYPE[...]'")


def declared(title: str, given: Sequence[Parameter], result: Parameter | None, text: str, scratch: str) -> Layout:
    parameters = [*given, result] if result else list(given)
    slots = {parameter.name: slot for slot, parameter in enumerate(given)} | ({"return": RESULT} if result else {})
    extents: dict[int, tuple[str, ...]] = {}

    def place(part: str) -> tuple[int, ...]:
        items = list(_items(part))
        for item in items:
            if item.name not in slots:
                raise ValueError(f"there is no '{item.name}', only {', '.join(slots) or 'no parameters'}")
            if [other.name for other in items].count(item.name) > 1:
                raise ValueError(f"'{item.name}' is listed twice")
            parameters[slots[item.name]] = _retyped(parameters[slots[item.name]], item)
            if item.extents is not None and extents.setdefault(slots[item.name], item.extents) != item.extents:
                raise ValueError(f"'{item.name}' has two shapes")
        return tuple(slots[item.name] for item in items)

    try:
        before, arrow, after = text.partition("->")
        inputs, listed, work = place(before), place(after), place(scratch)
        if RESULT in inputs + work:
            raise ValueError("'return' can only be an output")
        result = parameters.pop() if result else None
        allocated = tuple(slot for slot in dict.fromkeys(listed + work) if slot not in (*inputs, RESULT))
        extents = dict.fromkeys(allocated, ()) | extents
        visible = [replace(p, written=False) if slot in work else p for slot, p in enumerate(parameters)]
        outputs = default_outputs(visible, result) if not arrow else listed[0] if len(listed) == 1 else listed
        layout = Layout(title, tuple(parameters), result, inputs, outputs, extents, allocated, is_declared=True)
        _check(layout)
    except ValueError as error:
        raise ValueError(f"in the declaration of {title}(): {error}") from None
    return layout


def prototype(title: str, text: str) -> Layout:
    """The layout of a function that has no body, from a declaration that lists all its parameters in their order."""
    before, arrow, after = text.partition("->")
    outputs = {item.name: item for item in _items(after if arrow else "return")}
    parameters = [
        Parameter(item.name, item.dtype or FLOAT64, item.extents is not None, True, item.name in outputs)
        for item in _items(before)
    ]
    result = Parameter("return", outputs["return"].dtype or FLOAT64) if "return" in outputs else None
    return declared(title, parameters, result, text, "")
