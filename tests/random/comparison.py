"""Compiles one program with adjit and with the oracle, and compares them at several points."""

from __future__ import annotations

import ctypes as C
import math
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import smooth
from programs import length

CLANG, ORACLE = ("clang-22", "-w", "-fPIC", "-c"), Path(__file__).with_name("oracle.h")
WHOLE, RECORD, REPLAY = 0, 1, 2
LIMIT, ACTIVE = 7, 0
DOUBLE, SINGLE = (1e-14, 1e-7), (2e-8, 1e-3)  # the rounding error of an operation, and the tolerance
GUARD = [1.2345] * 64
LEVELS = ["-O0", "-O1", "-O2", "-O2", "-O3 -march=native"]
MODES = ["Forward", "ForwardSplit", "Reverse", "ReverseSplit"]


class Failure(Exception):
    """Its arguments are the kind of failure, and the details."""


class TapeIsFull(Exception):
    """The right answer to a limit that is too low."""


def list_optimisations(adjit: C.CDLL) -> list[str]:
    """The library names them all when it rejects one. `Configuration.others` sees to LLVM's own."""
    options = C.c_void_p()
    adjit.adjit_last_error.restype = C.c_char_p
    adjit.adjit_options_create(C.byref(options))
    adjit.adjit_options_disable(options, b"?")
    listed = re.search(r"the names are (.*), and all", adjit.adjit_last_error().decode())
    adjit.adjit_options_destroy(options)
    if not listed:
        raise RuntimeError("adjit no longer lists its optimisations as this script expects")
    return [name for name in listed[1].split(", ") if name != "llvm"] + ["all"]


@dataclass(frozen=True)
class Configuration:
    flags: str
    mode: str
    width: int
    disabled: str
    inputs_unchanged: bool
    tape_limit: int
    bound_m: int | None
    for_nests: bool = False

    @staticmethod
    def choose(random: Random, optimisations: list[str]) -> Configuration:
        # Most optimisations apply to combined reverse mode, and some only at width 1.
        return Configuration(
            random.choice(LEVELS) + random.choice(["", "", " -ffast-math"]),
            random.choice(["Reverse"] * 6 + ["ReverseSplit"] * 2 + ["Forward", "ForwardSplit"]),
            random.choice([1] * 8 + [2, 3, 4, 8, 17, 32]),
            ",".join(random.sample(optimisations, random.choice([0] * 6 + [1, 2]))),
            random.random() < 0.25,
            random.choice([0] * 12 + [6000, 12000, 25000, 1 << 20]),
            random.choice([None] * 24 + [0, 1, 3, 8]),
        )

    @staticmethod
    def choose_for_nests(random: Random, optimisations: list[str]) -> Configuration:
        """Mostly one that the optimiser works in. Contraction would keep results from being compared by their bits."""
        usual = Configuration.choose(random, optimisations)
        return replace(
            usual,
            flags=random.choice(LEVELS) + random.choice([" -ffp-contract=off"] * 2 + [" -ffast-math"]),
            width=random.choice([1] * 9 + [3, 4, 8]),
            disabled=random.choice(["", "", "weigh-nests", "weigh-nests", "weigh-nests,vectorise", usual.disabled]),
            tape_limit=random.choice([0, 0, usual.tape_limit]),
            for_nests=True,
        )

    def others(self, random: Random) -> list[Configuration]:
        """The other modes, and this one unoptimised. They skip LLVM's optimiser, which takes most of the time."""
        kinds = [(mode, "llvm") for mode in MODES if mode != self.mode] + [(self.mode, "all,llvm")]
        if self.for_nests:
            kinds = [(mode, "llvm" + random.choice(["", ",weigh-nests", ",weigh-nests"])) for mode in MODES]
        widths = [1, 1, 1, 4] if self.for_nests else [1, 1, 2, 3]
        return [replace(self, mode=mode, width=random.choice(widths), disabled=off) for mode, off in kinds]


