#!/usr/bin/env python3
"""Measures how adjit's tape, run time and compile time grow with the problem, in the fast profile.

tape          bytes that the tape takes from malloc in a first gradient, and allocations in a second
checkpoints   the ode kernel over many steps, in a limited tape
work          gradient over primal, at each kernel's `sizes` and at its `larger` ones
instructions  compile time of generated functions
width         compile time of the kernels
"""

from __future__ import annotations

import argparse
import ctypes as C
import math
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import PARAMETERS, PROFILES, isolated, keep_pages, least_times, native, strict_primal, uniform
from engines import BUILD, CLANG, SCRATCH, TESTS, WHOLE, Adjit, Request, build, doubles, emit_ir, words

LIBRARY = BUILD / "libadjit.so"
KERNELS = sorted((TESTS / "bench").glob("*.c"))
STEPPING = ("gaussian_process", "ode", "recurrent", "stencil")  # the others are sums over their first size
IR_FLAGS, FINISH = PROFILES["fast"]
GRADIENT = Request("Reverse", 1, "double", PARAMETERS)


def show(label: str, *cells: object) -> None:
    texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"{label:18}" + "".join(f"{text:>19}" for text in texts), flush=True)


def sizes_of(kernel: Path, key: str = "sizes") -> list[int]:
    return [int(word) for word in words(kernel, key)]


class Problem:
    """A kernel's primal and gradient, with inputs for ten times its sizes."""

    def __init__(self, kernel: Path, tape_limit: int = 0) -> None:
        ir, rng = emit_ir(kernel, IR_FLAGS), random.Random(1)
        self.x, self.data = (doubles(uniform(kernel, key, rng, 10)) for key in ("x", "data"))
        self.engine = Adjit(LIBRARY, tape_limit)
        self.engine.load()
        self.derivative = self.engine.compile(kernel, ir, GRADIENT, FINISH)
        self.dx = self.derivative.shadow(len(self.x))
        self.function = native(kernel, ir, FINISH)

    def primal(self, sizes: list[int]) -> Callable[[], object]:
        return partial(self.function, *sizes, self.x, self.data)

    def gradient(self, sizes: list[int]) -> Callable[[], object]:
        return self.derivative.bind(WHOLE, *sizes, self.x, self.dx, self.data, doubles([1]))

    def slopes(self, sizes: list[int]) -> list[float]:
        self.dx.clear()
        self.gradient(sizes)()
        self.engine.check_entries()
        return self.dx[0]

    def allocations(self, sizes: list[int]) -> tuple[int, int, int]:
        """Those that aren't the tape's, those that are, and their bytes. Needs allocations.c preloaded."""
        counts, entry = (C.c_size_t * 3)(), C.c_void_p(self.derivative.entries[WHOLE])
        C.CDLL(None).count_gradient(counts, entry, (C.c_long * 3)(*sizes), self.x, self.dx.memory, self.data)
        self.engine.check_entries()
        return counts[0], counts[1], counts[2]


def heap_use(kernel: Path, factor: int) -> tuple[int, int, int]:
    problem, sizes = Problem(kernel), sizes_of(kernel)
    sizes[0] *= factor
    _, _, tape_bytes = problem.allocations(sizes)
    others, for_tape, _ = problem.allocations(sizes)
    return tape_bytes, for_tape, others


def tape() -> None:
    if not hasattr(C.CDLL(None), "count_gradient"):  # only in a process of its own, as it slows malloc
        source = Path(__file__).with_name("allocations.c").resolve()
        counter = build([CLANG, "-O2", "-shared", "-fPIC", "-D_GNU_SOURCE", str(source)], [source], ".so")
        subprocess.run([sys.executable, __file__, "tape"], env=os.environ | {"LD_PRELOAD": str(counter)}, check=True)
        return
    show("kernel", "tape bytes", "at 10x first size", "warm: for tape", "warm: others")
    for kernel in KERNELS:
        tape_bytes, for_tape, others = isolated(partial(heap_use, kernel, 1))
        longer = "-" if kernel.stem in STEPPING else isolated(partial(heap_use, kernel, 10))[0]
        show(kernel.stem, tape_bytes, longer, for_tape, others)


def time_steps() -> None:
    keep_pages()
    ode, many = TESTS / "bench" / "ode.c", 100_000
    n, few, _ = sizes_of(ode)
    free, tight, limited = Problem(ode), Problem(ode, 256 << 10), Problem(ode, 64 << 20)
    # The system is chaotic, so gradients can be compared only over few steps.
    for got, wanted in zip(tight.slopes([n, few, 0]), free.slopes([n, few, 0]), strict=True):
        if not math.isclose(got, wanted, rel_tol=1e-9, abs_tol=1e-9):
            sys.exit("the checkpointed gradient is wrong")
    times = least_times({"few": free.gradient([n, few, 0]), "many": limited.gradient([n, many, 0])})
    limited.engine.check_entries()
    show("ode", "steps", "us per step", "ratio")
    show("no limit", few, times["few"] / few * 1e6)
    show("64 MiB", many, times["many"] / many * 1e6, times["many"] / many / (times["few"] / few))


def checkpoints() -> None:
    isolated(time_steps)


