#!/usr/bin/env python3
"""Compares adjit with dual numbers on random programs. A seed decides the program and its configuration."""

import argparse
import ctypes as C
import multiprocessing
import os
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random

import nests
import programs
import smooth
import steps
import sums
import windows
from comparison import Configuration, Failure, examine, list_optimisations
from reduction import render, shrink

BUILD = Path(os.environ.get("ADJIT_BUILD", Path(__file__).resolve().parents[2] / "build"))
SECONDS, BACKSTOP = 120, 1800  # of CPU, and by the wall clock against a deadlock
OVERRIDES = {"flags": str, "mode": str, "width": int, "disabled": str, "tape_limit": int}
PASSED = {"right", "inconclusive"}


def child(pipe: Connection, *arguments) -> None:
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    signal.alarm(BACKSTOP)
    try:
        points, size = examine(*arguments)
        pipe.send(("right" if points else "inconclusive", size))
    except Failure as failure:
        pipe.send(failure.args)


def judge(adjit: C.CDLL, text: str, configuration: Configuration, seed: int) -> tuple[str, str | int]:
    """The verdict and a failure's details, or else the program's size, from a process that may crash."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "program.c"
        source.write_text(text)
        reader, writer = multiprocessing.Pipe(duplex=False)
        arguments = writer, adjit, source, configuration, seed
        process = multiprocessing.get_context("fork").Process(target=child, args=arguments)
        process.start()
        process.join()
        if process.exitcode == 0:
            return reader.recv()
        timed_out = process.exitcode in (-signal.SIGPROF, -signal.SIGALRM)
        return "timed out" if timed_out else "crashed", f"exit code {process.exitcode}"


def try_seed(adjit: C.CDLL, seed: int, options: argparse.Namespace) -> tuple[str, str | int]:
    kinds = {windows: options.windows, nests: options.nests, smooth: options.smooth, sums: options.sums}
    kinds |= {steps: options.steps, programs: True}
    generate = next(kind for kind, is_wanted in kinds.items() if is_wanted).generate
    marked = options.source.read_text() if options.source else generate(Random(seed))
    overrides = {key: getattr(options, key) for key in OVERRIDES}
    choose = Configuration.choose_for_nests if options.nests else Configuration.choose
    configuration = choose(Random(f"configuration {seed}"), list_optimisations(adjit))
    if options.steps:
        configuration = replace(configuration, tape_limit=Random(seed).choice(steps.LIMITS))
    configuration = replace(configuration, **{key: value for key, value in overrides.items() if value is not None})
    verdict, details = judge(adjit, render(marked), configuration, seed)
    if verdict not in PASSED:
        print(f"seed {seed} {verdict}: {details}\n  {configuration}", flush=True)
        if options.reduce:
            marked = shrink(marked, lambda text: judge(adjit, text, configuration, seed)[0] == verdict)
    if options.keep and (verdict not in PASSED or options.count == 1):
        options.keep.mkdir(parents=True, exist_ok=True)
        (options.keep / f"{seed}.c").write_text(f"// {configuration}\n{render(marked)}")
    return verdict, details


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1, help="how many seeds to try")
    parser.add_argument("--windows", action="store_true", help="small programs whose pointers move by constants")
    parser.add_argument("--nests", action="store_true", help="small kernels for the loop-nest optimiser")
    parser.add_argument("--smooth", action="store_true", help="kinks and shortcuts that cancel, at zeros and ties")
    parser.add_argument("--sums", action="store_true", help="sums through calls, over temporaries and into memory")
    parser.add_argument("--steps", action="store_true", help="time loops that a limit on the tape has checkpointed")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no program after this long")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the only source, or the failing ones, here")
    parser.add_argument("--reduce", action="store_true", help="shrink a failing program before it is kept")
    parser.add_argument("--source", type=Path, help="use this program instead of the seed's")
    for name, kind in OVERRIDES.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, help="instead of the seed's choice")
    options = parser.parse_args()
    os.environ["ADJIT_VERIFY"] = "1"
    adjit, deadline = C.CDLL(str(BUILD.resolve() / "libadjit.so")), time.monotonic() + options.seconds
    verdicts: Counter[str] = Counter()
    sizes = []
    for seed in range(options.seed, options.seed + options.count):
        if time.monotonic() > deadline:
            break
        verdict, details = try_seed(adjit, seed, options)
        verdicts[verdict] += 1
        sizes += [details] if verdict == "right" else []
    print(f"{verdicts.total()} random programs:", ", ".join(f"{n} {verdict}" for verdict, n in verdicts.most_common()))
    if sizes:
        print(f"The right ones have a median of {statistics.median(sizes):.0f} active instructions")
    return 0 if verdicts.keys() <= PASSED and verdicts["right"] else 1


if __name__ == "__main__":
    sys.exit(main())
