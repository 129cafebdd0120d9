#!/usr/bin/env python3
"""Checks that the source's folders are layers: none is in a circle of dependencies, and none is crowded.

A file depends on those that it includes, and on those that define the symbols of its object. In each folder, the
subfolders and the folder's own files, taken together, must have an order in which each needs only earlier ones.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ADJIT_BUILD", ROOT / "build")).resolve()
TOP_LEVEL = ("base", "ad", "jit", "gpu", "api")
PUBLIC_HEADER = Path("api/adjit.h")  # every layer uses its statuses
MOST_FILES = 40

Dependency = tuple[Path, Path, str]  # a file, one that it needs, and why


def sources() -> list[Path]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "--", *TOP_LEVEL]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    return [Path(name) for name in names if (ROOT / name).exists()]


def by_includes(files: list[Path]) -> Iterator[Dependency]:
    for file in files:
        if file.suffix in (".c", ".h", ".cpp"):
            for name in re.findall(r'^#\s*include "(.*)"', (ROOT / file).read_text(), re.M):
                if Path(name) in files and Path(name) != PUBLIC_HEADER:
                    yield file, Path(name), f"includes {name}"


def by_symbols(files: list[Path]) -> Iterator[Dependency]:
    source_of = {}
    for unit in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(unit["command"])
        output = words[words.index("-o") + 1]
        source = Path(os.path.relpath(Path(unit["file"]).resolve(), ROOT))
        if source in files and re.search(r"/adjit_(objects|command)\.dir/", output):
            source_of[str(Path(unit["directory"], output))] = source
    table = subprocess.check_output(
        ["nm", "--extern-only", "--print-file-name", "--portability", *source_of], text=True
    )
    symbols = [(source_of[path], name, kind) for path, name, kind in re.findall(r"^(.*): (\S+) (\w)", table, re.M)]
    definitions = {name: file for file, name, kind in symbols if kind not in "Uwv"}
    for file, name, kind in symbols:
        if kind in "Uwv" and name in definitions:
            yield file, definitions[name], f"uses {name}"


def siblings(user: Path, used: Path) -> tuple[Path, str, str]:
    """The innermost folder that holds both files, and the part of it that each is in."""
    folder = Path(os.path.commonpath([user.parent, used.parent]))
    first, second = ("." if file.parent == folder else file.relative_to(folder).parts[0] for file in (user, used))
    return folder, first, second


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--list", action="store_true", help="print each folder's layers, the lowest first")
    arguments = parser.parse_args()
    files = sources()
    faults = [
        f"{folder} has {count} files, which is over {MOST_FILES}; give it subfolders"
        for folder, count in Counter(file.parent for file in files).items()
        if count > MOST_FILES
    ]
    graphs = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for lower, upper in pairwise(TOP_LEVEL):
        graphs[Path()][upper][lower].append(f"{upper}/ lies over {lower}/")
    for user, used, reason in [*by_includes(files), *by_symbols(files)]:
        folder, first, second = siblings(user, used)
        if first != second:
            graphs[folder][first][second].append(f"{user} {reason}")
    for folder, graph in sorted(graphs.items()):
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            circle = error.args[1][::-1]
            reasons = [reason for user, used in pairwise(circle) for reason in graph[user][used][:4]]
            faults.append("\n  ".join([f"{folder}/ has a circle: {' needs '.join(circle)}", *reasons]))
        else:
            if arguments.list:
                print(f"{folder}/: {' '.join(order)}")
    for fault in faults:
        print(fault)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
