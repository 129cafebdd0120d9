#!/usr/bin/env python3
"""Checks the full Jacobian of every case, in every configuration. docs/testing.md has the case format."""

from __future__ import annotations

import argparse
import ctypes as C
import math
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from confine import confine
from engines import (
    BUILD,
    RECORD,
    REPLAY,
    TESTS,
    WHOLE,
    Adjit,
    Derivative,
    Refused,
    Request,
    doubles,
    emit_ir,
    header,
    native_library,
    runtime_folders,
    words,
)

SUFFIXES = {".c", ".cpp", ".rs", ".f90", ".ll"}
SECONDS, BYTES = int(os.environ.get("CONFORMANCE_SECONDS", 60)), 8 << 30
LEVELS = {"O0": ["-O0", "-g"], "O2": ["-O2"], "O3": ["-O3", "-march=native", "-ffast-math", "-fno-finite-math-only"]}
# name: (level of the input IR, mode, width, whether one recording serves every replay)
CONFIGS = {
    "reverse": ("O2", "Reverse", 1, False),
    "forward": ("O2", "Forward", 1, False),
    "reverse-O0": ("O0", "Reverse", 1, False),
    "forward-O0": ("O0", "Forward", 1, False),
    "reverse-O3": ("O3", "Reverse", 1, False),
    "forward-O3": ("O3", "Forward", 1, False),
    "split": ("O2", "ReverseSplit", 1, False),
    "reverse-w3": ("O2", "Reverse", 3, False),
    "forward-w8": ("O2", "Forward", 8, False),
    "split-w4": ("O2", "ReverseSplit", 4, False),
    "split-replay": ("O2", "ReverseSplit", 1, True),
    "forward-split": ("O2", "ForwardSplit", 2, True),
}
Matrix = list[list[float]]


class Wrong(Exception):
    pass


@dataclass
class Point:
    x: list[float]
    y: list[float]
    jacobian: Matrix
    printed: bytes


@contextmanager
def captured() -> Iterator[list[bytes]]:
    """Collects what C code prints on standard output."""
    flush, result = C.CDLL(None).fflush, []
    with tempfile.TemporaryFile() as file:
        flush(None)
        saved = os.dup(1)
        os.dup2(file.fileno(), 1)
        try:
            yield result
        finally:
            flush(None)
            os.dup2(saved, 1)
            os.close(saved)
            file.seek(0)
            result.append(file.read())


def setting(case: Path, key: str, default: float) -> float:
    return float(next(iter(words(case, key)), default))


def compare(what: str, got: list[float], want: list[float], tolerance: float) -> None:
    for i, (a, b) in enumerate(zip(got, want, strict=True)):
        if not (a == b or (math.isfinite(b) and abs(a - b) <= tolerance * (1 + abs(b)))):
            raise Wrong(f"{what}[{i}] is {a!r}, expected {b!r}")


def primal_library(case: Path) -> C.CDLL:
    """Loaded globally, so that the libraries which the case links are in the process as in any host."""
    return C.CDLL(str(native_library(case, emit_ir(case, LEVELS["O0"]), ["-O0"])), os.RTLD_GLOBAL | os.RTLD_LAZY)


def reference(case: Path) -> list[Point]:
    """Values from the natively compiled case; Jacobians as stated, else by extrapolated differences."""
    function, outputs = primal_library(case).f, int(words(case, "outputs")[0])
    step, tolerance = setting(case, "step", 1e-4), setting(case, "tolerance", 1e-7)

    def evaluate(x: list[float]) -> list[float]:
        y = doubles([0] * outputs)
        function(doubles(x), y)
        return list(y)

    def column(x: list[float], j: int, h: float) -> list[float]:
        a, b, c, d = (evaluate([*x[:j], x[j] + k * h, *x[j + 1 :]]) for k in (-2, -1, 1, 2))
        return [(8 * (c[i] - b[i]) - (d[i] - a[i])) / (12 * h) for i in range(outputs)]

    points: list[Point] = []
    for key, value in header(case):
        if key == "x":
            x = [float(word) for word in value.split()]
            with captured() as printed:
                y = evaluate(x)
            points.append(Point(x, y, [], printed[0]))
        elif key == "row":
            points[-1].jacobian.append([float(word) for word in value.split()])
    for point in points:
        if not point.jacobian:
            with captured():
                columns = [column(point.x, j, step) for j in range(len(point.x))]
                for j, fine in enumerate(columns):
                    compare(f"not smooth at {point.x}: column {j}", column(point.x, j, 2 * step), fine, tolerance / 4)
            point.jacobian = [list(row) for row in zip(*columns, strict=True)]
    if any([len(row) for row in point.jacobian] != [len(point.x)] * outputs for point in points):
        raise Wrong("the `row:` lines have the wrong shape")
    if not any(entry for point in points for row in point.jacobian for entry in row):
        raise Wrong("the Jacobian is zero everywhere, so the case shows nothing")
    return points


def check_level(case: Path, level: str, points: list[Point]) -> None:
    """The case's own results must not depend on how it was optimised."""
    function = C.CDLL(str(native_library(case, emit_ir(case, LEVELS[level]), ["-O0"]))).f
    for point in points:
        function(doubles(point.x), y := doubles([0] * len(point.y)))
        compare("y", list(y), point.y, setting(case, "tolerance", 1e-7) / 10)


