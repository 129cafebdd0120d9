"""Kernels for the loop-nest optimiser: nests whose iterations are independent, or nearly so.

They are smaller than other kernels, and are run at greater sizes, which fill whole groups of lanes. Every index
stays below (n + 4) * (m + 4) + 2 * (n + m) + 12, which is LEN.
"""

import re
from dataclasses import replace
from itertools import count
from random import Random

from expressions import Scope
from kernels import Piece, stencil, term, twist
from layers import layers
from programs import PARAMETERS, PRELUDE
from reduction import optional
from statements import initialise
from sweeps import in_place

TOP = f"{PRELUDE}#define adjit_stop_gradient(a) (a)\n"
SINGLE = "#ifndef OTHER\n#include <tgmath.h>\n#define OTHER float\n#endif\n"
TYPES = ["long", "long", "int", "int", "unsigned", "size_t"]


def count_up(s: Scope, kind: str, i: str, end: str) -> str:
    """A `for` up to its brace, over 0 to `end` - 1 unless it is odd."""
    headers = [f"0; {i} < ({kind}){end}; {i}++"] * 4 + [f"0; {i} != ({kind}){end}; {i}++"]
    if s.odd():
        headers = [f"{end}; {i}-- > 0;", f"0; {i} + 1 < ({kind}){end}; {i}++", f"1; {i} < ({kind}){end}; {i} += 2"]
        headers += [f"0; {i} + 3 <= ({kind}){end}; {i} += 3", f"0; {i} < ({kind}){end}; {i} += ({kind})(1 + m % 3)"]
        headers += [f"0; {i} < (size_t){end}; {i}++"]
    return f"for ({kind} {i} = {s.pick(*headers)}) {{\n"


def recurrence(s: Scope, depth: int) -> str:
    header, inner = s.loop("m") if s.odd() else (None, s.plus(counters=[(s.name("j"), "m")]))
    header = header or count_up(s, "long", inner.counters[-1][0], "m")
    return f"{header}{update(inner, 0)}{steps(inner, depth - 1, 0, 2)}}}\n"


def update(s: Scope, depth: int) -> str:
    variable = s.pick(*s.variables)
    return f"{variable} = 0.7 * {variable} + 0.3 * {s.value()};\n"


def branch(s: Scope, depth: int) -> str:
    otherwise = f"else {{\n{steps(s, depth - 1, 1, 1)}}}\n" * s.chance(0.4)
    return f"if ({s.condition()}) {{\n{steps(s, depth - 1, 1, 2)}}}\n{otherwise}"


def through_scratch(s: Scope, depth: int) -> str:
    """It is filled or copied as a whole, perhaps not all of it."""
    if not s.workspace:
        return update(s, depth)
    block, j = s.pick(*s.workspace), s.name("j")
    row = s.plus(counters=[(j, "m")])
    size = f"{s.pick('(m / 2)', '(m + 1)', '1') if s.odd() else 'm'} * sizeof(double)"
    source = s.pick("x", f"x + {s.counters[0][0]} * m", "data + 1", *s.workspace * s.odd())
    start = s.pick(
        f"memset({block}, 0, {size});\n",
        f"{'memmove' if source in s.workspace else 'memcpy'}({block}, {source}, {size});\n",
        f"for (long {j} = 0; {j} < m; {j}++) {block}[{j}] = {row.value(1)};\n",
    )
    change = f"{block}[{j}] = 0.6 * {block}[{s.pick(j, j, 0, f'm - 1 - {j}')}] + 0.4 * {row.value(1)};\n"
    use = f"{s.pick(*s.variables)} += 0.2 * {block}[{j}] * {row.plus(values=[f'{block}[{j}]']).value(1)};\n"
    guard = f"if ({row.condition()}) " * s.chance(0.3)
    loops = (optional(f"for (long {j} = 0; {j} < m; {j}++) {body}") for body in (guard + change, use))
    return f"if ({s.condition()}) " * s.odd() + optional(start, ";\n") + "".join(loops)


def output(s: Scope, depth: int) -> str:
    """To the sample's own element or row, or else to one that others may use."""
    if not s.targets:
        return update(s, depth)
    (i, _), (j, extent), buffer = s.counters[0], s.counters[-1], s.pick(*s.targets)
    index = s.pick(f"{i} * m + {j}", f"{j} * n + {i}", j) if extent == "m" else s.pick(i, i, f"2 * {i} + 1", f"n - {i}")
    if s.odd():
        index = s.pick(s.index(), f"({i} * 5) % 7", f"{i} / 2", f"{i} * (m / 2) + {j}", f"(long)(4 + 3 * data[{i}])")
    read = f" + 0.3 * {buffer}[{s.pick(index, f'{index} + 1', s.index())}]" * s.odd()
    return f"{buffer}[{index}] {s.pick('=', '=', '+=')} {s.value(1)}{read};\n"


