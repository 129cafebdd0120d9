"""Writes the IR that calls a Numba function in its own convention, from one that takes pointers and lengths.

Numba's is `status f(result *, exception **, arguments...)`, in which an array is its block of counted memory, its
Python object, its count, its item size, its data, its shape and its strides.
"""

import functools
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# What the adapter leaves behind its last parameter, unless that is an exception's address.
FAILED, SHAPE_CHANGED, NO_MEMORY = 1, 2, 3

_BLOCK, _COUNT, _DATA, _SHAPE, _STRIDES = 0, 2, 4, 5, 6
_RETURNED_NONE = -2

# Arguments come without blocks, so a call has all its blocks to itself, and needs no atomic operations to count their
# references. LLVM can then work out the counts, and see each temporary array as a plain allocation.
_COUNTING = """
define internal void @NRT_{name}(ptr %block) {{
  %absent = icmp eq ptr %block, null
  br i1 %absent, label %done, label %count
count:
  %old = load i64, ptr %block
  %new = add i64 %old, {step}
  store i64 %new, ptr %block
  %unused = icmp eq i64 %new, 0
  br i1 {frees}, label %free, label %done
free:
  call void @NRT_MemInfo_call_dtor(ptr %block)
  br label %done
done:
  ret void
}}
"""


@dataclass(frozen=True)
class Value:
    dtype: np.dtype[Any]
    ndim: int | None = None  # None unless it is an array
    layout: str = "C"
    pointer: bool = False
    open: bool = False  # a returned array that goes into a new block, as `Returned` expects

    @property
    def is_memory(self) -> bool:
        return self.pointer or self.ndim is not None

    @property
    def element(self) -> str:
        return {"d": "double", "f": "float"}.get(self.dtype.char, f"i{8 * self.dtype.itemsize}")

    @property
    def stored_type(self) -> str:
        extents = f"[{self.ndim} x i64]"
        return self.element if self.ndim is None else f"{{ptr, ptr, i64, i64, ptr, {extents}, {extents}}}"


