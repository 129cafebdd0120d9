"""Time loops around general statements, which are too long for a small limit on the tape."""

from dataclasses import replace
from itertools import count
from random import Random

from expressions import Scope
from programs import PARAMETERS, PRELUDE, STRUCTS, finish, functions, linkage, storage
from reduction import optional
from statements import block, initialise

LIMITS = [20_000, 30_000, 50_000, 80_000]


def move(s: Scope) -> str:
    """The state goes to a new block, which outlives the step."""
    t = s.name("t")
    copy = f"double *{t} = (double *)malloc((LEN + 4) * sizeof(double));\n"
    copy += f"memcpy({t}, moving, (LEN + 4) * sizeof(double));\nfree(moving);\nmoving = {t};\n"
    resize = "moving = (double *)realloc(moving, (LEN + 4 + 9 * (step % 3)) * sizeof(double));\n"
    return f"if ({s.pick('1', 'step % 3', 'step % 7 == 2')}) {{\n{s.pick(copy, copy, resize)}}}\n"


def time_loop(s: Scope, moves: bool, steps: int) -> str:
    inner = s.plus(counters=[("(step % 5)", "5")])
    body = block(inner, s.pick(1, 1, 2), 4) + block(inner, 0)
    if s.chance(0.3):
        body += optional(f"if (step % 4 == 0 && rand() % 3) {{\n{block(inner, 0, 2)}}}\n")
    if s.chance(0.2):
        body += optional(f"if (sin({inner.leaf()}) > 1.5) abort();\n")
    if moves:
        body += optional(move(s))
    if s.chance(0.35):
        return f"for (long step = 0; step < {steps} + n; step++) {{\n{body}}}\n"
    advance = f"now += 1 + 0.3 * sin({inner.leaf()});\nstep++;\n"
    return f"{{\nlong step = 0;\ndouble now = 0;\nwhile (now < {steps}.123) {{\n{body}{advance}}}\n}}\n"


def callee(s: Scope, name: str) -> str:
    inner = s.plus(variables=["a"], buffers=["w", "own"])
    start = "double own[LEN + 4];\n" + initialise(s, "own", "LEN + 4")
    loop = time_loop(inner, False, s.pick(12, 40))
    return f"{linkage(s)} double {name}({PARAMETERS}, double *w, double a) {{\n{start}{loop}return a + own[1];\n}}\n"


def generate(random: Random) -> str:
    s = Scope(random, count(), random.choice([0.1, 0.3]))
    top = PRELUDE + "".join(map(optional, STRUCTS))
    helpers, s = functions(s, 1)
    has_callee, moves, is_map = s.chance(0.35), s.chance(0.5), s.chance(0.3)
    if has_callee:
        helpers += callee(s, "settle")
    if is_map:
        s = s.plus(buffers=["y"], targets=["y"])
    start, end, s = storage(s, s.pick(1, 1, 2), True)
    # No other pointer may be left behind when it moves.
    if moves:
        is_global = s.chance(0.3)
        top += "static double *moving;\n" * is_global
        start += f"{'double *' * (not is_global)}moving = (double *)malloc((LEN + 4) * sizeof(double));\n"
        start += initialise(s, "moving", "LEN + 4")
        end += "free(moving);\n"
    mover = replace(s, pointers=()).plus(buffers=["moving"] * 2) if moves else s
    call = f"u = sin(settle(n, m, x, data, {s.pick(*s.targets)}, u));\n" if has_callee and s.targets else ""
    body = "srand(1);\n"
    for _ in range(s.pick(1, 1, 2)):
        loop = time_loop(s.pick(mover, mover, s), moves, s.pick(30, 60, 100))
        if call and s.chance(0.5):
            loop = s.pick(call, f"for (long round = 0; round < 3 + n; round++) {{\n{call}{block(s, 0, 1)}}}\n")
        body += optional(loop) + block(s, 1, 2)
    body += "double rest = 0;\n"
    for buffer in dict.fromkeys(s.buffers + mover.buffers):
        body += optional(f"for (long i = 0; i < LEN; i++) rest += data[i] * {buffer}[i];\n")
    result = " + ".join(optional(f"{s.number()} * {name}", "0") for name in (*s.variables, "rest"))
    return finish(s, top, helpers, f"{start}{body}double result = {result};\n{end}", is_map)
