"""Sums that may be fused with their replay: through calls, over temporaries, and into the caller's memory.

Each pattern has forms that allow the fusion and forms that forbid it. A pattern returns its code, and the
values that the code leaves in scope.
"""

from dataclasses import replace
from itertools import count
from random import Random

from expressions import SMALL, Scope
from kernels import Piece, term, twist
from programs import PARAMETERS, PRELUDE, length
from reduction import optional
from statements import initialise

CALLEE = f"static __attribute__((noinline)) double {{}}({PARAMETERS}, double *w, double a, long depth)"
# A draw that is made twice, or never, changes all later ones.
DRAW = """static unsigned state;
static __attribute__((noinline)) double draw(void) { return 0.001 * (long)((state = state * 69069u + 1) >> 22); }
"""
EARLY = ["{0}", "{0}", "0.3 * {0}", "{0} / (n + 1)", "{0} * data[1]", "(n > 2 ? {0} : 0.5 * {0})", "({0} - 0.5 * {1})"]
LATE = ["log(1 + {0} * {0})", "0.1 * {0} * {0}", "{0} * x[1]", "0.1 * {0} * {1}", "({1} > 0.3 ? {0} : {1})"]


def shaped(s: Scope, value: str, others: list[str], late: float) -> str:
    """A function of the value, whose slope is known either before the value or only after it."""
    return s.pick(*LATE if s.chance(late) else EARLY).format(value, s.pick(*others))


def call(s: Scope, name: str, depth: str) -> str:
    source = s.pick(*s.workspace) if s.odd() else "x"
    return f"{name}(n, m, {source}, data, {s.pick(*s.workspace)}, {s.value(1)}, {depth})"


def effect(s: Scope) -> str:
    place = f"{s.pick(*s.workspace)}[{s.index()}]"
    return s.pick(f"{place} = {s.value(1)};\n", f"{place} = 0.25;\n", "a += draw();\n", f"a += {place};\n")


def callee(s: Scope, name: str) -> str:
    """It may store, draw, loop, and call itself or an earlier one."""
    s = s.plus(variables=["a"], workspace=["w"], counters=[("depth", SMALL)])
    start, before, after = (optional(effect(s)) if s.odd() else "" for _ in range(3))
    code, values = (temporaries if s.odd() else loop)(replace(s, procedures=())) if s.chance(0.35) else ("", [])
    calls = [call(s, s.pick(name, name, *s.procedures), "depth - 1") for _ in range(s.pick(0, 1, 2, 2))]
    if calls and s.chance(0.3):
        k, total = s.name("k"), s.name("s")
        code += f"double {total} = 0;\nfor (long {k} = 0; {k} < depth; {k}++) {total} += x[{k}] * {calls.pop()};\n"
        values = [*values, total]
    for text in calls:
        values = [*values, s.name("r")]
        code += f"double {values[-1]} = {text};\n"
    terms = [f"{s.pick('0.5', s.leaf())} * {shaped(s, value, values, s.oddity)}" for value in values]
    base = f"if (depth <= 0) {{\n{optional(effect(s)) * s.odd()}return {s.value()};\n}}\n"
    result = " + ".join([s.value(1), *(optional(text, "0") for text in terms)])
    return f"{CALLEE.format(name)} {{\n{start}{base}{before}{code}{after}return {result};\n}}\n"


def repeat(s: Scope) -> tuple[str, Scope]:
    """A loop up to its brace, whose count may be unknown when it starts."""
    if s.chance(0.7):
        return s.loop(s.pick("n", "n", "m"))
    i = s.name("i")
    inner = s.plus(counters=[(i, "n")])
    test = s.pick(f"data[{i}] < 0.8123", f"x[{i}] > -0.8123", "draw() < 0.9005", f"{i} * {i} < 3 * m")
    return f"long {i} = -1;\nwhile (++{i} < n && {test}) {{\n", inner


def recurrence(s: Scope, u: str) -> str:
    j = s.name("j")
    step = s.plus(counters=[(j, "m")]).leaf()
    return f"for (long {j} = 0; {j} < m; {j}++) {u} = 0.7 * {u} + 0.3 * {step} / (1.5 + {u} * {u});\n"


def loop(s: Scope) -> Piece:
    sums, last, u = [s.name("s") for _ in range(s.pick(1, 1, 2))], s.name("last"), s.name("u")
    header, inner = repeat(s)
    body = f"double {u} = {inner.value(1)}{' * draw()' * s.odd()};\n" + optional(recurrence(inner, u)) * s.chance(0.5)
    if s.procedures and s.chance(0.7):
        text = call(inner, s.pick(*s.procedures), s.pick("0", "1", "2", "m % 3"))
        body += optional(f"{sums[0]} += {shaped(inner, text, [u], s.oddity)};\n")
    inner = inner.plus(values=[u])
    steps = [f"{sums[-1]} += {u};\n", *(term(inner, total) for total in sums), *[twist(inner, sums, last)] * s.odd()]
    declarations = "".join(f"double {name} = 0;\n" for name in [*sums, last])
    return declarations + optional(f"{header}{body}{''.join(map(optional, steps))}}}\n"), sums + [last] * s.odd()


def chains(s: Scope) -> Piece:
    """A sum of recurrences without library calls, which runs twice if its adjoint comes late."""
    total, last, u = s.name("s"), s.name("last"), s.name("u")
    header, inner = s.loop("n")
    body = f"double {u} = {inner.leaf()}{' * draw()' * s.odd()};\n{recurrence(inner, u)}{total} += 0.3 * {u};\n"
    body += optional(twist(inner, [total], last)) * s.odd()
    result = shaped(s, total, [total], 0.7)
    return f"double {total} = 0, {last} = 0;\n{optional(header + body + '}' + chr(10))}", [f"({result})"]