def check(s: Scope, depth: int) -> str:
    """It never fails, as far as a finite number can tell."""
    return f"if ({s.pick(*s.variables)} > 1e30) abort();\n"


def steps(s: Scope, depth: int, least: int, most: int) -> str:
    kinds = [update, update, output] + [check] * s.odd() + [branch] * (depth > 0)
    if depth > 0 and len(s.counters) == 1:
        kinds += [recurrence] * 3 + [through_scratch] * 3 * bool(s.workspace)
        kinds += [lambda s, depth: layers(s, s.variables[0])] * bool(s.workspace)
    return s.some(least, most, lambda: s.pick(*kinds)(s, depth))


def carried(s: Scope, state: str) -> tuple[str, str]:
    """How an integer goes from each sample to the next, and a number that depends on it."""
    return s.pick(
        (f"{state} = {state} * 1103515245u + 12345u;\n", f"(0.001 * (long)({state} >> 22))"),
        (f"{state} = ({state} + 3) % 11;\n", f"x[{state}]"),
        (f"if ({s.condition()}) {state}++;\n", s.pick("0.3", f"x[{state}]")),
        (f"{state} += {s.counters[0][0]} % 2;\n", f"data[{state}]"),
    )


def samples(s: Scope) -> Piece:
    sums, last, state = [s.name("s") for _ in range(s.pick(1, 1, 2))], s.name("last"), s.name("state")
    i, own = s.name("i"), [s.name("u") for _ in range(s.pick(1, 2))]
    inner = replace(s, targets=s.buffers if s.chance(0.5) else (), buffers=s.buffers * s.odd())
    inner = inner.plus(counters=[(i, "n")])
    advance, drawn = carried(inner, state) if s.chance(0.3) else ("", None)
    start = "".join(f"double {name} = {inner.value(1)}{f' * {drawn}' if drawn else ''};\n" for name in own)
    inner = inner.plus(variables=own)
    ends = [term(replace(inner, inputs=inner.inputs * s.odd(), buffers=()), total) for total in sums]
    ends += [twist(inner, sums, last)] * s.odd() + [f"{sums[0]} += {own[0]} * {own[-1]};\n"]
    body = [start + steps(inner, 2, 1, 3) + "".join(map(optional, ends)), optional(advance)]
    s.random.shuffle(body)
    declarations = "".join(f"double {name} = 0;\n" for name in [*sums, last]) + f"unsigned {state} = 1;\n"
    loop = f"{count_up(s, s.pick(*TYPES), i, 'n')}{''.join(body)}}}\n"
    return declarations + optional(loop), sums + [last, f"0.01 * (long)({state} % 13)"] * s.odd()


def product(s: Scope) -> Piece:
    """Of matrices, in any order of the loops. The result may share a buffer with a factor."""
    kind, names = s.pick(*TYPES), [s.name(letter) for letter in "ijk"]
    sizes = dict(zip(names, s.random.sample(["n", "m", s.pick("1", "3", "4", "(1 + (n + m) % 4)")], 3), strict=True))
    (i, j, k), target = names, s.pick(*s.buffers)

    def element(matrix: str, row: str, column: str) -> str:
        row, column = s.random.sample([row, column], 2) if s.chance(0.6) else (row, column)
        stride = s.pick(f"({sizes[column]} + 1)", f"({sizes[column]} / 2)", "2") if s.odd() else sizes[column]
        return f"({matrix} + {s.pick('1', 'n % 3', 'm') if s.odd() else 0})[{row} * ({kind}){stride} + {column}]"

    factors = ["x", "x", "data", *(buffer for buffer in s.buffers if buffer != target or s.odd())]
    to, addend = element(target, i, j), f"0.3 * {element(s.pick(*factors), i, k)} * {element(s.pick(*factors), k, j)}"
    loops = {name: count_up(s, kind, name, sizes[name]) for name in names}
    if s.chance(0.4):
        loops[k] = count_up(s, kind, k, f"({i} < {sizes[k]} ? {i} : {sizes[k]})") if s.odd() else loops[k]
        outer = "".join(loops[name] for name in s.random.sample([i, j], 2))
        end = s.pick(f"{to} = t", f"{to} += t", f"{to} = tanh(t)")
        return optional(f"{outer}double t = 0;\n{loops[k]}t += {addend};\n}}\n{end};\n}}\n}}\n"), []
    body = s.pick(*[f"{to} += {addend}"] * 3, f"{to} = 0.9 * {to} - {addend}")
    guard = f"if ({s.pick(f'{i} != {j}', f'data[{k}] > 0.1', f'x[{i}] > 0.1')}) " * s.odd()
    return optional("".join(loops[name] for name in s.random.sample(names, 3)) + f"{guard}{body};\n}}\n}}\n}}\n"), []


