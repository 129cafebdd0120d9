#!/usr/bin/env python3
"""Times the ready calls for second derivatives and for dense Jacobians, over the function, in the fast profile."""

from __future__ import annotations

import ctypes as C
import random
import statistics
from functools import partial
from pathlib import Path

from bench import isolated, keep_pages, least_times, native, strict_primal, uniform
from engines import SCRATCH, Adjit, doubles, emit_ir
from growth import FINISH, IR_FLAGS, KERNELS, LIBRARY, show, sizes_of

RESULT = C.c_size_t(-1)
# Each output is a sum of n / 3 peaks at one point.
PEAKS = """
void f(long n, long m, long unused, const double *x, double *y) {
  for (long i = 0; i < m; i++) {
    double sum = 0;
    for (long k = 0; k < n / 3; k++) {
      const double gap = ((double)i / m - x[3 * k]) * x[3 * k + 1];
      sum += x[3 * k + 2] / (1 + gap * gap);
    }
    y[i] = sum;
  }
}"""


def pointers(sizes: list[int], *arrays: C.Array[C.c_double]) -> tuple[C.Array[C.c_void_p], list[object]]:
    """The arguments as adjit_call takes them, and what must stay alive for that."""
    values = [*map(C.c_long, sizes), *(C.c_void_p(C.addressof(array)) for array in arrays)]
    return (C.c_void_p * len(values))(*map(C.addressof, values)), [*values, *arrays]


def product_over_primal(kernel: Path) -> float:
    keep_pages()
    engine, rng, sizes, ir = Adjit(LIBRARY), random.Random(1), sizes_of(kernel), emit_ir(kernel, IR_FLAGS)
    engine.load()
    x, data, vector, product = (doubles(uniform(kernel, key, rng)) for key in ("x", "data", "x", "x"))
    arguments, _alive = pointers(sizes, x, data)
    function = engine.array_function(ir, 3, RESULT)
    call = partial(engine.call, "adjit_hessian_vector", function, arguments, C.c_size_t(len(x)), vector, product)
    call()
    primals = {"fast": native(kernel, ir, FINISH), "strict": strict_primal(kernel)}
    times = least_times({name: partial(f, *sizes, x, data) for name, f in primals.items()} | {"product": call})
    return times["product"] / min(times["fast"], times["strict"])


def jacobian_over_primal(n: int, m: int) -> float:
    keep_pages()
    source, engine, rng = SCRATCH / "peaks.c", Adjit(LIBRARY), random.Random(1)
    source.write_text(PEAKS)
    engine.load()
    x, y, ir = doubles([rng.random() for _ in range(n)]), doubles([0] * m), emit_ir(source, IR_FLAGS)
    arguments, _alive = pointers([n, m, 0], x, y)
    sizes, matrix = (C.c_size_t(n), C.c_size_t(m)), doubles([0] * (n * m))
    call = partial(
        engine.call, "adjit_jacobian", engine.array_function(ir, 3, C.c_size_t(4)), arguments, *sizes, matrix
    )
    call()
    times = least_times({"primal": partial(native(source, ir, FINISH), n, m, 0, x, y), "jacobian": call})
    return times["jacobian"] / times["primal"]


def matrices() -> None:
    ratios = {kernel.stem: isolated(partial(product_over_primal, kernel)) for kernel in KERNELS}
    show("kernel", "Hv / primal")
    for name, ratio in ratios.items():
        show(name, ratio)
    show("mean", statistics.geometric_mean(ratios.values()))
    show("inputs x outputs", "Jacobian / primal", "for each column")
    for n, m in ((24, 2000), (240, 240)):
        ratio = isolated(partial(jacobian_over_primal, n, m))
        show(f"{n} x {m}", ratio, ratio / n)


SECTIONS = {"Hessian-vector products and Jacobians": matrices}

if __name__ == "__main__":
    matrices()