@dataclass(frozen=True)
class Point:
    n: int
    m: int
    second: int  # where y or the data start; y may overlap x
    inputs: list[float]
    outputs: list[float]
    jacobian: list[tuple[int, int, float]]  # outputs, inputs and slopes, without the zeros
    tolerance: float
    exact: float | None = None  # the result of the compiled function, where IEEE semantics fix its bits


class Entry(C.Structure):
    _fields_ = (("output", C.c_long), ("by", C.c_long), ("slope", C.c_double))


def doubles(values: list[float]) -> C.Array[C.c_double]:
    return (C.c_double * len(values))(*values)


def tool(*arguments: object) -> None:
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True)
    if done.returncode:
        raise Failure("invalid", done.stderr[:1000])


def consult(
    oracle: C.CDLL, is_map: bool, is_single: bool, n: int, m: int, random: Random, at_ties: bool
) -> Point | None:
    """None if the point is near a tie, or so ill-conditioned that rounding would show."""
    size = length(n, m)
    rounding, tolerance = SINGLE if is_single else DOUBLE
    second = random.choice([size, size, size, 0, 1, 3]) if is_map else size
    inputs = [smooth.coordinate(random) if at_ties else random.uniform(-1, 1) for _ in range(second + size)]
    count, outputs = (len(inputs), len(inputs)) if is_map else (size, 1)
    values, entries = doubles([0] * outputs), (Entry * (count * outputs))()
    arguments = *map(C.c_long, (n, m, len(inputs), second, count)), doubles(inputs), C.c_double(rounding)
    found = oracle.oracle(*arguments, C.c_double(tolerance / 20), values, entries)
    jacobian = [(entry.output, entry.by, entry.slope) for entry in entries[: max(found, 0)]]
    return Point(n, m, second, inputs, values[:], jacobian, tolerance) if found >= 0 else None


def expect(point: Point, what: str, found: list[float], wanted: list[float]) -> None:
    # An entry may be a small difference of large terms.
    floor = 1 + 0.01 * max(map(abs, wanted))
    for i, (a, b) in enumerate(zip(found, wanted, strict=True)):
        if not abs(a - b) <= point.tolerance * (floor + abs(b)):
            raise Failure("wrong", f"n={point.n} m={point.m} second={point.second}: {what}[{i}] is {a!r}, not {b!r}")


class Remark(C.Structure):
    _fields_ = (
        ("file", C.c_char_p),
        ("line", C.c_uint),
        ("topic", C.c_int),
        ("bytes", C.c_size_t),
        ("text", C.c_char_p),
        ("count", C.c_size_t),
    )


class Program:
    """Its handles, and those of its derivatives, are left to the end of the child process."""

    def __init__(self, adjit: C.CDLL, ir: Path, is_map: bool) -> None:
        self.adjit, self.is_map = adjit, is_map
        adjit.adjit_last_error.restype, adjit.adjit_entry.restype = C.c_char_p, C.c_void_p
        self.handle = self.create("program_create", self.create("engine_create", None))
        self.check(adjit.adjit_program_add_file(self.handle, bytes(ir)))

    def check(self, status: int, kind: str = "refused") -> None:
        if status:
            raise Failure(kind, self.adjit.adjit_last_error().decode(errors="replace"))

    def create(self, function: str, *arguments: object) -> C.c_void_p:
        handle = C.c_void_p()
        self.check(getattr(self.adjit, f"adjit_{function}")(*arguments, C.byref(handle)))
        return handle


