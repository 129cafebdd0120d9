#!/usr/bin/env python3
"""Checks that each relative link, anchor and source path in the manual leads somewhere."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

BLOCK = re.compile(r"^ *```.*?^ *```$|<!--.*?-->", re.M | re.S)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]*))?\)")
SOURCE_PATH = re.compile(r"`((?:ad|api|base|cmake|docs|examples|gpu|jit|tests)/[\w./*-]*)[` ]")
PLACEHOLDER = re.compile(r"[A-Z]{3}")  # as in tests/passes/PASS/


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def prose(page: Path) -> str:
    """The page with its code blocks and comments blanked, so that lines keep their numbers."""
    return BLOCK.sub(lambda block: "\n" * block[0].count("\n"), page.read_text())


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    found: list[str] = []
    for heading in re.findall(r"^#+ (.*)", prose(page), re.M):
        found.append(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-"))
    return {*found, *(f"{anchor}-{repeat}" for anchor in found for repeat in range(1, found.count(anchor)))}


def dead_ends(page: Path) -> Iterator[str]:
    for number, line in enumerate(prose(page).splitlines(), 1):
        for path, anchor in LINK.findall(line):
            target = page.parent / path if path else page
            if not target.exists():
                yield f"{page}:{number}: there is no {path}"
            elif anchor and anchor not in anchors(target):
                yield f"{page}:{number}: {target.name} has no heading #{anchor}"
        for path in SOURCE_PATH.findall(line):
            if not PLACEHOLDER.search(path) and not any(ROOT.glob(path)):
                yield f"{page}:{number}: there is no {path}"


if __name__ == "__main__":
    faults = [fault for page in pages() for fault in dead_ends(page)]
    print(*faults, f"links: {len(faults)} lead nowhere", sep="\n")
    sys.exit(bool(faults))
