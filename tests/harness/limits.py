#!/usr/bin/env python3
"""Compiles huge and deep functions on a thread with a stack of 1 MiB, in 4 GiB of address space.

Each gradient must agree with differences of its function. Past one of adjit's limits the answer must be ADJIT_LIMIT.
"""

from __future__ import annotations

import argparse
import math
import resource
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path

from bench import isolated
from confine import confine
from engines import SCRATCH, WHOLE, Adjit, Refused, doubles, emit_ir
from growth import GRADIENT, LIBRARY, generated

STACK_BYTES, ADDRESS_BYTES, SECONDS = 1 << 20, 4 << 30, 600
HEAD = "double f(long a, long b, long c, const double *x, const double *data) {\ndouble y = x[0];\n"


def from_c(name: str, text: str) -> Path:
    path = SCRATCH / f"{name}.c"
    SCRATCH.mkdir(parents=True, exist_ok=True)
    path.write_text(f"// flags: -fbracket-depth=100000 -w\n#include <math.h>\n{text}")
    return emit_ir(path, ["-O0", "-fno-math-errno"])


def calls(count: int, twice: bool) -> Path:
    """A chain of functions. If each calls the last one twice, inlining would double the code at every link."""
    body = (
        "a > 1 ? g{j}(a, x) * g{j}(a - 1, x) : g{j}(a, x) + 0.001 * sin(x)" if twice else "g{j}(a, x) + 0.001 * sin(x)"
    )
    links = "".join(f"double g{k + 1}(long a, double x) {{ return {body.format(j=k)}; }}\n" for k in range(count))
    start = "double g0(long a, double x) { return x; }\n"
    return from_c(f"calls-{count}-{twice}", f"{start}{links}{HEAD}return g{count}(a, y); }}")


def nest(depth: int, opening: str) -> Path:
    levels = "".join(f"{opening.format(k=k)} {{\ny += 0.01 * sin(y * x[{k}]);\n" for k in range(depth))
    ends = "y += 0.01 * cos(y);\n}\n" * depth
    return from_c(f"nest-{depth}-{opening.split()[0]}", f"{HEAD}{levels}{ends}return y; }}")


LOOP, BRANCH = "for (long i{k} = 0; i{k} < a; i{k}++)", "if (y < 100 + x[{k}])"
# Each has a maker of its IR, and says whether that is within the limits.
SHAPES: dict[str, tuple[Callable[[], Path], bool]] = {
    "instructions": (partial(generated, "straight", 100_000), True),
    "blocks": (partial(generated, "branches", 40_000), True),
    "functions": (partial(calls, 10_000, False), True),
    "doubling": (partial(calls, 60, True), True),
    "loops": (partial(nest, 30, LOOP), True),
    "branches": (partial(nest, 990, BRANCH), True),
    "too-deep": (partial(nest, 1500, BRANCH), False),
}


def examine(ir: Path) -> str:
    engine = Adjit(LIBRARY)
    engine.load()
    try:
        gradient = engine.compile(ir, ir, GRADIENT, [])
    except Refused as refusal:
        return f"refused: {refusal}"
    start = [0.3 + 0.1 * math.sin(i) for i in range(20_000)]
    data, seed = doubles([0.1] * len(start)), doubles([1])

    def at(step: float) -> tuple[float, float]:
        dx = gradient.shadow(len(start))
        value = gradient.bind(WHOLE, 1, 1, 1, doubles([x + step for x in start]), dx, data, seed)()
        engine.check_entries()
        return value or 0, math.fsum(dx[0])

    slope = (at(1e-7)[0] - at(-1e-7)[0]) / 2e-7
    return "right" if math.isclose(at(0)[1], slope, rel_tol=1e-4) else f"wrong: {at(0)[1]}, not {slope}"


def confined(ir: Path) -> str:
    confine(SECONDS)
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_BYTES, ADDRESS_BYTES))
    threading.stack_size(STACK_BYTES)
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(examine, ir).result()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", default=list(SHAPES), help=", ".join(SHAPES))
    failures = 0
    for name in parser.parse_args().shapes:
        make, is_within = SHAPES[name]
        ir, began = make(), time.perf_counter()
        try:
            verdict = isolated(partial(confined, ir))
        except BrokenProcessPool:
            verdict = "crashed"
        failures += verdict != "right" if is_within else "split the function" not in verdict
        print(f"{name:14}{time.perf_counter() - began:6.1f} s  {verdict}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
