"""Passes over a buffer in place, as filters and factorisations make them.

Two sweeps are a distance apart that only the run knows, and which may be zero. Every index stays below
6 * n + 28, 6 * m + 28 or (n + 2) * (m + 2) + 4, and so within LEN.
"""

from collections.abc import Callable
from dataclasses import replace

from expressions import Scope
from reduction import optional

# A loop's header, the scope inside, and the index of each sweep for a member of an element.
Sweeps = tuple[str, Scope, Callable[[int], str], Callable[[int], str], int]


def delayed(s: Scope, extent: str, other: str, step: str) -> Sweeps:
    """The loop starts at the delay, so that cancels in one index."""
    i, lag = s.name("i"), s.pick(other, f"({other} + 1)", f"({step} + 1)", f"({other} + {step})")
    header = s.pick(
        f"{i} = {lag}; {i} < {extent}; {i}++",
        f"{i} = {lag}; {i} < {lag} + {extent}; {i}++",
        f"{i} = {lag} + {extent}; {i} >= {lag}; {i}--",
    )
    ahead = s.pick(i, i, i, f"{extent} + {lag} - {i}")
    behind = s.pick(f"{i} - {lag}", f"{i} - {lag}", f"2 * ({i} - {lag})", f"{i} - {lag} + {other}")
    return f"for (long {header}) {{\n", s, lambda k: f"{ahead} + {k}", lambda k: f"{behind} + {k}", 1


def rows(s: Scope, extent: str, other: str, step: str) -> Sweeps:
    """Two rows of a matrix whose elements have several members, or gaps."""
    i, stride = s.name("i"), s.pick(1, 2, 2, 2, 3)
    count = 2 if stride == 3 else 3
    first, second = f"{step} % {count}", s.pick(f"({step} + {other}) % {count}", f"{other} % {count}", count - 1)
    header = s.pick(*[f"{i} = 0; {i} < {extent}; {i}++"] * 3, f"{i} = {extent}; {i}-- > 0;")

    def row(number: object) -> Callable[[int], str]:
        return lambda k: f"({number}) * {stride} * {extent} + {stride} * {i} + {k}"

    inner = s.plus(counters=[(i, extent)])
    return f"for (long {header}) {{\n", inner, row(first), row(second), s.pick(stride, stride, 1)


def columns(s: Scope, extent: str, other: str, step: str) -> Sweeps:
    """Only the run knows the stride."""
    header, inner = s.loop(extent)
    i, own = inner.counters[-1]
    stride = other if own == extent else "1"
    return header, inner, lambda k: f"{i} * {stride} + {step} % 3", lambda k: f"{i} * {stride} + {k + 1}", 1


def update(s: Scope, a: str, b: str) -> str:
    t, factor = s.name("t"), s.pick(s.number(), s.leaf())
    swap = f"double {t} = {a};\n{a} = {b};\n{b} = {s.pick(t, t, f'{t} * {factor}')};\n"
    rotation = f"double {t} = {a};\n{a} = 0.8 * {t} + 0.6 * {b};\n{b} = 0.8 * {b} - 0.6 * {t};\n"
    return s.pick(
        *[swap] * 3,
        rotation,
        f"{a} = sin({b});\n",
        f"{a} = {s.leaf()} + 0.5 * {factor} * {b};\n",
        f"{a} -= 0.3 * {factor} * {b};\n",
        f"{a} *= cos({b});\n",
    )


def in_place(s: Scope, depth: int) -> tuple[str, list[str]]:
    if not s.buffers:
        return "", []
    first, step = s.pick(*s.buffers), s.name("step")
    second = s.pick(first, first, first, *s.buffers)
    extent, other = s.pick(("n", "m"), ("m", "n"))
    plain = replace(s, buffers=(), others=(), counters=())
    header, inner, one, another, members = s.pick(delayed, delayed, rows, rows, rows, columns)(
        plain, extent, other, step
    )
    body = "".join(optional(update(inner, f"{first}[{one(k)}]", f"{second}[{another(k)}]")) for k in range(members))
    steps = s.pick(1, 3, f"2 + {other} % 2", f"2 + {other} % 2")
    return optional(f"for (long {step} = 0; {step} < {steps}; {step}++) {{\n{header}{body}}}\n}}\n"), []