class Derivative:
    def __init__(self, program: Program, configuration: Configuration) -> None:
        self.adjit, self.check, self.is_map = program.adjit, program.check, program.is_map
        self.configuration, adjit = configuration, program.adjit
        self.reverse, self.split = configuration.mode.startswith("Reverse"), configuration.mode.endswith("Split")
        options = program.create("options_create")
        if configuration.disabled:
            self.check(adjit.adjit_options_disable(options, configuration.disabled.encode()))
        self.check(adjit.adjit_options_set_inputs_unchanged(options, C.c_bool(configuration.inputs_unchanged)))
        self.check(adjit.adjit_options_set_tape_limit(options, C.c_size_t(configuration.tape_limit)))
        if configuration.bound_m is not None and not self.is_map:
            self.check(adjit.adjit_options_bind_integer(options, C.c_size_t(1), C.c_int64(configuration.bound_m)))
        pointer, value = ("Duplicated", "Active") if self.reverse else ("Dual", "Dual")
        activities = f"{pointer}, {pointer}, None" if self.is_map else f"Const, Const, {pointer}, Const, {value}"
        spec = f"{configuration.mode}, {configuration.width}, {activities}"
        self.request = program.handle, b"f", spec.encode(), options
        self.handle, self.tape = program.create("compile", *self.request), program.create("tape_create")

    def count_active_instructions(self) -> int:
        remarks, count = C.POINTER(Remark)(), C.c_size_t()
        self.check(self.adjit.adjit_explain(*self.request, C.byref(remarks), C.byref(count)))
        return sum(remark.count for remark in remarks[: count.value] if remark.topic == ACTIVE)

    def call(self, part: int, arguments: list[object]) -> float:
        entry = C.CFUNCTYPE(C.c_double)(self.adjit.adjit_entry(self.handle, part))
        result = entry(*arguments, *[self.tape] * self.split)
        status = self.adjit.adjit_take_status()
        if status == LIMIT and self.configuration.tape_limit:
            raise TapeIsFull
        self.check(status, "status")
        return result


def multiply(point: Point, derivative: Derivative, vectors: list[float]) -> list[float]:
    """The Jacobian's product with packed vectors, or in reverse mode its transpose's."""
    width = derivative.configuration.width
    product = [0.0] * width * len(point.inputs if derivative.reverse else point.outputs)
    for output, by, slope in point.jacobian:
        to, of = (by, output) if derivative.reverse else (output, by)
        for lane in range(width):
            product[to * width + lane] += slope * vectors[of * width + lane]
    return product


def predict(point: Point, derivative: Derivative, shadow: list[float], seed: list[float]) -> list[list[float]]:
    """What a call must leave in the shadow of the memory, and in the companion of the result."""
    if derivative.is_map:
        return [multiply(point, derivative, shadow), seed]
    if derivative.reverse:
        return [[old + new for old, new in zip(shadow, multiply(point, derivative, seed), strict=True)], seed]
    return [shadow, multiply(point, derivative, shadow)]


def compare(derivative: Derivative, point: Point, random: Random) -> None:
    width, memory = derivative.configuration.width, doubles(point.inputs)
    companions = [doubles(GUARD + [0.0] * (count * width) + GUARD) for count in (len(memory), 1)]
    inside = slice(len(GUARD), -len(GUARD))
    dx, seed = (C.byref(companion, 8 * len(GUARD)) for companion in companions)
    second, dy = C.byref(memory, 8 * point.second), C.byref(companions[0], 8 * (len(GUARD) + point.second * width))
    arguments = [C.c_long(point.n), C.c_long(point.m), memory, dx, second, seed]
    if derivative.is_map:
        arguments = [memory, dx, second, dy]

    def run(part: int) -> None:
        result = derivative.call(part, arguments)
        expect(point, "output", memory[:] if derivative.is_map else [result], point.outputs)
        if point.exact is not None and result != point.exact:
            raise Failure("rounded", f"n={point.n} m={point.m}: the result is {result!r}, not {point.exact!r}")

    if derivative.split:
        run(RECORD)
        if not derivative.configuration.inputs_unchanged:
            memory[:] = [math.nan] * len(memory)
    for call in range(3 if derivative.split else 1):
        # Zeros matter, as adjit skips work for them.
        density = random.choice([1, 1, 1, 0.5])
        given = [[random.uniform(-1, 1) * (random.random() < density) for _ in each[inside]] for each in companions]
        companions[0][inside], companions[1][inside] = given
        if derivative.split:
            before = bytes(memory)
            derivative.call(REPLAY, arguments)
            if bytes(memory) != before:
                raise Failure("wrong", "the replay changed primal memory")
        else:
            run(WHOLE)
        predictions = predict(point, derivative, *given)
        for name, found, wanted in zip(("shadow", "result's companion"), companions, predictions, strict=True):
            expect(point, f"call {call}, {name}", found[inside], wanted)
            expect(point, f"the guards round the {name}", found[: inside.start] + found[inside.stop :], GUARD * 2)


