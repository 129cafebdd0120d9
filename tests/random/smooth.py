"""Kernels that are smooth by construction, but are written with kinks and shortcuts, for points with zeros and ties.

Each such construct has two definitions. adjit gets the one that a program would have, and the oracle, which
is compiled as C++, gets the plain formula.
"""

from dataclasses import replace
from itertools import count
from random import Random

from expressions import Scope
from programs import PARAMETERS, PRELUDE
from reduction import optional
from statements import allocate

MARK = "// Try zeros and ties.\n"
LARGER = ["fmax(a, b)", "fmax(b, a)", "(a > b ? a : b)", "(a >= b ? a : b)", "(a < b ? b : a)", "-fmin(-a, -b)"]
LARGER += ["(b + fmax(a - b, 0))", "(a + fdim(b, a))", "(0.5 * (a + b + fabs(a - b)))"]
GAP = ["fabs(a - b)", "fabs(b - a)", "(a > b ? a - b : b - a)", "(fmax(a, b) - fmin(a, b))", "fmax(a - b, b - a)"]
SIGNED = ["copysign({0}, a)", "(a < 0 ? -{0} : {0})", "(a > 0 ? {0} : -{0})", "((a > 0) - (a < 0)) * {0}"]
UNARY = ["sin({0})", "cos({0})", "(-{0})", "({0} * {0})", "(0.5 * {0})"]
BINARY = ["({0} * {1})", "(0.5 * ({0} + {1}))", "(0.5 * ({0} - {1}))"]


def coordinate(random: Random) -> float:
    """Most inputs are one of a few numbers, so that many are zero, one, or equal to another."""
    return random.choice([0, 0, 0, 1, 1, 0.5, -0.5]) if random.random() < 0.8 else random.uniform(-1, 1)


def formula(s: Scope) -> tuple[str, str]:
    """A body as a program would have it, and the same function of `a` and `b` as one expression."""
    larger, gap = s.pick(*LARGER), s.pick(*GAP)
    return s.pick(
        (f"return 0.5 * ({larger} + log1p(exp(-{gap})));", "0.5 * log(exp(a) + exp(b))"),
        (f"return 0.5 * ({larger} - 0.5 * {gap});", "0.25 * (a + b)"),
        (f"return b * {s.pick(*SIGNED).format('tanh(fabs(a))')};", "b * tanh(a)"),
        ("if (a > 0) return sin(a) * b;\nif (a < 0) return -sin(-a) * b;\nreturn 0;", "sin(a) * b"),
        ("if (a == 0 || b == 0) return 0;\nreturn sin(a * b);", "sin(a * b)"),
        ("if (a == 1) return b;\nif (b == 1) return a;\nreturn a * b;", "a * b"),
        ("if (a == 0 && b == 1) return 1;\nreturn b * cos(a) + 0.5 * sin(a);", "b * cos(a) + 0.5 * sin(a)"),
        ("return a == b ? sin(a) : sin(0.25 * a + 0.75 * b);", "sin(0.25 * a + 0.75 * b)"),
    )


def routine(s: Scope) -> tuple[str, str]:
    """The same for one that changes n elements of `to`, given `a` and `from`."""
    each = "for (long i = 0; i < n; i++)"
    add, scale = f"{each} to[i] += 0.5 * a * from[i];", f"{each} to[i] *= a;"
    blend = f"{each} to[i] = 0.5 * (a * to[i] + (1 - a) * from[i]);"
    halve = f"{each} to[i] *= 0.5;"
    return s.pick(
        (f"if (a == 0) return;\n{add}", add),
        (f"{each} if (from[i] != 0) to[i] += 0.5 * a * from[i];", add),
        (f"if (a != 1) {scale}", scale),
        (f"if (a == 0) memset(to, 0, n * sizeof *to);\nelse if (a != 1) {scale}", scale),
        (f"if (a == 1) {{\n{halve}\nreturn;\n}}\n{blend}", blend),
    )


def define(head: str, written: str, plain: str) -> str:
    return f"static {head} {{\n#ifdef __cplusplus\n{plain}\n#else\n{written}\n#endif\n}}\n"


def value(s: Scope, depth: int = 2) -> str:
    if depth == 0 or s.chance(0.2):
        return optional(s.leaf(), "0.37")
    a, b = value(s, depth - 1), value(s, depth - 1)
    return optional(s.pick(*s.pick(UNARY, BINARY, [f"{name}({{0}}, {{1}})" for name in s.formulas])).format(a, b), a)


def statement(s: Scope, depth: int) -> str:
    if depth and s.chance(0.4):
        header, inner = replace(s, oddity=0).loop()
        return f"{header}{inner.some(1, 2, lambda: statement(inner, depth - 1))}}}\n"
    if s.chance(0.35):
        name, length, factor = s.pick(*s.procedures), s.pick("n", "m"), value(s, 1)
        return f"{name}({length}, {factor}, {s.pick(*s.inputs, *s.buffers)}, {s.pick(*s.buffers)});\n"
    return f"{s.place()} = {s.pick(*s.formulas)}({value(s, 1)}, {value(s, 1)});\n"


def generate(random: Random) -> str:
    """A program, with the marks that reduction.py reads."""
    s = Scope(random, count(), 0, variables=("u", "v"), buffers=("p", "q"))
    top = MARK + PRELUDE
    for name in [s.name("g") for _ in range(3)]:
        written, plain = formula(s)
        top += define(f"double {name}(double a, double b)", written, f"return {plain};")
        s = s.plus(formulas=[name])
    for name in [s.name("h") for _ in range(2)]:
        top += define(f"void {name}(long n, double a, const double *from, double *to)", *routine(s))
        s = s.plus(procedures=[name])
    (first, free_first), (second, free_second) = (allocate(s, name, "LEN") for name in s.buffers)
    start = f"double u = x[0], v = x[1];\n{first}{second}for (long i = 0; i < LEN; i++) p[i] = x[i], q[i] = x[i + 1];\n"
    body = s.some(3, 6, lambda: statement(s, 2))
    end = f"for (long i = 0; i < LEN; i++) u += 0.3 * p[i] + data[i] * q[i];\n{free_first}{free_second}"
    return f"{top}double f({PARAMETERS}) {{\n{start}{body}{end}return u + 0.7 * v;\n}}\n"
