#!/usr/bin/env python3
"""Runs the conformance cases as maps and compares them with plain calls, or only compiles them for GPUs."""

from __future__ import annotations

import argparse
import ctypes as C
import os
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from confine import confine
from conformance import LEVELS, SUFFIXES, Wrong, captured, compare, setting
from devices import Maps, host
from engines import BUILD, RECORD, REPLAY, TESTS, WHOLE, Refused, Request, doubles, emit_ir, header, words

ITEMS, LEAST_SHARE, SECONDS = 37, 0.8, 300
# name: (mode, width, whether all items share x)
CONFIGS = {
    "reverse": ("Reverse", 1, False),
    "shared": ("Reverse", 1, True),
    "forward-w3": ("Forward", 3, False),
    "split-w4": ("ReverseSplit", 4, True),
}


def request_of(config: str) -> Request:
    mode, width, _ = CONFIGS[config]
    return Request(mode, width, "void", (("double*", True), ("double*", True)))


def plain_calls(engine: Maps, case: Path, ir: Path, request: Request, items: list[list[list[float]]]) -> list:
    """Each item's x, dx, y and dy after a call of its own."""
    derivative, after = engine.compile(case, ir, request, []), []
    for item in items:
        arrays = [doubles(values) for values in item]
        for part in (RECORD, REPLAY) if request.split else (WHOLE,):
            derivative.bind(part, *arrays)()
        engine.check_entries()
        after.append([list(array) for array in arrays])
    return after


def agree(engine: Maps, case: Path, ir: Path, config: str) -> None:
    request, shared = request_of(config), CONFIGS[config][2]
    compiled = engine.map(ir, "f", request.spec(), engine.target, [0] if shared else [])
    points = [[float(word) for word in value.split()] for key, value in header(case) if key == "x"]
    n, m, draw = len(points[0]), int(words(case, "outputs")[0]), random.Random(1).random
    items = [
        [
            points[0 if shared else i % len(points)],
            [0.0 if request.reverse else draw() for _ in range(n * request.width)],
            [0.0] * m,
            [draw() if request.reverse else 0.0 for _ in range(m * request.width)],
        ]
        for i in range(ITEMS)
    ]
    with captured() as expected_text:
        expected = plain_calls(engine, case, ir, request, items)
    counts = [1 if shared else ITEMS] * 2 + [ITEMS] * 2
    memory = [doubles([value for item in items[:count] for value in item[k]]) for k, count in enumerate(counts)]
    tape = engine.tape() if request.split else None
    with captured() as text:
        for part in (RECORD, REPLAY) if request.split else (WHOLE,):
            try:
                engine.launch(compiled, ITEMS, [*map(host, memory, counts)], None, part, tape)
            except Refused as failure:
                raise Wrong(f"the launch failed: {failure}") from None
    wanted = [[value for item in expected[:count] for value in item[k]] for k, count in enumerate(counts)]
    if shared:
        wanted[1] = [sum(terms) for terms in zip(*(item[1] for item in expected), strict=True)]
    for name, got, want in zip(("x", "dx", "y", "dy"), memory, wanted, strict=True):
        compare(name, list(got), want, setting(case, "tolerance", 1e-7))
    if sorted(text[0]) != sorted(expected_text[0]):
        raise Wrong(f"it printed {len(text[0])} bytes, and the plain calls {len(expected_text[0])}")


def is_kernel(source: Path) -> bool:
    return bool(words(source, "sizes"))


def attempt(source: Path, level: str, device: str | None, what: str) -> tuple[str, str]:
    """`what` is a configuration to run on the device, or without one a chip to compile for."""
    confine(SECONDS)
    engine = Maps(BUILD / "libadjit.so")
    engine.load()
    ir = emit_ir(source, LEVELS[level])
    try:
        if device:
            engine.open(device)
            agree(engine, source, ir, what)
        elif is_kernel(source):
            engine.map(ir, "f", "Reverse, Const, Const, Const, Duplicated, Const, Active", what, [0, 1, 2, 3])
        else:
            engine.map(ir, "f", request_of("reverse").spec(), what)
    except Refused as refusal:
        return "refused", str(refusal)
    except Wrong as fault:
        return "wrong", str(fault)
    return "pass", ""


def in_own_process(job: tuple[Path, str, str | None, str]) -> tuple[str, str]:
    with ProcessPoolExecutor(1) as executor:
        try:
            return executor.submit(attempt, *job).result()
        except RuntimeError:  # the process died
            return "crashed", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    folders = [TESTS / "cases" / name for name in ("maths", "control", "memory", "bytes", "calls")]
    parser.add_argument("cases", nargs="*", type=Path, default=folders, help="files or folders; kernels too")
    parser.add_argument("--device", default="cpu", help="such as cuda:0")
    parser.add_argument("--configs", default=",".join(CONFIGS), help="of " + ", ".join(CONFIGS))
    parser.add_argument("--chips", help="only compile, for these: sm_90,gfx90a")
    parser.add_argument("--level", default="O2", choices=LEVELS)
    arguments = parser.parse_args()
    os.environ["ADJIT_VERIFY"] = "1"
    found = [file for path in arguments.cases for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    sources = [file for file in found if file.suffix in SUFFIXES]
    kinds, device = (arguments.chips or arguments.configs).split(","), None if arguments.chips else arguments.device
    jobs = [(source, arguments.level, device, kind) for source in sources for kind in kinds]
    tallies: dict[str, Counter[str]] = {kind: Counter() for kind in kinds}
    C.CDLL(str(BUILD / "libadjit.so"))  # so that each job's process needn't load LLVM again
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as executor:
        for (source, _, _, kind), (outcome, message) in zip(jobs, executor.map(in_own_process, jobs), strict=True):
            needs_to_pass = device == "cpu" or is_kernel(source)
            tallies[kind]["wrong" if outcome == "refused" and needs_to_pass else outcome] += 1
            if outcome != "pass":
                print(f"{source.parent.name}/{source.name} {kind}: {outcome}: {message[:240]}", flush=True)
    for kind, tally in tallies.items():
        print(f"{kind}: " + ", ".join(f"{count} {outcome}" for outcome, count in tally.most_common()))
    good = [t["pass"] >= LEAST_SHARE * len(sources) and not t["wrong"] and not t["crashed"] for t in tallies.values()]
    return 0 if sources and all(good) else 1


if __name__ == "__main__":
    sys.exit(main())
