#!/usr/bin/env python3
"""Checks what single passes make of small inputs, with LLVM's FileCheck. docs/testing.md has the format.

A test is one file, in the folder that has its pass's name. No test may pass by accident: its checks must fail on
the IR that the pass is given, and with each option that it names turned off.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "harness"))

from confine import BACKSTOP, limit_cpu_time  # noqa: E402
from engines import BUILD  # noqa: E402

# The optimisations that can't be turned off, and so aren't marked in the table of passes.
ALWAYS_ON = ("prune", "simplify", "find-updates", "chunk-lanes")
# What follows the table is seen only from its two ends, which ADJIT_DUMP calls by these names.
JIT_INPUT, JIT_OUTPUT = "differentiated", "optimised"
# Any function will do for asking adjit what it has.
PROBE = HERE / "lift" / "straight_line.ll"


class Failure(Exception):
    pass


def directives(test: Path, key: str) -> list[str]:
    return re.findall(rf"^(?://|;) {key}: *(.*)$", test.read_text(), re.M)


def run_adjit(test: Path, dump: str, disabled: str = "") -> subprocess.CompletedProcess[str]:
    commands = [shlex.split(line) for line in directives(test, "RUN")]
    if len(commands) != 1 or commands[0][:1] != ["adjit"]:
        raise Failure("a test needs one line such as: RUN: adjit explain %s f 'Reverse, Active, Active'")
    command = [BUILD / "adjit", *(word.replace("%s", str(test)) for word in commands[0][1:])]
    environment = os.environ | {"ADJIT_VERIFY": "1", "ADJIT_DUMP": dump, "ADJIT_DISABLE": disabled}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=BACKSTOP)


def dumped(test: Path, dump: str, disabled: str = "") -> str:
    done = run_adjit(test, dump, disabled)
    if done.returncode:
        raise Failure(f"adjit ended with status {done.returncode}:\n{done.stderr[-1000:]}")
    return done.stderr


def before_and_after(test: Path) -> tuple[str, str]:
    """The second is what ADJIT_DUMP prints for the pass. The first has the same titles, so only the IR differs."""
    name = test.parent.name
    if name == JIT_OUTPUT:
        return dumped(test, JIT_INPUT, disabled="llvm"), dumped(test, JIT_OUTPUT)
    whole = dumped(test, "each")
    if whole != dumped(test, "each"):
        raise Failure("ADJIT_DUMP=each prints different text in two runs")
    parts = re.split(r"^; after (\S+)\n", whole, flags=re.M)  # text, name, text, name, ..., text
    places = [i for i in range(1, len(parts), 2) if parts[i] == name]
    if not places:
        raise Failure(f"no pass called '{name}' ran")
    before, after = ("".join(f"; after {name}\n{parts[i + side]}" for i in places) for side in (-1, 1))
    return before, after


def mismatch(test: Path, text: str) -> str | None:
    """FileCheck's complaint, if it has one."""
    done = subprocess.run(["FileCheck-22", "--allow-empty", test], input=text, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise Failure(done.stderr)
    return done.stderr if done.returncode else None


def check(test: Path) -> None:
    before, after = before_and_after(test)
    if complaint := mismatch(test, after):
        raise Failure(complaint)
    if directives(test, "UNCHANGED"):
        if before != after:
            raise Failure("the pass changed the IR, though the test says UNCHANGED")
    elif not mismatch(test, before):
        raise Failure("the checks hold before the pass too, so they don't test it")
    for option in directives(test, "NEEDS"):
        if not mismatch(test, dumped(test, test.parent.name, option)):
            raise Failure(f"the checks hold with ADJIT_DISABLE={option} too, though the test says that it NEEDS that")


def verdict(test: Path) -> str | None:
    try:
        check(test)
    except Failure as failure:
        return f"{test.parent.name}/{test.name}: {failure}"
    return None


def untested(tests: list[Path]) -> list[str]:
    """The optimisations that could be taken out without any of these tests failing."""
    table = re.findall(r"^  (\S+) (.*)$", dumped(PROBE, "passes"), re.M)
    of_passes = {(name, option) for name, text in table for option in re.findall(r"\[(\S+)\]", text)}
    listed = re.search(r"the names are (.*), and all", run_adjit(PROBE, "", "?").stderr)
    if not of_passes or not listed:
        return ["adjit no longer lists its passes or its options as this script expects"]
    covered = {(test.parent.name, option) for test in tests for option in directives(test, "NEEDS")}
    options = set(listed[1].split(", ")) - {option for _, option in of_passes | covered}
    changing = {test.parent.name for test in tests if not directives(test, "UNCHANGED")}
    return [
        *(f"{name}/ has no test that NEEDS: {option}" for name, option in sorted(of_passes - covered)),
        *(f"no test NEEDS: {option}" for option in sorted(options)),
        *(f"{name}/ has no test in which it changes the IR" for name in ALWAYS_ON if name not in changing),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", type=Path, help="files or folders; by default all")
    chosen = parser.parse_args().tests
    found = [file for path in chosen or [HERE] for file in ([path] if path.is_file() else path.rglob("*"))]
    tests = sorted(file.resolve() for file in found if file.suffix in (".c", ".cpp", ".ll"))
    limit_cpu_time(60)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as executor:
        failures = [failure for failure in executor.map(verdict, tests) if failure]
    gaps = [] if chosen else untested(tests)
    print(*failures, *gaps, f"{len(tests) - len(failures)} of {len(tests)} tests of passes hold", sep="\n")
    return 0 if tests and not failures and not gaps else 1


if __name__ == "__main__":
    sys.exit(main())