def temporary(s: Scope, t: str, size: str) -> tuple[str, str]:
    """Its declaration and its release."""
    malloc, calloc = f"(double *)malloc({size} * sizeof(double))", f"(double *)calloc({size}, sizeof(double))"
    return s.pick(
        (f"double *{t} = {malloc};\n", f"free({t});\n"),
        (f"double *{t} = {calloc};\n", f"free({t});\n"),
        (f"double *{t} = m > 0 ? {s.pick(malloc, calloc)} : 0;\n", f"if ({t}) free({t});\n"),
        (f"double {t}_[4], *{t} = m > 4 ? {malloc} : {t}_;\n", f"if ({t} != {t}_) free({t});\n"),
        *[(f"double {t}[{size}];\n", "")] * 2,
    )


def temporaries(s: Scope) -> Piece:
    """Each iteration has a block of at least m elements, which the next may inherit."""
    total, t, kept, j = (s.name(prefix) for prefix in ("s", "t", "kept", "j"))
    header, inner = repeat(s)
    i, row = inner.counters[-1][0], inner.plus(counters=[(j, "m")])
    size, each = s.pick("(m + 1)", "(m + 1)", f"(m + 2 - {i} % 2)"), f"for (long {j} = 0; {j} < m; {j}++) "
    declaration, release = temporary(s, t, size)
    is_zero, can_move = "calloc" in declaration, release == f"free({t});\n"
    guard = f"if ({row.condition()}) " * (is_zero and s.chance(0.5))
    fill = f"{each}{guard}{t}[{j}] {'+=' if is_zero else '='} {row.value(1)};\n"
    if can_move and s.chance(0.25):
        fill += optional(f"{t} = (double *)realloc({t}, {s.pick(size, '(m + 1)', '(m + 9)')} * sizeof(double));\n")
    if can_move and s.chance(0.4):
        fill += optional(f"if ({kept}) {each}{t}[{j}] += 0.5 * {kept}[m - 1 - {j}] * {row.leaf()};\n")
        inherit = f"free({kept}), {kept} = {t};\n"
        release = s.pick(inherit, f"if ({inner.condition()}) {inherit}else {release}")
    use = f"{each}{total} += 0.3 * {t}[m - 1 - {j}] * {row.plus(values=[f'{t}[{j}]']).value(1)};\n"
    leave = f"if ({inner.condition()}) {{\n{release}{s.pick('break', 'continue')};\n}}\n" * s.odd()
    body = f"{declaration}{fill}{optional(leave)}{use}{release}"
    if s.odd():
        body = f"if ({s.pick(inner.condition(), 'n > m')}) {{\n{body}}}\n"
    code = f"{header}{body}}}\n" + optional(f"if ({kept}) {each}{total} += sin({kept}[{j}]);\n")
    code = f"{{\ndouble *{kept} = 0;\n{code}free({kept});\n}}\n"
    return f"double {total} = 0;\n" + optional(s.loop(SMALL)[0] + code + "}\n" if s.odd() else code), [total]


def lone_call(s: Scope) -> Piece:
    result = s.name("r")
    return f"double {result} = {optional(call(s, s.pick(*s.procedures), s.pick('2', '3', 'n % 4')), '0')};\n", [result]


def store(s: Scope, value: str) -> str:
    """To y, which may overlap x. What follows may read it back."""
    place = f"y[{s.pick(0, 1, 2, 3, 'n')}]"
    guard = f"if ({s.pick('n > 2', 'm > 2', s.condition())}) " * s.chance(0.25)
    again = s.pick(f"y[4] = {s.pick('x', 'y')}[{s.pick(0, 1, 3)}] * 0.5;\n", f"{place} = 0.25;\n", "y[5] = draw();\n")
    return optional(f"{guard}{place} {s.pick('=', '=', '=', '+=')} {value};\n") + optional(again) * s.odd()


def generate(random: Random) -> str:
    """A program, with the marks that reduction.py reads."""
    s, top = Scope(random, count(), random.choice([0.03, 0.1, 0.25])), PRELUDE + DRAW
    for _ in range(s.pick(0, 0, 1, 1, 2)):
        name = s.name("h")
        top += callee(s, name)
        s = s.plus(procedures=[name])
    is_map, late, s = s.chance(0.4), s.pick(0, 0, 0, 0.6), s.plus(workspace=["w"])
    body, values = f"double w[ROOM];\nstate = 1;\n{initialise(s, 'w', 'LEN + 4')}", []
    for _ in range(s.pick(1, 1, 1, 2, 3)):
        code, left = s.pick(loop, loop, chains, temporaries, *[lone_call] * 2 * len(s.procedures))(s)
        body, values = body + code + optional(store(s, left[0])) * (is_map and s.odd()), values + left
    if s.odd():
        body += "double rest = draw();\nfor (long i = 0; i < LEN; i++) rest += data[i] * w[i];\n"
        values.append("rest")
    ends = [shaped(s, value, values, late) for value in values]
    if not is_map:
        return f"{top}double f({PARAMETERS}) {{\n{body}return {' + '.join(optional(end, '0') for end in ends)};\n}}\n"
    table = ", ".join(f"{random.uniform(-1, 1):.3f}" for _ in range(length(5, 5)))
    sizes = f"{random.randint(2, 5)}, {random.randint(1, 5)}"
    top += f"static const double data[] = {{{table}}};\nlong sizes[] = {{{sizes}}};\n"
    body = f"const long n = sizes[0], m = sizes[1];\n{body}"
    return f"{top}void f(const double *x, double *y) {{\n{body}{''.join(store(s, end) for end in ends)}}}\n"
