#!/usr/bin/env python3
"""Runs the snippets of README.md and docs/, and checks their links. docs/testing.md says how to write one."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import links
from confine import BACKSTOP, limit_cpu_time

HARNESS = Path(__file__).resolve().parent
ROOT = HARNESS.parent.parent
BUILD = Path(os.environ.get("ADJIT_BUILD", ROOT / "build")).resolve()
CLANG = re.search(r"^ADJIT_CLANG:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]
STRICT = ["-Werror=implicit-int", "-include", str(HARNESS / "snippets.h"), "-D_GNU_SOURCE"]
SOURCE_HEADERS = ["-I", str(ROOT), "-isystem", str(Path(CLANG).resolve().parents[1] / "include")]

PIECE = re.compile(
    r"<!--\s*(?P<kind>given|then|not run):(?P<note>.*?)-->|^(?P<indent> *)```(?P<language>\S*)\n(?P<text>.*?)^ *```$",
    re.M | re.S,
)
FILE_NAME = re.compile(r"(?://|!|--|#|;) (\w[\w./-]*\.\w+)\n")
DEFINITION = re.compile(
    r"^(?:__attribute__\S* )?(?:\w+[ *]+)+\w+\([^;={}]*\)\s*\{|^(?:typedef )?struct \w* ?\{",
    re.M,
)
NEEDS_PYTHON = re.compile(r"^(\$ )?(python|pip)3? ", re.M)
IS_INTERNAL = re.compile(r'^#include "(ad|base|jit)/', re.M)
PROSE = {"text", "json"}


class Failure(Exception):
    pass


@dataclass
class Block:
    language: str
    text: str
    line: int
    notes: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str | None:
        match = FILE_NAME.match(self.text)
        return match and match[1]

    @property
    def is_python(self) -> bool:
        is_shell = self.language in ("sh", "console")
        return self.language in ("python", "pycon") or (is_shell and bool(NEEDS_PYTHON.search(self.text)))


def blocks(page: Path) -> list[Block]:
    text, found, waiting = page.read_text(), [], {}
    for piece in PIECE.finditer(text):
        if piece["kind"] == "then":
            found[-1].notes["then"] = piece["note"]
        elif piece["kind"]:
            waiting[piece["kind"]] = piece["note"].strip()
        else:
            line = text.count("\n", 0, piece.start()) + 1
            found.append(Block(piece["language"], textwrap.dedent(piece["text"]), line, waiting))
            waiting = {}
    return found


def commands_of(console: str) -> Iterator[tuple[str, str]]:
    """Each command, with its continued lines, and the output that follows it."""
    for part in re.split(r"^\$ ", console, flags=re.M)[1:]:
        command = re.match(r"(?:.*\\\n)*.*\n", part)[0]
        yield command, part[len(command) :]


def matches(output: str, expected: str) -> bool:
    pattern = re.escape(expected.strip()).replace(re.escape("\n...\n"), r"\n(?:.*\n)?").replace(re.escape("..."), ".*")
    return bool(re.fullmatch(pattern, re.sub(r" +$", "", output, flags=re.M).strip(), re.S))


def hoisted(code: str) -> tuple[str, str]:
    """Splits C into what must be outside a function, and the rest."""
    directive = re.compile(r"^#.*\n", re.M)
    outside, code = "".join(directive.findall(code)), directive.sub("", code)
    while match := DEFINITION.search(code):
        end, depth = match.end(), 1
        while depth:
            depth += {"{": 1, "}": -1}.get(code[end], 0)
            end += 1
        end += len(re.match(r"( \w+)?;|", code[end:])[0])
        outside, code = outside + code[match.start() : end] + "\n", code[: match.start()] + code[end:]
    return outside, code


class Page:
    def __init__(self, folder: Path, environment: dict[str, str], python: str | None, update: Path | None) -> None:
        self.folder, self.environment, self.python, self.update = folder, environment, python, update
        self.session: list[str] = []
        for name, target in {"build": BUILD, **{name: ROOT / name for name in ("api", "examples", "tests")}}.items():
            (folder / name).symlink_to(target)

    def attempt(self, *command: str, text: str = "") -> subprocess.CompletedProcess[str]:
        streams = {"input": text, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, cwd=self.folder, env=self.environment, text=True, timeout=BACKSTOP, **streams)

    def run(self, *command: str, text: str = "") -> None:
        done = self.attempt(*command, text=text)
        if done.returncode:
            raise Failure(f"{command[0]} ended with {done.returncode}\n{done.stdout}")

    def in_shell(self, script: str) -> list[str]:
        """A page's commands share their variables, folder and last status."""
        state = self.folder / ".shell"
        save = f'status=$?; {{ export -p; echo "cd ${{PWD@Q}}; (exit $status)"; }} >{state}'
        return ["bash", "-c", f"trap '{save}' EXIT; set -a; [ ! -e {state} ] || . {state}\n{script}"]

    def console(self, block: Block) -> None:
        for command, expected in commands_of(block.text):
            done = self.attempt(*self.in_shell(command))
            if self.update and not done.returncode and "..." not in expected:
                text = self.update.read_text()
                self.update.write_text(text.replace(f"$ {command}{expected}", f"$ {command}{done.stdout}", 1))
            elif not matches(done.stdout, expected) or (done.returncode and not expected.strip()):
                raise Failure(f"$ {command}ended with {done.returncode}, and printed\n{done.stdout}not\n{expected}")

    def sh(self, block: Block) -> None:
        self.run(*self.in_shell(f"set -eo pipefail\n{block.text}"))

    def lua(self, block: Block) -> None:
        self.run("luajit", "-", text="\n".join([block.notes.get("given", ""), block.text, block.notes.get("then", "")]))

    def cpp(self, block: Block) -> None:
        text = block.notes.get("given", "") + "\n" + block.text
        self.run(CLANG, "-xc++", "-std=c++20", "-fsyntax-only", "-", text=text)

    def c(self, block: Block) -> None:
        given, then = block.notes.get("given", "") + "\n", block.notes.get("then", "")
        header = (ROOT / "api/adjit.h").read_text()
        if unknown := [name for name in re.findall(r"\b(adjit_\w+)\(", block.text) if f"{name}(" not in header]:
            raise Failure(f"adjit.h doesn't declare {unknown[0]}")
        text = given + block.text
        if not re.search(r"\bint main\(", text):
            if not then and not self.attempt(CLANG, "-xc", "-fsyntax-only", *STRICT, "-", text=text).returncode:
                return
            parts = [hoisted(part) for part in (given, block.text)]
            body = f"{parts[0][1]}\n{{\n{parts[1][1]}\n{then}\n}}"
            text = f"{parts[0][0]}{parts[1][0]}int main(void) {{\nBEGIN_SNIPPET {{\n{body}\n}} END_SNIPPET\n}}\n"
        self.run(CLANG, "-xc", *STRICT, "-", "-o", ".snippet", "-ladjit", "-lm", "-rdynamic", text=text)
        if "not run" not in block.notes:
            self.run("./.snippet")

    def python_block(self, block: Block) -> None:
        """Adds to the page's one Python session, which runs last."""
        text = "\n" * block.line + block.text
        self.session.append(block.notes.get("given", ""))
        if block.language == "pycon":
            self.session.append(f"_doctest({block.text!r}, {block.line})")
        else:
            self.session.append(f"exec(compile({text!r}, 'page', 'exec'))")
        self.session.append(block.notes.get("then", "").strip())

    def take(self, block: Block, later: Sequence[Block]) -> None:
        if block.language == "c" and IS_INTERNAL.search(block.text):
            self.run(CLANG, "-xc", "-fsyntax-only", "-Wall", "-Werror", *SOURCE_HEADERS, "-", text=block.text)
            return
        if block.name:
            path = self.folder / block.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block.text)
            uses = (other.text + other.notes.get("given", "") for other in later if "not run" not in other.notes)
            if any(path.name in use for use in uses) or path.name == "CMakeLists.txt":
                return
            if block.language not in ("lua", "python", *PROSE) and "not run" not in block.notes:
                self.run("adjit", "bitcode", block.name, "-o", os.devnull)
                return
        if block.language in PROSE or ("not run" in block.notes and block.language != "c"):
            return
        if block.is_python and not self.python:
            return
        runners = {"python": self.python_block, "pycon": self.python_block, "console": self.console}
        runners |= {"sh": self.sh, "lua": self.lua, "c": self.c, "cpp": self.cpp}
        if block.language not in runners:
            raise Failure(f"a '{block.language}' block must start with its file's name, or be marked as text")
        runners[block.language](block)