def slowdowns(kernel: Path) -> list[float]:
    keep_pages()
    problem, strict, ratios = Problem(kernel), strict_primal(kernel), []
    for sizes in (sizes_of(kernel), sizes_of(kernel, "larger")):
        primals = {"fast": problem.primal(sizes), "strict": partial(strict, *sizes, problem.x, problem.data)}
        times = least_times(primals | {"gradient": problem.gradient(sizes)})
        problem.engine.check_entries()
        ratios.append(times["gradient"] / min(times["fast"], times["strict"]))
    return ratios


def work() -> None:
    show("kernel", "gradient/primal", "at 10x the work", "growth")
    for kernel in KERNELS:
        usual, larger = isolated(partial(slowdowns, kernel))
        show(kernel.stem, usual, larger, larger / usual)


def compile_ms(source: Path, ir: Path, request: Request) -> float:
    """The least of up to three compilations, or as many as start within two seconds."""
    engine, times = Adjit(LIBRARY), list[float]()
    engine.load()
    while len(times) < 3 and sum(times) < 2:
        began = time.perf_counter()
        engine.compile(source, ir, request, FINISH)
        times.append(time.perf_counter() - began)
    return min(times) * 1e3


# Each piece ends in the block end{k}, and makes %v{k} from %v{j}, which is the piece's before it.
SHAPES = {
    "straight": """
        %p{k} = getelementptr inbounds double, ptr %x, i64 {k}
        %x{k} = load double, ptr %p{k}
        %q{k} = getelementptr inbounds double, ptr %data, i64 {k}
        %d{k} = load double, ptr %q{k}
        %m{k} = fmul fast double %v{j}, %x{k}
        %s{k} = fadd fast double %m{k}, %d{k}
        %t{k} = call fast double @llvm.sin.f64(double %s{k})
        %u{k} = fmul fast double %t{k}, %s{k}
        %v{k} = fsub fast double %u{k}, %x{k}
        br label %end{k}
      end{k}:""",
    "loops": """
        %row{k} = getelementptr inbounds double, ptr %x, i64 {k}
        br label %loop{k}
      loop{k}:
        %i{k} = phi i64 [0, %end{j}], [%next{k}, %loop{k}]
        %s{k} = phi double [%v{j}, %end{j}], [%v{k}, %loop{k}]
        %p{k} = getelementptr inbounds double, ptr %row{k}, i64 %i{k}
        %x{k} = load double, ptr %p{k}
        %m{k} = fmul fast double %x{k}, %v{j}
        %q{k} = getelementptr inbounds double, ptr %data, i64 %i{k}
        %d{k} = load double, ptr %q{k}
        %h0.{k} = fsub fast double %m{k}, %d{k}
"""
    + "".join(
        f"""\
        %g{n}.{{k}} = fmul fast double %h{n}.{{k}}, %x{{k}}
        %h{n + 1}.{{k}} = fadd fast double %g{n}.{{k}}, {n}.5
"""
        for n in range(8)
    )
    + """\
        %t{k} = fmul fast double %h8.{k}, %x{k}
        %v{k} = fadd fast double %s{k}, %t{k}
        %next{k} = add nuw nsw i64 %i{k}, 1
        %more{k} = icmp slt i64 %next{k}, %a
        br i1 %more{k}, label %loop{k}, label %end{k}
      end{k}:""",
    "branches": """
        %p{k} = getelementptr inbounds double, ptr %x, i64 {k}
        %x{k} = load double, ptr %p{k}
        %above{k} = fcmp fast ogt double %v{j}, %x{k}
        br i1 %above{k}, label %then{k}, label %else{k}
      then{k}:
        %t{k} = call fast double @llvm.sin.f64(double %v{j})
        %u{k} = fmul fast double %t{k}, %x{k}
        br label %end{k}
      else{k}:
        %q{k} = getelementptr inbounds double, ptr %data, i64 {k}
        %d{k} = load double, ptr %q{k}
        %e{k} = fmul fast double %v{j}, %d{k}
        br label %end{k}
      end{k}:
        %v{k} = phi double [%u{k}, %then{k}], [%e{k}, %else{k}]""",
}


def generated(shape: str, size: int) -> Path:
    piece = SHAPES[shape]
    count = size // sum(not line.endswith(":") for line in piece.strip().splitlines())
    path = SCRATCH / f"{shape}-{size}.ll"
    SCRATCH.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "define double @f(i64 %a, i64 %b, i64 %c, ptr %x, ptr %data) {\nend0:\n%v0 = load double, ptr %x"
        + "".join(piece.format(j=k, k=k + 1) for k in range(count))
        + f"\nret double %v{count}\n}}\n"
    )
    return path


def instructions() -> None:
    show("compile ms", "5,000 instructions", "50,000", "ratio")
    for shape in SHAPES:
        paths = (generated(shape, size) for size in (5_000, 50_000))
        small, large = (isolated(partial(compile_ms, path, path, GRADIENT)) for path in paths)
        show(shape, small, large, large / small)


def width() -> None:
    widths = (1, 8, 32, 256)
    show("mean compile ms", *(f"width {lanes}" for lanes in widths))
    for mode in ("Reverse", "Forward"):
        means = []
        for lanes in widths:
            request = Request(mode, lanes, "double", PARAMETERS)
            jobs = (partial(compile_ms, kernel, emit_ir(kernel, IR_FLAGS), request) for kernel in KERNELS)
            means.append(statistics.geometric_mean(map(isolated, jobs)))
        show(mode, *means)


SECTIONS = {section.__name__: section for section in (tape, checkpoints, work, instructions, width)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("section", choices=SECTIONS)
    SECTIONS[parser.parse_args().section]()
