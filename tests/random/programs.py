"""Whole programs: a kernel with run-time sizes, or a map from x and y to y."""

from dataclasses import replace
from itertools import count
from random import Random

from expressions import SMALL, Scope
from kernels import kernel
from reduction import optional
from statements import allocate, block, initialise, statement

ROOM = 400  # elements of x, y and the data; more than LEN + 4 at every size that is tried
PRELUDE = f"""#include <math.h>
#include <stdlib.h>
#include <string.h>
#define LEN ((n + 4) * (m + 4) + 2 * (n + m) + 12)
#define ROOM {ROOM}
#ifndef __cplusplus
double adjit_stop_gradient(double);
#endif
"""
STRUCTS = [
    "struct cell { double v; int tag; double w[2]; double *at; struct cell *next; };\n",
    "static struct cell turn(struct cell c, double a) { c.w[c.tag] = c.v * a; c.v = a; c.tag ^= 1; return c; }\n",
]
PARAMETERS = "long n, long m, const double *x, const double *data"


def length(n: int, m: int) -> int:
    return (n + 4) * (m + 4) + 2 * (n + m) + 12 + 4


def linkage(s: Scope) -> str:
    return s.pick("static", "static __attribute__((noinline))")


def formula(s: Scope, name: str) -> str:
    inner = replace(s, inputs=(), values=("a", "b"))
    early = optional(f"if ({inner.condition()}) return {inner.value(1)};\n") if s.odd() else ""
    return f"{linkage(s)} double {name}(double a, double b) {{\n{early}return {inner.value()};\n}}\n"


def procedure(s: Scope, name: str) -> str:
    inner = s.plus(variables=["a"], buffers=["w"], counters=[("depth", SMALL)], jumps=["return a"])
    body = block(inner, s.pick(0, 1, 1, 2), 2)
    for _ in range(s.pick(0, 0, 1, 1, 2)):
        recursion = f"{name}(n, m, {s.pick('x', 'w')}, data, w, {inner.value(1)}, depth - 1)"
        body += optional(f"if (depth > 0) a = sin({recursion});\n") + block(inner, 0, 1)
    head = f"{linkage(s)} double {name}({PARAMETERS}, double *w, double a, long depth)"
    return f"{head} {{\n{body}return {inner.value(1)};\n}}\n"


def functions(s: Scope, most_procedures: int) -> tuple[str, Scope]:
    code = ""
    for _ in range(s.pick(0, 0, 1, 2)):
        name = s.name("g")
        code += optional(formula(s, name))
        s = s.plus(formulas=[name])
    if len(s.formulas) == 2 and s.chance(0.5):
        code += optional(f"static double (*table[])(double, double) = {{{', '.join(s.formulas)}}};\n")
        code += optional("static double either(double a, double b) { return table[a > 0.1234](a, b); }\n")
        s = s.plus(formulas=["either"])
    for _ in range(s.random.randint(0, most_procedures)):
        name = s.name("h")
        code += optional(procedure(s, name))
        s = s.plus(procedures=[name])
    return code, s


def storage(s: Scope, buffers: int, general: bool) -> tuple[str, str, Scope]:
    """The start and the end of the function. Globals are set here too, so that every call gives the same."""
    start = end = ""
    for _ in range(buffers):
        name = s.name("b")
        declaration, release = allocate(s, name, "LEN + 4")
        if s.chance(0.3) and s.odd():
            declaration, release = f"static double {name}[ROOM];\n", ""
        start += optional(declaration + initialise(s, name, "LEN + 4"))
        end += optional(release)
        s = s.plus(buffers=[name], targets=[name])
    if s.targets and s.chance(0.5):
        start += optional(f"double *p = {s.targets[0]}, *q = {s.targets[-1]} + {s.pick(0, 0, 1, 2, 4)};\n")
        s = (s if general or s.odd() else replace(s, buffers=())).plus(buffers=["p", "q"], pointers=["p", "q"])
    if not general:
        return start, end, s
    start += "double u = x[0], v = x[1], z = 0.5;\n" + "global = x[2];\n" * ("global" in s.variables)
    s = s.plus(variables=["u", "v", "z"])
    if s.chance(0.3):
        start += optional(f"double *alias = {s.condition()} ? &u : {s.pick('&v', *s.buffers)};\n")
        s = s.plus(variables=["(*alias)"])
    if s.targets and s.chance(0.35):
        start += optional(f"struct cell c = {{x[3], 0, {{x[4], 0.2}}, {s.targets[0]}, 0}}, d = c;\n")
        s = s.plus(variables=["c.v", "d.v", "c.w[d.tag]", "d.w[1]"], buffers=["c.at"], pointers=["c.at", "d.at"])
        s = replace(s, has_structs=True)
    return start, end, s


def generate(random: Random) -> str:
    """A program, with the marks that reduction.py reads."""
    general = random.random() < 0.5
    s = Scope(random, count(), random.choice([0.2, 0.4] if general else [0.03, 0.1, 0.25]))
    is_map = s.chance(0.7 if general else 0.1)
    top = PRELUDE + "".join(map(optional, STRUCTS))
    if general and s.chance(0.3):
        top += "static double global;\n"
        s = s.plus(variables=["global"])
    helpers, s = functions(s, 2 * general)
    if is_map:
        s = s.plus(buffers=["y"], targets=["y"])
    start, end, s = storage(s, s.pick(0, 1, 1, 2, 2, 2) if is_map or not general else s.pick(1, 2), general)
    if s.chance(0.2):
        top += f"#ifndef OTHER\n#define OTHER {s.pick('float', 'float', 'long double')}\n#endif\n"
        start += optional("OTHER other[ROOM];\nfor (long i = 0; i < LEN + 4; i++) other[i] = x[i];\n")
        s = s.plus(others=["other"])
    if general:
        body = s.some(12, 18, lambda: statement(s, s.pick(1, 2, 2, 3))) + "double rest = 0;\n"
        for buffer in s.buffers + s.others:
            if s.chance(0.7):
                body += optional(f"for (long i = 0; i < LEN; i++) rest += data[i] * {buffer}[i];\n")
        result = " + ".join(optional(f"{s.number()} * {name}", "0") for name in (*s.variables, "rest"))
    else:
        body, result = kernel(s)
    return finish(s, top, helpers, f"{start}{body}double result = {result};\n{end}", is_map)


def finish(s: Scope, top: str, helpers: str, body: str, is_map: bool) -> str:
    random = s.random
    if not is_map:
        return f"{top}{helpers}double f({PARAMETERS}) {{\n{body}return result;\n}}\n"
    table = ", ".join(f"{random.uniform(-1, 1):.3f}" for _ in range(length(5, 5)))
    top += optional(f"static const double data[] = {{{table}}};\n")
    top += f"{s.pick('static const ', '')}long n = {random.randint(0, 5)}, m = {random.randint(1, 5)};\n"
    return f"{top}{helpers}void f(const double *x, double *y) {{\n{body}y[0] += result;\n}}\n"
