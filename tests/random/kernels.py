"""Loops as numerical code has them, each now and then with a twist that makes an optimisation illegal.

A pattern returns its code, and the values that the code leaves in scope.
"""

from dataclasses import replace

from expressions import Scope
from layers import layers
from reduction import optional
from statements import assignment, bulk, repoint, statement
from sweeps import in_place

Piece = tuple[str, list[str]]


def twist(s: Scope, sums: list[str], last: str) -> str:
    a, b = s.pick(*sums), s.pick(*sums)
    forms = [
        f"if ({s.condition()}) {a} = {s.pick('0', s.value(1))};",
        f"if ({s.condition()}) {s.pick('break', 'continue')};",
        f"if ({a} > 0.7123) {s.pick('break', 'continue', f'{b} += {s.value(1)}')};",
        f"{a} *= {s.pick(s.number(), s.leaf())};",
        f"{a} += 0.2 * {s.pick(b, f'sin({b})', last, f'{last} * {s.leaf()}')};",
        f"{a} = {s.value(1)} - {b};",
        f"{last} = {s.pick(a, s.value(1), s.value(1))};",
        f"if ({s.condition()}) {last} = {s.value(1)};",
    ]
    if s.workspace:
        place = f"{s.pick(*s.workspace)}[{s.pick(s.index(), 0, 1, 'm')}]"
        forms += [f"{place} {s.pick('=', '+=')} {s.pick(a, s.value(1))};", f"{a} += {place} * {s.leaf()};"] * 2
    return s.pick(*forms) + "\n"


def term(s: Scope, total: str) -> str:
    addition = f"{total} {s.pick('+=', '+=', '-=')} {s.value()};\n"
    guarded = f"if ({s.condition()}) {addition}"
    return s.pick(*[addition] * 4, guarded, f"{guarded}else {total} += {s.value(1)};\n")


def sum_loop(s: Scope, depth: int) -> Piece:
    sums, last = [s.name("s") for _ in range(s.pick(1, 1, 1, 2, 3))], s.name("last")
    declarations = "".join(f"double {name} = {s.pick('0', '0', s.value(1))};\n" for name in [*sums, last])
    header, inner = s.loop()
    body, inner = sequence(inner, depth - 1, s.pick(0, 1, 1, 1, 2) if depth else 0)
    steps = [term(inner, total) for total in sums + sums[: s.pick(0, 0, 1)]]
    steps += [twist(inner, sums, last) for _ in range(2) if s.odd()]
    s.random.shuffle(steps)
    loop = f"{header}{body}{''.join(map(optional, steps))}}}\n"
    if s.odd():
        loop = f"{s.pick(s.loop()[0], f'if ({s.condition()}) {{' + chr(10))}{loop}}}\n"
    return declarations + optional(loop), sums + [last] * s.odd()


def selection(s: Scope, depth: int) -> Piece:
    best, where, t = s.name("best"), s.name("where"), s.name("t")
    header, inner = s.loop()
    body, inner = sequence(inner, depth - 1, s.pick(0, 1, 1) if depth else 0)
    i = inner.counters[-1][0]
    update = s.pick(
        f"{best} = fmin({best}, {t});\n",
        f"{best} = {t} < {best} ? {t} : {best};\n",
        f"if ({t} < {best}) {best} = {t}, {where} = {i};\n",
    )
    # The counter's share keeps equal candidates apart.
    loop = f"{header}{body}double {t} = {inner.value()} + 0.0013 * {i};\n{update}}}\n"
    return f"double {best} = 1.7;\nlong {where} = 0;\n{optional(loop)}", [best, *[f"x[{where}]"] * s.odd()]


def scratch(s: Scope, depth: int) -> Piece:
    total = s.name("s")
    return f"double {total} = 0;\n{optional(layers(s, total))}", [total]


def batch(s: Scope, depth: int) -> Piece:
    """A loss over samples, which all pass through the same scratch memory."""
    total, last = s.name("s"), s.name("last")
    header, inner = s.loop("n")
    steps = [layers(inner, total), *[twist(inner, [total], last)] * s.odd()]
    s.random.shuffle(steps)
    loop = f"{header}{''.join(map(optional, steps))}}}\n"
    return f"double {total} = 0, {last} = 0;\n{optional(loop)}", [total]