def columns(s: Scope) -> Piece:
    """Each row of a matrix updates every element of one vector."""
    i, j, t, total = s.name("i"), s.name("j"), s.name("t"), s.name("s")
    element = f"{s.buffers[0]}[{j}]"
    inner = replace(s, buffers=(), workspace=(), targets=s.buffers[1:])
    inner = inner.plus(counters=[(i, "n"), (j, "m")], variables=[t])
    inside, deeper = inner.loop("m")
    between = [steps(inner, 1, 0, 2), f"if (m > 2) {update(inner, 0)}", f"{inside}{update(deeper, 0)}}}\n"]
    after = s.pick("", f"if ({t} > 0.1) {total} += sin(x[{i}]);\n", f"{total} += x[(long)(4 + 3 * sin({t}))];\n")
    store = f"{element} = 0.8 * {t} + 0.2 * x[{i} * m + {j}];\n"
    body = f"double {t} = {element};\n{optional(s.pick('', *between))}{store}{optional(after)}"
    loops = count_up(s, "long", i, "n") + count_up(s, "long", j, "m")
    return f"double {total} = 0;\n" + optional(f"{loops}{body}}}\n}}\n"), [total]


def neighbour(s: Scope, i: str, end: str) -> str:
    """An index from 0 to `end`, which is mostly a constant away from `i`."""
    clamped = [f"{i} > 0 ? {i} - 1 : {i}", f"{i} + 1 < {end} ? {i} + 1 : {end} - 1", f"{i} >= 2 ? {i} - 2 : 0"]
    periodic = [f"({i} + 1) % {end}", f"({i} + {end} - 1) % {end}", f"({i} + 2) % {end}", f"{i} ? {i} - 1 : {end} - 1"]
    periodic += [f"{i} == {end} - 1 ? 0 : {i} + 1", f"({i} + 1 == {end}) ? 0 : {i} + 1"]
    unusual = [f"({i} + 7 * {end} - 3) % {end}", f"(2 * {i}) % {end}", f"{i} == 3 ? 0 : {i}", f"({i} + 1) % 3"]
    unusual += [f"{i} < {end} / 2 ? {i} + 1 : {i}", f"({end} - {i}) % {end}", f"(unsigned char)({i} + 250) % {end}"]
    return f"({s.pick(*unusual) if s.odd() else s.pick(i, i, f'{i} + 1', *clamped, *periodic)})"


def edges(s: Scope) -> Piece:
    """A stencil that covers its whole grid, and so treats the edges differently."""
    kind, total = s.pick(*TYPES), s.name("s")
    axes = [(s.name("i"), end) for end in s.random.sample("nm", s.pick(1, 1, 2))]
    typed = [(i, f"({kind}){end}") for i, end in axes]

    def cell(moved: int | None) -> str:
        at = [neighbour(s, i, end) if axis == moved else i for axis, (i, end) in enumerate(typed)]
        return at[0] if len(at) == 1 else f"{at[0]} * {typed[1][1]} + {at[1]}"

    target = s.pick(*s.buffers)
    source = s.pick("x", *(buffer for buffer in s.buffers if buffer != target or s.odd()))
    taps = [f"{source}[{cell(s.random.randrange(len(axes)))}]" for _ in range(s.pick(2, 3, 4))]
    value = f"{s.number()} * {taps[0]} + {replace(s, inputs=(), buffers=(), values=tuple(taps)).value()}"
    body = s.pick(*[f"{target}[{cell(None)}] = {value};\n"] * 2, f"{total} += {value};\n")
    if s.chance(0.3):
        i, end = s.pick(*typed)
        edge = s.pick(f"{i} == 0", f"{i} == 0 || {i} == {end} - 1", f"{i} < 2", f"{i} + 2 >= {end}")
        body = f"if ({edge}) {s.pick('continue', f'{total} += {taps[0]}', f'{total} *= 0.5')};\nelse {body}"
    return f"double {total} = 0;\n" + optional(
        "".join(count_up(s, kind, i, end) for i, end in axes) + body + "}\n" * len(axes)
    ), [total]


