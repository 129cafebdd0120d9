#!/usr/bin/env python3
"""Measures the figures in docs/openmp.md, docs/blas.md and docs/solvers.md.

openmp   what a second thread gains a kernel, and its gradient; `share` is the one's gain over the other's,
         and `serial` is the gradient of the same source without -fopenmp
algebra  gradient over primal for a product and a solve, on one thread of OpenBLAS
solvers  gradient over primal for two Newton solves of 100 unknowns
"""

from __future__ import annotations

import argparse
import ctypes as C
import math
import os
import random
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import isolated, keep_pages, least_times, native, tabulate, uniform
from engines import TESTS, WHOLE, Adjit, doubles, emit_ir
from growth import FINISH, GRADIENT, IR_FLAGS, LIBRARY, sizes_of

KERNELS = sorted((TESTS / "bench" / "openmp").glob("*.c"))
TITLES = ["primal 1", "primal 2", "serial", "gradient 1", "gradient 2"]


def measure(kernel: Path) -> dict[str, float]:
    keep_pages()
    openmp, rng, sizes = C.CDLL("libomp.so.5", os.RTLD_GLOBAL), random.Random(1), sizes_of(kernel)
    x, data = (doubles(uniform(kernel, key, rng)) for key in ("x", "data"))
    ir, engine = emit_ir(kernel, [*IR_FLAGS, "-fopenmp"]), Adjit(LIBRARY)
    engine.load()
    serial, parallel = (engine.compile(kernel, each, GRADIENT, FINISH) for each in (emit_ir(kernel, IR_FLAGS), ir))
    dx, seed = serial.shadow(len(x)), doubles([1])

    def on(threads: int, call: Callable[[], object]) -> None:
        openmp.omp_set_num_threads(threads)
        call()

    def slopes(name: str) -> list[float]:
        dx.clear()
        calls[name]()
        engine.check_entries()
        return dx[0]

    calls: dict[str, Callable[[], object]] = {"serial": serial.bind(WHOLE, *sizes, x, dx, data, seed)}
    for threads in (1, 2):
        calls[f"primal {threads}"] = partial(on, threads, partial(native(kernel, ir, FINISH), *sizes, x, data))
        calls[f"gradient {threads}"] = partial(on, threads, parallel.bind(WHOLE, *sizes, x, dx, data, seed))
    times, wanted = least_times(calls), slopes("serial")
    for name in ("gradient 1", "gradient 2"):
        if not all(math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9) for a, b in zip(slopes(name), wanted, strict=True)):
            sys.exit(f"{kernel.stem}: {name} is wrong")
    return times


def openmp() -> None:
    titles = [*(f"{title} ms" for title in TITLES), "primal gain", "gradient gain", "share"]
    print(f"{'kernel':12}" + "".join(f"{title:>15}" for title in titles))
    for kernel in KERNELS:
        times = isolated(partial(measure, kernel))
        primal, gradient = (times[f"{name} 1"] / times[f"{name} 2"] for name in ("primal", "gradient"))
        cells = [*(times[title] * 1e3 for title in TITLES), primal, gradient, gradient / primal]
        print(f"{kernel.stem:12}" + "".join(f"{cell:15.2f}" for cell in cells), flush=True)


def algebra() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    for library in ("libopenblas.so.0", "liblapacke.so.3"):
        C.CDLL(library, os.RTLD_GLOBAL)
    tabulate(sorted((TESTS / "bench" / "algebra").glob("*.c")), [Adjit(LIBRARY)], "strict", GRADIENT)


def solvers() -> None:
    tabulate(sorted((TESTS / "bench" / "solvers").glob("*.c")), [Adjit(LIBRARY)], "fast", GRADIENT)


SECTIONS = {section.__name__: section for section in (openmp, algebra, solvers)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("section", choices=SECTIONS)
    SECTIONS[parser.parse_args().section]()