def check_point(derivative: Derivative, point: Point, record_once: bool, tolerance: float) -> None:
    request = derivative.request
    n, m = len(point.x), len(point.y)
    x, y, dx, dy = doubles(point.x), doubles(point.y), derivative.shadow(n), derivative.shadow(m)
    seeded, answer = (dy, dx) if request.reverse else (dx, dy)
    wanted = point.jacobian if request.reverse else [list(column) for column in zip(*point.jacobian, strict=True)]
    start = 0.5 if request.reverse else 0.0  # adjoints accumulate

    def run_primal(part: int) -> None:
        x[:], y[:] = point.x, [0] * m
        with captured() as printed:
            derivative.bind(part, x, dx, y, dy)()
        compare("y", list(y), point.y, tolerance / 10)
        if printed[0] != point.printed:
            raise Wrong(f"printed {printed[0]!r}, expected {point.printed!r}")
        x[:], y[:] = [math.nan] * n, [math.nan] * m  # a caller may reuse both before the replay

    for first in range(0, seeded.count, request.width):
        indices = [(first + lane) % seeded.count for lane in range(request.width)]
        if request.split and not (record_once and first):
            run_primal(RECORD)
            other = doubles([1.001 * value + 0.001 for value in point.x])
            with captured():  # a second recording overwrites the function's globals
                derivative.bind(RECORD, other, derivative.shadow(n), doubles([0] * m), derivative.shadow(m), tape=1)()
        for lane, index in enumerate(indices):
            seeded[lane] = [(lane + 2.0) * (i == index) for i in range(seeded.count)]
            answer[lane] = [start] * answer.count
        if request.split:
            with captured() as printed:
                derivative.bind(REPLAY, x, dx, y, dy)()
            if printed[0]:
                raise Wrong(f"the replay printed {printed[0]!r}")
            if not all(map(math.isnan, [*x, *y])):
                raise Wrong("the replay wrote to primal memory")
        else:
            run_primal(WHOLE)
        for lane, index in enumerate(indices):
            got = [(value - start) / (lane + 2) for value in answer[lane]]
            compare(f"{'row' if request.reverse else 'column'} {index} ", got, wanted[index], tolerance)


def check(engine: Adjit, case: Path, config: str, points: list[Point]) -> None:
    level, mode, width, record_once = CONFIGS[config]
    request = Request(mode, width, "void", (("double*", True), ("double*", True)))
    primal_library(case)
    engine.load()
    derivative = engine.compile(case, emit_ir(case, LEVELS[level]), request, ["-O3", "-march=native"])
    for point in points:
        try:
            check_point(derivative, point, record_once, setting(case, "tolerance", 1e-7))
        finally:
            engine.check_entries()  # an entry that says it failed isn't wrong


def isolated(action: Callable[[], object]) -> tuple[str, object]:
    """Runs `action` in a child process, under a cap on CPU time and memory."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    if (child := os.fork()) == 0:
        resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.setpgid(0, 0)
        confine(SECONDS)
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        try:
            sender.send(("ok", action()))
        except subprocess.CalledProcessError as error:
            sender.send(("invalid", error.stderr))
        except Exception as error:
            kind = {Wrong: "wrong", Refused: "refused"}.get(type(error))
            sender.send((kind, str(error)) if kind else ("invalid", repr(error)))
        os._exit(0)
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        return "crashed", f"died, exited or ran past {SECONDS} s of CPU"
    finally:
        os.killpg(child, signal.SIGKILL)
        os.waitpid(child, 0)


def run_case(job: tuple[Adjit | None, Path, list[str]]) -> dict[str, tuple[str, object]]:
    engine, case, configs = job
    outcome, points = isolated(lambda: reference(case))
    if outcome != "ok":
        return {"reference": ("invalid", points)}
    if engine is None:
        return {level: isolated(partial(check_level, case, level, points)) for level in LEVELS}
    return {config: isolated(partial(check, engine, case, config, points)) for config in configs}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=Path, default=[TESTS / "cases"])
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--library", type=Path, default=BUILD / "libadjit.so")
    which.add_argument("--validate", action="store_true", help="check only that the cases themselves are sound")
    parser.add_argument("--configs", default=",".join(CONFIGS), help="default: %(default)s")
    options = parser.parse_args()
    os.environ["ADJIT_VERIFY"] = "1"
    engine = None if options.validate else Adjit(options.library)
    if engine and not engine.library.exists():
        sys.exit(f"{options.library} is not built")
    configs = options.configs.split(",")
    if unknown := set(configs) - CONFIGS.keys():
        parser.error(f"no such configuration: {', '.join(sorted(unknown))}")
    cases = sorted(c for p in options.cases for c in ([p] if p.is_file() else p.rglob("*")) if c.suffix in SUFFIXES)

    # Each check has a process of its own, which inherits these rather than start clang and load LLVM again.
    runtime_folders()
    if engine:
        C.CDLL(str(engine.library))

    passed, by_config, by_kind = 0, Counter[str](), Counter[str]()
    with multiprocessing.Pool(len(os.sched_getaffinity(0))) as pool:
        for case, results in zip(cases, pool.imap(run_case, [(engine, case, configs) for case in cases]), strict=True):
            failures = {config: result for config, result in results.items() if result[0] != "ok"}
            passed += not failures
            by_config.update(results.keys() - failures.keys())
            by_kind.update({kind for kind, _ in failures.values()})
            for kind in sorted({kind for kind, _ in failures.values()}):
                names = [config for config, result in failures.items() if result[0] == kind]
                message = " ".join(str(failures[names[0]][1]).split())[:240]
                print(f"{case.parent.name}/{case.name}: {kind} in {', '.join(names)}: {message}", flush=True)
    if engine:
        print("by configuration:", ", ".join(f"{config} {by_config[config]}" for config in configs))
    kinds = "".join(f", {count} {kind}" for kind, count in sorted(by_kind.items()))
    print(f"{passed} of {len(cases)} cases pass everywhere{kinds}")
    return 0 if cases and passed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