PYTHON_PRELUDE = """
def _doctest(text, line):
    import doctest
    test = doctest.DocTestParser().get_doctest(text, globals(), "page", "page", line)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert not doctest.DocTestRunner(optionflags=flags).run(test, clear_globs=False).failed
    globals().update(test.globs)
"""


def run_page(path: Path, environment: dict[str, str], python: str | None, update: bool) -> list[str]:
    found, failures = blocks(path), []
    with tempfile.TemporaryDirectory(prefix="adjit-page-") as folder:
        page = Page(Path(folder), environment, python, path if update else None)
        for index, block in enumerate(found):
            try:
                page.take(block, found[index + 1 :])
            except (Failure, subprocess.TimeoutExpired, FileNotFoundError) as failure:
                failures.append(f"{path}:{block.line}: {failure}")
        if python and page.session:
            (page.folder / "_page.py").write_text("\n".join([PYTHON_PRELUDE, *page.session]))
            done = page.attempt(python, "_page.py")
            failures += [f"{path}: {done.stdout}"] if done.returncode else []
    return failures


def installed_environment(prefix: Path, python: str | None) -> dict[str, str]:
    install = ["cmake", "--install", BUILD, "--prefix", prefix]
    subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
    library = next(prefix.glob("lib*/**/libadjit.so")).parent
    paths = {"PATH": prefix / "bin", "CPATH": prefix / "include", "LIBRARY_PATH": library, "LD_LIBRARY_PATH": library}
    paths |= {"PKG_CONFIG_PATH": library / "pkgconfig", "CMAKE_PREFIX_PATH": prefix}
    environment = {name: value for name, value in os.environ.items() if name != "ADJIT_BUILD"}
    environment |= {name: os.pathsep.join(filter(None, [str(path), os.getenv(name)])) for name, path in paths.items()}
    environment |= {"LUA_PATH": f"{prefix}/share/lua/5.1/?.lua;;", "XDG_CACHE_HOME": str(prefix / "cache")}
    # `mpirun` may be root's, has more ranks than cores, and stays on this machine.
    mca = {"rmaps_base_oversubscribe": "1", "pml": "ob1", "btl": "self,vader", "oob_tcp_if_include": "lo"}
    environment |= {f"OMPI_MCA_{name}": value for name, value in mca.items()}
    environment |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    if python:
        environment |= {"PATH": f"{Path(python).parent}{os.pathsep}{environment['PATH']}", "MPLBACKEND": "Agg"}
    return environment