def compare_all(derivative: Derivative, points: list[Point], random: Random) -> int:
    """Returns at how many of the points the tape's limit let it run."""
    compared = 0
    for point in points:
        with suppress(TapeIsFull):
            compare(derivative, point, random)
            compared += 1
    return compared


def with_exact_results(points: list[Point], ir: Path) -> list[Point]:
    code, library = ir.with_name("plain.o"), ir.with_name("plain.so")
    tool(*CLANG, ir, "-o", code)
    tool("ld", "-shared", code, "-o", library)
    function = C.CDLL(str(library)).f
    function.restype = C.c_double
    return [
        replace(p, exact=function(C.c_long(p.n), C.c_long(p.m), doubles(p.inputs), doubles(p.inputs[p.second :])))
        for p in points
    ]


def sizes(is_map: bool, configuration: Configuration, random: Random) -> list[tuple[int, int]]:
    """A map has its own, of at most 5. The long ones enter the vector loops, and the short ones skip them."""
    if is_map:
        return [(5, 5)] * 3
    short, long = (lambda: random.randint(0, 3)), (lambda: random.randint(17, 35))
    if configuration.bound_m is not None:
        return [(n, configuration.bound_m) for n in (0, short(), short(), 7, 18)]
    middling = random.randint(4, 9), random.randint(4, 9)
    if configuration.for_nests:
        wide = random.randint(33, 40), random.randint(1, 5)
        return [(short(), short()), (3, 2), middling, wide, wide[::-1], (random.randint(16, 19), random.randint(9, 18))]
    return [(short(), short()), (0, short()), (short(), 0), (3, 2), middling, (long(), short()), (short(), long())]


def examine(adjit: C.CDLL, source: Path, configuration: Configuration, seed: int) -> tuple[int, int]:
    """Raises a Failure, or returns the numbers of points that were compared and of active instructions."""
    random, text = Random(seed), source.read_text()
    is_map, is_single = "void f(" in text, "OTHER float" in text
    ir, duals, library = (source.with_suffix(suffix) for suffix in (".bc", ".o", ".so"))
    tool(*CLANG, "-emit-llvm", *configuration.flags.split(), source, "-o", ir)
    # Without C++'s library and GNU's extensions to C's, this takes half the time.
    tool(*CLANG, "-xc++", "-nostdinc++", "-U_GNU_SOURCE", f'-DPROGRAM="{source}"', ORACLE, "-o", duals)
    tool("ld", "-shared", duals, "-o", library)
    oracle = C.CDLL(str(library))
    tried = [
        consult(oracle, is_map, is_single, n, m, random, smooth.MARK in text)
        for n, m in sizes(is_map, configuration, random)
    ]
    points, program = [point for point in tried if point], Program(adjit, ir, is_map)
    if "-ffp-contract=off" in configuration.flags:
        points = with_exact_results(points, ir)
    derivative = Derivative(program, configuration)
    compared = compare_all(derivative, points, random)
    for other in configuration.others(random):
        try:
            compared += compare_all(Derivative(program, other), random.sample(points, min(3, len(points))), random)
        except Failure as failure:
            kind, details = failure.args
            raise Failure(kind, f"{other.mode}, width {other.width}, without {other.disabled}: {details}") from None
    return compared, derivative.count_active_instructions()
