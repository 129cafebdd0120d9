"""Maps without loops, whose pointers move by constants. Nothing indexes their memory, so the analysis of memory
follows each word by its offset, on either side of a pointer.

Every pointer has REACH initialised elements before it, and as many from it on.
"""

from dataclasses import replace
from itertools import count
from random import Random

from expressions import BINARY, UNARY, Scope
from programs import PRELUDE, linkage
from reduction import optional

REACH, SIZE = 4, 14
PAIR = "struct pair { double a, b; };\nstruct box { double *at; double v; };\n"


def base(s: Scope, buffer: str) -> str:
    return f"({buffer} + {s.random.randint(REACH, SIZE * (3 if buffer in ('x', 'y') else 1) - REACH)})"


def span(s: Scope, pointers: tuple[str, ...], elements: int) -> str:
    return f"({s.pick(*pointers)} + {s.random.randint(-REACH, REACH - elements)})"


def read(s: Scope) -> str:
    return s.pick(*s.variables) if s.chance(0.25) else f"*{span(s, s.inputs + s.pointers, 1)}"


def value(s: Scope) -> str:
    return s.pick(read(s), s.number(), s.pick(*UNARY).format(read(s)), s.pick(*BINARY).format(read(s), read(s)))


def condition(s: Scope) -> str:
    return f"{read(s)} > 0.5 * {s.number()}"


def transfer(s: Scope) -> str:
    elements = s.random.randint(1, 2 * REACH)
    to, size = span(s, s.pointers, elements), f"{elements} * sizeof(double)"
    if s.chance(0.2):
        return f"memset({to}, 0, {size});\n"
    if s.chance(0.2):
        return f"memcpy({to}, data + {s.pick(0, 1, 5)}, {size});\n"
    return f"memmove({to}, {span(s, s.inputs + s.pointers, elements)}, {size});\n"


def through_pair(s: Scope) -> str:
    to, size = span(s, s.pointers, 2), "sizeof t"
    change = s.pick("", f"t.a = {value(s)};\n", "t.b *= t.a;\n")
    source = span(s, s.inputs + s.pointers, 2)
    return f"{{\nstruct pair t;\nmemcpy(&t, {source}, {size});\n{change}memcpy({to}, &t, {size});\n}}\n"


def through_box(s: Scope) -> str:
    start = f"struct box one = {{{s.pick(*s.pointers)}, {value(s)}}}, two;\nmemcpy(&two, &one, sizeof two);\n"
    return f"{{\n{start}{span(s, ('two.at',), 1)}[0] += two.v;\n}}\n"


def statement(s: Scope, may_branch: bool = True) -> str:
    kinds = [transfer] * 5 + [through_pair, through_box]
    kinds += [lambda s: f"*{span(s, s.pointers, 1)} {s.pick('=', '+=', '*=')} {value(s)};\n"] * 3
    kinds += [lambda s: f"{s.pick(*s.variables)} = {value(s)};\n"]
    kinds += [
        lambda s, name=name: f"{s.variables[0]} = {name}({s.pick(*s.inputs, *s.pointers)}, {s.pick(*s.pointers)});\n"
        for name in s.procedures * 2
    ]
    kinds += [lambda s: f"if ({condition(s)}) {{\n{s.some(1, 2, lambda: statement(s, False))}}}\n"] * 2 * may_branch
    return s.pick(*kinds)(s)


def procedure(s: Scope, name: str) -> str:
    s = replace(s, inputs=("from",), pointers=("to",), variables=("a",))
    head = f"{linkage(s)} double {name}(const double *from, double *to)"
    return f"{head} {{\ndouble a = 0.3;\n{s.some(1, 3, lambda: statement(s))}return {value(s)};\n}}\n"


def buffer(s: Scope, name: str) -> tuple[str, str]:
    size = f"{SIZE} * sizeof(double)"
    heap = f"double *{name} = (double *)malloc({size});\n"
    declaration = s.pick(f"double {name}[{SIZE}];\n", f"static double {name}[{SIZE}];\n", heap)
    fill = s.pick(f"memset({name}, 0, {size});\n", f"memcpy({name}, {s.pick('data', 'x + 3', 'y + 20')}, {size});\n")
    return declaration + fill, f"free({name});\n" * (declaration == heap)


def pointer(s: Scope, buffers: list[str]) -> str:
    one, other = base(s, s.pick(*buffers)), base(s, s.pick(*buffers))
    return f"x[{s.pick(0, 9)}] > 0.5 * {s.number()} ? {one} : {other}" if s.odd() else one


def generate(random: Random) -> str:
    """A program, with the marks that reduction.py reads."""
    s = Scope(random, count(), random.choice([0, 0.2, 0.5]), variables=("u", "v"), inputs=())
    table = ", ".join(f"{random.uniform(-1, 1):.3f}" for _ in range(SIZE))
    top, start, end, buffers = f"{PRELUDE}{PAIR}static const double data[] = {{{table}}};\n", "", "", ["y"]
    for name in [s.name("h") for _ in range(s.pick(0, 1, 2))]:
        top += optional(procedure(s, name))
        s = s.plus(procedures=[name])
    for name in [s.name("b") for _ in range(s.pick(0, 0, 1, 2))]:
        first, last = buffer(s, name)
        start, end, buffers = start + first, end + last, [*buffers, name]
    for name in [s.name("r") for _ in range(s.pick(1, 2))]:
        start += optional(f"const double *{name} = {pointer(s, ['x', 'x', 'data', *buffers])};\n")
        s = s.plus(inputs=[name])
    for name in [s.name("p") for _ in range(s.pick(1, 2, 3))]:
        start += optional(f"double *{name} = {pointer(s, buffers)};\n")
        s = s.plus(pointers=[name])
    body = s.some(2, 10, lambda: statement(s)) + optional(f"y[0] += u * v + {read(s)} + {read(s)};\n")
    return f"{top}void f(const double *x, double *y) {{\n{start}double u = 0.4, v = 0.7;\n{body}{end}}}\n"