def structs(s: Scope) -> Piece:
    """A stencil on an array of structs."""
    i, target = s.name("i"), s.pick(*s.buffers)
    source = s.pick("x", *(buffer for buffer in s.buffers if buffer != target or s.odd()))
    taps = [f"((const struct triple *){source})[{i} + {s.pick(0, 1, 2, 3)}].{s.pick(*'abc')}" for _ in range(5)]
    inner = replace(s, inputs=(), buffers=(), values=tuple(taps))
    body = "".join(
        optional(f"((struct triple *){target})[{i} + {s.pick(0, 1) * s.odd()}].{member} {sign} {inner.value()};\n")
        for member, sign in zip(
            s.random.sample("abc", s.pick(1, 2, 3)), s.random.choices(["=", "+="], k=3), strict=False
        )
    )
    return optional(f"{count_up(s, s.pick(*TYPES), i, s.pick('n', 'm'))}{body}}}\n"), []


def scatter(s: Scope) -> Piece:
    i, target = s.name("i"), s.pick(*s.buffers)
    inner = replace(s, buffers=()).plus(counters=[(i, "n")])
    places = [f"(long)(5 + 4 * data[{i} + {k}])" for k in (0, 1)] + [f"{i} / 2", f"{i} * (m % 3)", f"{i} + 1", i]
    value = f"x[{s.pick(*places)}] * {inner.value(1)}"
    body = s.some(1, 2, lambda: f"{target}[{s.pick(*places)}] {s.pick('+=', '-=', '=')} {value};\n")
    return optional(f"{count_up(s, s.pick(*TYPES), i, 'n')}{body}}}\n"), []


def ahead(s: Scope) -> Piece:
    """A sweep in place, which mostly reads only what it has yet to overwrite."""
    i, buffer = s.name("i"), s.pick(*s.buffers)
    taps = [f"{buffer}[{i} + {1 + k}]" for k in (0, 1, s.pick(1, 2, 3, -1) if s.odd() else 2)]
    value = replace(s, inputs=(), buffers=(), values=tuple(taps)).value(1) if s.odd() else f"0.1 * {taps[2]}"
    body = f"{taps[0]} = 0.5 * {taps[s.odd()]} + 0.3 * x[{s.pick(i, 0)}] * {taps[1]} + {value};\n"
    return optional(f"{count_up(s, s.pick(*TYPES), i, s.pick('n', 'm'))}{body}}}\n"), []


def repeated(s: Scope) -> Piece:
    code, values = s.pick(edges, structs, product)(s)
    swap = "double *t = {0};\n{0} = {1};\n{1} = t;\n".format(*s.buffers[:1], s.buffers[-1]) * (len(s.buffers) > 1)
    total = s.name("s")
    ends = "".join(f"{total} += {value};\n" for value in values) + optional(swap)
    return f"double {total} = 0;\nfor (long step = 0; step < 2 + m % 2; step++) {{\n{code}{ends}}}\n", [total]


def generate(random: Random) -> str:
    """A program, with the marks that reduction.py reads."""
    s = Scope(random, count(), random.choice([0.02, 0.1, 0.25]))
    others = [product, product, columns, edges, edges, edges, structs, scatter, ahead, repeated]
    others += [lambda s: stencil(s, 0), lambda s: in_place(s, 0)]
    patterns = [samples] if s.chance(0.4) else [s.pick(samples, *others) for _ in range(s.pick(1, 2, 2))]
    buffers = [s.name("b") for _ in range(s.pick(0, 0, 1) if patterns == [samples] else s.pick(1, 2))]
    workspace = [s.name("w") for _ in range(s.pick(0, 1, 1, 2) * (samples in patterns))]
    s, body, terms = s.plus(buffers=buffers, workspace=workspace), "", ["rest"]
    for name in buffers + workspace:
        body += f"double *{name} = (double *)malloc((LEN + 4) * sizeof(double));\n{initialise(s, name, 'LEN + 4')}"
    for pattern in patterns:
        code, values = pattern(s)
        body, terms = body + code, terms + values
    body += "double rest = 0;\n"
    for name in buffers + workspace * s.odd():
        body += optional(f"for (long i = 0; i < LEN; i++) rest += data[i] * {name}[i];\n")
    body += "".join(f"free({name});\n" for name in buffers + workspace)
    result = " + ".join(optional(f"sin({name})" if s.odd() else name, "0") for name in terms)
    code = f"struct triple {{ double a, b, c; }};\ndouble f({PARAMETERS}) {{\n{body}return {result};\n}}\n"
    return TOP + (in_floats(code) if s.chance(0.2) else code)


def in_floats(code: str) -> str:
    code = re.sub(r"\d\.\d+", r"\g<0>f", code).replace("double f(", "static double g(").replace("double", "OTHER")
    copies = "OTHER a[LEN + 4], b[LEN + 4];\nfor (long i = 0; i < LEN + 4; i++) a[i] = x[i], b[i] = data[i];\n"
    return f"{SINGLE}{code}double f({PARAMETERS}) {{\n{copies}return g(n, m, a, b);\n}}\n"