@dataclass
class Adapter:
    name: str
    callee: str
    arguments: list[Value]
    returned: list[Value]
    several: bool  # they come in a tuple
    _parameters: list[str] = field(default_factory=list, init=False)
    _lines: list[str] = field(default_factory=list, init=False)

    @functools.cached_property
    def stored(self) -> list[Value]:
        """What is returned through pointers: all but a lone scalar."""
        return self.returned if self.several or any(value.is_memory for value in self.returned) else []

    def _parameter(self, type_: str) -> str:
        self._parameters.append(f"{type_} %p{len(self._parameters)}")
        return f"%p{len(self._parameters) - 1}"

    def _let(self, operation: str) -> str:
        self._lines.append(f"%v{len(self._lines)} = {operation}")
        return f"%v{len(self._lines) - 1}"

    def _operands(self, value: Value) -> list[str]:
        if value.ndim is None:
            type_ = "ptr" if value.pointer else value.element
            return [f"{type_} {self._parameter(type_)}"]
        # An array that is written is a copy of the call's own. Those of no one layout come in C's order.
        data, shape = self._parameter("ptr noalias"), [self._parameter("i64") for _ in range(value.ndim)]
        count, strides = "1", list[str]()
        step = 1 if value.layout == "F" else -1
        for extent in shape[::step]:
            strides.append(self._let(f"mul nsw i64 {count}, {value.dtype.itemsize}"))
            count = self._let(f"mul nsw i64 {count}, {extent}")
        head = ["ptr null", "ptr null", f"i64 {count}", f"i64 {value.dtype.itemsize}", f"ptr {data}"]
        return head + [f"i64 {number}" for number in shape + strides[::step]]

    def _source(self, value: Value, array: str, index: str, shape: list[str]) -> str:
        """The address of the element that is number `index` in C's order."""
        data = self._let(f"extractvalue {array}, {_DATA}")
        if value.layout == "C":
            return self._let(f"getelementptr inbounds {value.element}, ptr {data}, i64 {index}")
        for axis in reversed(range(len(shape))):
            stride = self._let(f"extractvalue {array}, {_STRIDES}, {axis}")
            offset = self._let(f"mul i64 {self._let(f'urem i64 {index}, {shape[axis]}')}, {stride}")
            data = self._let(f"getelementptr i8, ptr {data}, i64 {offset}")
            index = self._let(f"udiv i64 {index}, {shape[axis]}")
        return data

    def _check_shape(self, shape: list[str], n: int) -> None:
        fits = "true"
        for extent in shape:
            same = self._let(f"icmp eq i64 {extent}, {self._parameter('i64')}")
            fits = self._let(f"and i1 {fits}, {same}")
        self._lines.append(f"br i1 {fits}, label %start{n}, label %changed")

    def _allocate(self, value: Value, words: str, count: str, shape: list[str], n: int) -> str:
        size = self._let(f"add i64 {self._let(f'mul i64 {count}, {value.dtype.itemsize}')}, {value.dtype.itemsize}")
        block = self._let(f"call ptr @malloc(i64 {size})")  # never empty, so null means failure
        self._lines.append(f"store ptr {block}, ptr {words}")
        for word, extent in enumerate(shape, 1):
            self._lines.append(f"store i64 {extent}, ptr {self._let(f'getelementptr i64, ptr {words}, i64 {word}')}")
        self._lines.append(f"br i1 {self._let(f'icmp ne ptr {block}, null')}, label %start{n}, label %exhausted")
        return block

    def _store(self, value: Value, part: str, n: int) -> None:
        to = self._parameter("ptr noalias")
        if value.ndim is None:
            self._lines.append(f"store {part}, ptr {to}")
            return
        shape = [self._let(f"extractvalue {part}, {_SHAPE}, {axis}") for axis in range(value.ndim)]
        count = self._let(f"extractvalue {part}, {_COUNT}")
        if value.open:
            to = self._allocate(value, to, count, shape, n)
        else:
            self._check_shape(shape, n)
        self._lines += [f"start{n}:", f"br label %test{n}", f"test{n}:"]
        index = self._let(f"phi i64 [0, %start{n}], [%next{n}, %copy{n}]")
        self._lines += [
            f"br i1 {self._let(f'icmp slt i64 {index}, {count}')}, label %copy{n}, label %end{n}",
            f"copy{n}:",
        ]
        element = self._let(f"load {value.element}, ptr {self._source(value, part, index, shape)}")
        place = self._let(f"getelementptr inbounds {value.element}, ptr {to}, i64 {index}")
        self._lines += [f"store {value.element} {element}, ptr {place}", f"%next{n} = add nsw i64 {index}, 1"]
        self._lines += [f"br label %test{n}", f"end{n}:"]
        self._lines.append(f"call void @NRT_decref(ptr {self._let(f'extractvalue {part}, {_BLOCK}')})")

    @functools.cached_property
    def _text(self) -> str:
        whole = f"{{{', '.join(value.stored_type for value in self.returned) or 'ptr'}}}"
        self._lines += [f"%returned = alloca {whole}", "%exception = alloca ptr", "store ptr null, ptr %exception"]
        operands = ["ptr %returned", "ptr %exception"] + [o for value in self.arguments for o in self._operands(value)]
        self._lines += [
            f'%status = call i32 @"{self.callee}"({", ".join(operands)})',
            f"switch i32 %status, label %failed [i32 0, label %fine i32 {_RETURNED_NONE}, label %fine]",
            "fine:",
            f"%whole = load {whole}, ptr %returned",
        ]
        parts = [
            f"{v.stored_type} {self._let(f'extractvalue {whole} %whole, {n}')}" for n, v in enumerate(self.returned)
        ]
        for n, value in enumerate(self.stored):
            self._store(value, parts[n], n)
        result = "void" if self.stored or not parts else self.returned[0].element
        failure = self._parameter("ptr noalias")
        give_up = "ret void" if result == "void" else f"ret {result} zeroinitializer"
        self._lines += [
            "ret void" if result == "void" else f"ret {parts[0]}",
            "failed:",
            "%raised = load ptr, ptr %exception",
            "%unknown = icmp eq ptr %raised, null",
            f"%report = select i1 %unknown, ptr inttoptr (i64 {FAILED} to ptr), ptr %raised",
            f"store ptr %report, ptr {failure}",
            give_up,
            "changed:",
            f"store ptr inttoptr (i64 {SHAPE_CHANGED} to ptr), ptr {failure}",
            give_up,
            "exhausted:",
            f"store ptr inttoptr (i64 {NO_MEMORY} to ptr), ptr {failure}",
            give_up,
        ]
        return "\n".join([f"define {result} @{self.name}({', '.join(self._parameters)}) {{", *self._lines, "}"])

    def joined_to(self, ir: str, frees: bool) -> str:
        """A module of Numba's, with the adapter."""
        ir = re.sub(r"^define [^@\n]*@NRT_(in|de)cref\(.*?^}", "", ir, flags=re.MULTILINE | re.DOTALL)
        ir = re.sub(r"^declare [^@\n]*@NRT_(incref|decref|MemInfo_call_dtor)\(.*", "", ir, flags=re.MULTILINE)
        return "\n".join(
            [
                ir,
                "declare void @NRT_MemInfo_call_dtor(ptr)",
                "" if re.search(r"^declare [^@\n]*@malloc\(", ir, re.MULTILINE) else "declare ptr @malloc(i64)",
                _COUNTING.format(name="incref", step=1, frees="false"),
                _COUNTING.format(name="decref", step=-1, frees="%unused" if frees else "false"),
                self._text,
            ]
        )
