#!/usr/bin/env python3
"""Measures every figure in docs/performance.md, and draws its chart. bench.py and growth.py give single ones."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import embedding
import libraries
import matrices
import sparse
from bench import PARAMETERS, Table, column, tabulate
from engines import BUILD, TESTS, Adjit, Enzyme, Request
from growth import KERNELS, LIBRARY, SECTIONS

RUNS = [
    ("fast", "Reverse", 1),
    ("strict", "Reverse", 1),
    ("fast", "Reverse", 8),
    ("strict", "Forward", 1),
    ("fast", "ReverseSplit", 1),
]
TUNED = sorted([*KERNELS, *(TESTS / "bench" / "varied").iterdir()], key=lambda kernel: kernel.stem)
UNTUNED = sorted((TESTS / "bench" / "untuned").iterdir())
COLOURS = {"adjit": "#1f6fb4", "enzyme": "#c9812a"}


def chart(table: Table, names: list[str]) -> str:
    """A bar for each kernel and engine, as long as its gradient's time over the primal's."""
    left, span, bar, top = 130, 480, 12, 44
    pitch = bar * len(names) + 8
    scale = span / max(ratio for name in names for ratio in column(table, f"{name}/primal"))
    size = f'width="{left + span + 50}" height="{top + pitch * len(table)}"'
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">']
    parts.append(f'<rect {size} fill="white"/>')
    parts.append(f'<text x="{left}" y="16" font-size="13">Gradient time over primal time; shorter is better</text>')
    for i, name in enumerate(names):
        parts.append(f'<text x="{left + 60 * i}" y="34" fill="{COLOURS[name]}">&#9632; {name}</text>')
    for row, (kernel, figures) in enumerate(table.items()):
        y = top + pitch * row
        parts.append(f'<text x="{left - 8}" y="{y + pitch // 2}" text-anchor="end">{kernel}</text>')
        for i, name in enumerate(names):
            ratio, at = figures.get(f"{name}/primal"), y + bar * i
            length, label = (round(ratio * scale), f"{ratio:.1f}") if ratio else (0, "wrong")
            parts.append(f'<rect x="{left}" y="{at}" width="{length}" height="{bar - 1}" fill="{COLOURS[name]}"/>')
            parts.append(f'<text x="{left + length + 4}" y="{at + bar - 2}">{label}</text>')
    return "\n".join([*parts, "</svg>\n"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--enzyme", type=Path, metavar="PLUGIN", help="a ClangEnzyme-22.so or LLDEnzyme-22.so")
    plugin = parser.parse_args().enzyme
    engines: list[Adjit | Enzyme] = [Adjit(LIBRARY), Enzyme(plugin)] if plugin else [Adjit(LIBRARY)]
    tables = []
    for profile, mode, width in RUNS:
        print(f"\n# {mode}, width {width}, {profile} profile", flush=True)
        peers = engines if mode != "ReverseSplit" and width == 1 else engines[:1]
        tables.append(tabulate(TUNED, peers, profile, Request(mode, width, "double", PARAMETERS)))
    if any(len(column(table, "adjit/primal")) < len(TUNED) for table in tables):
        return 1
    (BUILD / "performance.svg").write_text(chart(tables[0], [engine.name for engine in engines]))
    for profile, mode, width in RUNS[:2]:
        print(f"\n# Kernels that adjit wasn't tuned to: {mode}, width {width}, {profile} profile", flush=True)
        tabulate(UNTUNED, engines[:1], profile, Request(mode, width, "double", PARAMETERS))
    for name, section in (
        SECTIONS | matrices.SECTIONS | embedding.SECTIONS | libraries.SECTIONS | sparse.SECTIONS
    ).items():
        print(f"\n# {name}", flush=True)
        section()
    print(f"\nThe chart is in {BUILD / 'performance.svg'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