def undocumented() -> list[str]:
    functions = set(re.findall(r"\b(adjit_\w+)\(", (ROOT / "api/adjit.h").read_text()))
    named = set(re.findall(r"\w+", (ROOT / "docs/c-api.md").read_text()))
    return [f"docs/c-api.md doesn't name {function}" for function in sorted(functions - named)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="by default, all")
    parser.add_argument("--python", type=os.path.abspath, help="run the pages that have Python, with this interpreter")
    parser.add_argument("--update", action="store_true", help="rewrite each command's output, unless it has a '...'")
    options = parser.parse_args()
    limit_cpu_time(300)
    pages = options.pages or links.pages()
    if options.python:
        pages = [page for page in pages if any(block.is_python for block in blocks(page))]
    with tempfile.TemporaryDirectory(prefix="adjit-prefix-") as prefix, ThreadPoolExecutor(os.cpu_count()) as pool:
        environment = installed_environment(Path(prefix), options.python)
        results = pool.map(lambda page: run_page(page, environment, options.python, options.update), pages)
        failures = [failure for result in results for failure in result]
    failures += [fault for page in pages for fault in links.dead_ends(page)]
    failures += [] if options.pages else undocumented()
    found = [block for page in pages for block in blocks(page) if block.language not in PROSE]
    skipped = sum("not run" in block.notes or (block.is_python and not options.python) for block in found)
    print(
        *failures, f"snippets: {len(found)} in {len(pages)} pages, {skipped} not run, {len(failures)} failed", sep="\n"
    )
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