def stencil(s: Scope, depth: int) -> Piece:
    total = s.name("s")
    header, inner = s.loop(s.pick("n", "m"))
    (i, extent), stride, end = inner.counters[-1], s.pick(1, 1, 1, 1, 2, 3), "}\n"
    points = [f"{stride} * {i} + {offset}" for offset in range(5)]
    if s.chance(0.2):
        points = [f"{extent} + {offset} - {i}" for offset in range(2, 7)]
    if s.chance(0.4):
        i, j, end = s.name("i"), s.name("j"), "}\n}\n"
        header = f"for (long {i} = 1; {i} <= n; {i}++) {{\nfor (long {j} = 1; {j} <= m; {j}++) {{\n"
        inner, row = s.plus(counters=[(i, "n"), (j, "m")]), s.pick("(m + 2)", "(m + 2)", "m", "2")
        points = [f"({i} + {a}) * {row} + {j} + {b}" for a, b in [(0, 0), (0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)]]
    source = s.pick("x", *s.buffers, *s.others)
    taps = [f"{source}[{point}]" for point in s.random.sample(points, s.pick(2, 3, 4, 5))]
    value = " + ".join(optional(f"0.5 * {s.number()} * {tap}", "0") for tap in taps)
    if s.chance(0.5):
        value += f" + 0.3 * {replace(inner, inputs=(), buffers=(), others=(), counters=()).plus(values=taps).value()}"
    body = f"{total} += {s.pick('sin', '')}({value});\n"
    if s.buffers and s.chance(0.85):
        others = [buffer for buffer in s.buffers + s.others if buffer != source or s.odd()] or s.buffers
        body = f"{s.pick(*others)}[{s.pick(*points)}] {s.pick('=', '=', '=', '+=')} {value};\n"
    extras = [optional(assignment(inner.plus(variables=[total]))) if s.odd() else "" for _ in range(2)]
    return f"double {total} = 0;\n" + optional(header + body.join(extras) + end), [total]


def time_steps(s: Scope, depth: int) -> Piece:
    state = [s.name("u") for _ in range(s.pick(1, 2))]
    declarations = "".join(f"double {name} = {s.value(0)};\n" for name in state)
    header, inner = s.plus(values=state).loop(s.pick("5", "5", "m"))
    body, inner = sequence(inner, depth - 1, s.pick(1, 1, 2), [stencil] * 6 + [in_place, scratch, sum_loop])
    body += "".join(optional(f"{name} = 0.8 * {name} + 0.2 * {inner.value()};\n") for name in state)
    if s.pointers:
        body += optional("{\ndouble *t = p;\np = q;\nq = t;\n}\n")
    return declarations + optional(f"{header}{body}}}\n"), state


def interruption(s: Scope, depth: int) -> Piece:
    t = s.name("t")
    inner = s.plus(variables=[t])
    return f"double {t} = {s.value()};\n" + optional(s.pick(bulk(inner), repoint(inner), statement(inner, 1))), [t]


def sequence(s: Scope, depth: int, count: int, patterns: list | None = None) -> tuple[str, Scope]:
    """Patterns that each may use what the earlier ones leave, and the scope after them."""
    code = ""
    usual = [sum_loop] * 3 + [selection] + [scratch] * (8 if s.workspace else 1) + [stencil]
    for _ in range(count):
        pattern = interruption if s.chance(0.3) and s.odd() else s.pick(*patterns or usual)
        text, values = pattern(s, max(depth, 0))
        code += text
        s = s.plus(values=values)
    return code, s


def kernel(s: Scope) -> tuple[str, str]:
    """The body of a kernel, and its result."""
    sums, grids = s.pick([sum_loop], [batch]) if s.buffers else [sum_loop], [stencil, stencil, time_steps]
    mixed = [*sums, *grids, selection, scratch, in_place]
    patterns = s.pick(sums, sums, sums, *[grids, [in_place]] * len(s.buffers), mixed)
    s = s.plus(workspace=list(s.buffers))
    if patterns is sums and not s.odd():
        s = replace(s, buffers=(), pointers=())
    code, after = sequence(s, s.pick(1, 1, 2), s.pick(1, 4, 6, 8, 10), patterns)
    terms = after.values[len(s.values) :]
    if read_later := (s.buffers + s.others) * (patterns is not sums or s.odd()) + s.workspace * s.odd():
        code += "double rest = 0;\n"
        for buffer in dict.fromkeys(read_later):
            weight = s.pick("data[i]", f"{buffer}[i]")
            code += optional(f"for (long i = 0; i < LEN; i++) rest += {weight} * {buffer}[i];\n")
        terms += ("rest",)
    linear = ["{0}", "{0}", "0.3 * {0}", "{0} / (n + 1)", "{0} * data[1]", "(n > 2 ? {0} : 0.5 * {0})"]
    others = ["sin({0})", "{0} * x[1]", "log(1 + {0} * {0})", "{0} * {1}", "fmax({0}, 0.21)", "({1} > 0.3 ? {0} : {1})"]
    shapes = [s.pick(*others if s.odd() else linear).format(name, s.pick(*terms)) for name in terms]
    return code, " + ".join(optional(shape, "0") for shape in shapes)
