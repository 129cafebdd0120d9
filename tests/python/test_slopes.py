"""Each row of ad/ir/maths.c, and each model of a function of scalars, against mpmath over its whole range.

A slope must be right to a few ulp, plus what moving each operand by a few ulp would do to it, wherever it and the
function's value are in range. A complex derivative is judged as one number.
"""

import ctypes
import functools
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import adjit
import mpmath as mp
import numpy as np
import pytest

ULPS, DRAWS, OPERANDS, BITS = 6, 80, 4, 100
PRECISIONS = {"float": np.float32, "double": np.float64}


@dataclass(frozen=True)
class Row:
    """`code` is C in the operands a, b, c and d. `operands` has a letter of DRAW for each."""

    code: str
    operands: str
    value: Callable
    slopes: Callable  # a tuple with one for each operand, or a number if there is one operand
    draws: int = DRAWS


def anywhere(rng, info):
    """The ends of the range and what lies near them, any magnitude, the neighbours of 1, and the reach of exp."""
    top, bottom = info.maxexp, info.minexp - info.nmant
    size = rng.choice(
        [
            2.0 ** rng.uniform(bottom, top - 0.01),
            2.0 ** rng.uniform(bottom, info.minexp + 2),
            2.0 ** rng.uniform(top - 1.5, top - 0.01),
            2.0 ** (rng.choice([-1, 1]) * (top + rng.uniform(-2, info.nmant)) / 2),
            1 + rng.choice([-1, 1]) * 2.0 ** -rng.uniform(1, info.nmant),
            rng.uniform(0, -bottom * 0.7),
            rng.uniform(0, 30),
            rng.uniform(0, 4),
        ]
    )
    return rng.choice([-1, 1]) * size


DRAW = {
    "x": anywhere,
    "+": lambda rng, info: abs(anywhere(rng, info)),
    "p": lambda rng, _: rng.choice(
        [rng.uniform(-3, 3), rng.uniform(-1, 1) ** 9, rng.randint(-4, 4), rng.uniform(-99, 99)]
    ),
    "0": lambda *_: 0,
    "e": lambda rng, info: rng.randint(-2 * info.maxexp, 2 * info.maxexp),
    "n": lambda rng, _: rng.randint(-6, 6),
    "o": lambda rng, _: rng.randint(0, 3),
}
EXACT = "0eno"


def moderate(function, limit=2000):
    """mpmath would labour over a number that is far out of any range."""
    return lambda x: function(max(-limit, min(x, limit)))


exp, sinh, cosh = map(moderate, (mp.exp, mp.sinh, mp.cosh))


def unary(name, slope, value=None, operand="x", draws=DRAWS):
    return {name: Row(f"F({name})(a)", operand, value or getattr(mp, name), slope, draws)}


def binary(names, value, slopes, operands="xx", code="F({})(a, b)"):
    return {name: Row(code.format(name), operands, value, slopes) for name in names.split()}


def chooser(names, first_wins, code="F({})(a, b)"):
    return binary(names, lambda a, _: a, lambda a, b: (1, 0) if first_wins(a, b) else (0, 1), code=code)


def remainder(names, rounding, code="F({})(a, b)"):
    def quotient(a, b):
        with mp.workprec(3 * BITS):
            return rounding(a / b)

    return binary(names, lambda a, _: a, lambda a, b: (1, -quotient(a, b)), code=code)


def truncated(x):
    return mp.floor(x) if x > 0 else mp.ceil(x)


def polygamma(n, x):
    """By reflection where mpmath would count up from x."""
    n = int(n)
    if x > 0:
        return mp.psi(n, x)
    cot, pi = mp.cospi(x) / mp.sinpi(x), mp.pi
    csc2 = 1 + cot**2
    derivative = [cot, -csc2, 2 * cot * csc2, -2 * csc2 * (1 + 3 * cot**2), 8 * cot * csc2 * (2 + 3 * cot**2)][n]
    return (-1) ** n * mp.psi(n, 1 - x) - pi ** (n + 1) * derivative


def bessel(name, function, operand):
    def slope(n, x):
        return function(int(n), x, derivative=1)

    return {
        **unary(f"{name}0", lambda x: slope(0, x), lambda x: function(0, x), operand, 12),
        **unary(f"{name}1", lambda x: slope(1, x), lambda x: function(1, x), operand, 12),
        f"{name}n": Row(f"F({name}n)((int)a, b)", f"n{operand}", function, lambda n, x: (0, slope(n, x)), 16),
    }


def gauss(x):
    return 2 / mp.sqrt(mp.pi) * exp(-x * x)


def power(a, b):
    return a**b if a > 0 or b == int(b) else mp.nan


INTRINSIC = "llvm_{}(a, b)"
ROWS = {
    **binary("add", lambda a, b: a + b, lambda *_: (1, 1), code="a + b"),
    **binary("sub", lambda a, b: a - b, lambda *_: (1, -1), code="a - b"),
    **binary("mul", lambda a, b: a * b, lambda a, b: (b, a), code="a * b"),
    **binary("div", lambda a, b: a / b, lambda a, b: (1 / b, -a / b**2), code="a / b"),
    **binary("div_of_constant", lambda a, b: a / b, lambda a, b: (0, -a / b**2), code="F(adjit_stop_gradient)(a) / b"),
    **binary("times", lambda a, b: a * b, lambda a, b: (b, a), code="F(adjit_times)(a, b)"),
    **binary("value_of", lambda a, _: a, lambda *_: (0, 1), code="F(adjit_value_of)(a, b)"),
    **binary("stop_gradient", abs, lambda _: 0, "x", "F(adjit_stop_gradient)(a)"),
    **binary("neg", abs, lambda _: -1, "x", "-a"),
    **binary("canonicalize", abs, lambda _: 1, "x", "F(__builtin_canonicalize)(a)"),
    **binary("arithmetic.fence", abs, lambda _: 1, "x", "llvm_fence(a)"),
    **binary("fma", lambda a, b, c: a * b + c, lambda a, b, _: (b, a, 1), "xxx", "F(fma)(a, b, c)"),
    **binary("fmuladd", lambda a, b, c: a * b + c, lambda a, b, _: (b, a, 1), "xxx", "a * b + c"),
    **unary("fabs", mp.sign),
    **binary("copysign", lambda a, _: a, lambda a, b: (mp.sign(a * b), 0)),
    **binary("fdim", lambda a, b: a - b, lambda a, b: (1, -1) if a > b else (0, 0)),
    **chooser("fmin fminimum fminimum_num", lambda a, b: a <= b),
    **chooser("fmax fmaximum fmaximum_num", lambda a, b: a >= b),
    **chooser("minnum minimum minimumnum", lambda a, b: a <= b, INTRINSIC),
    **chooser("maxnum maximum maximumnum", lambda a, b: a >= b, INTRINSIC),
    **chooser("fminmag", lambda a, b: abs(a) <= abs(b)),
    **chooser("fmaxmag", lambda a, b: abs(a) >= abs(b)),
    **binary("floor ceil trunc round roundeven rint nearbyint logb", abs, lambda _: 0, "x", "F({})(a)"),
    **binary("nextup nextdown", abs, lambda _: 1, "x", "F({})(a)"),
    **binary("nextafter nexttoward", lambda a, _: a, lambda *_: (1, 0)),
    **remainder("rem", truncated, "__builtin_elementwise_fmod(a, b)"),
    **remainder("fmod", truncated),
    **remainder("remainder drem", mp.nint),
    **remainder("remquo", mp.nint, "F(remquo)(a, b, &whole)"),
    **binary("ldexp scalbn scalbln scalb", lambda a, b: a * 2**b, lambda _, b: (2**b, 0), "xe", "F({})(a, (int)b)"),
    **unary("significand", lambda a: mp.ldexp(2, -mp.frexp(a)[1]), abs),
    **binary("frexp", abs, lambda a: mp.ldexp(1, -mp.frexp(a)[1]), "x", "F(frexp)(a, &whole)"),
    **binary("modf", abs, lambda _: 1, "x", "F(modf)(a, &part)"),
    **unary("sqrt", lambda a: 1 / (2 * mp.sqrt(a)), operand="+"),
    **unary("cbrt", lambda a: 1 / (3 * mp.cbrt(a * a)), abs),
    **binary("hypot", mp.hypot, lambda a, b: (a / mp.hypot(a, b), b / mp.hypot(a, b))),
    **binary("powi", power, lambda a, b: (b * a ** (b - 1), 0), "xn", "F(__builtin_powi)(a, (int)b)"),
    **binary("pow", power, lambda a, b: (b * a ** (b - 1), a**b * mp.log(a)), "+p"),
    **binary("pow_whole", power, lambda a, b: (b * a ** (b - 1), 0), "xn", "F(pow)(a, (int)b)"),
    **unary("exp", exp, exp),
    **unary("exp2", lambda a: mp.ln2 * exp(a * mp.ln2), lambda a: exp(a * mp.ln2)),
    **unary("exp10", lambda a: mp.ln10 * exp(a * mp.ln10), lambda a: exp(a * mp.ln10)),
    **unary("expm1", exp, exp),
    **unary("log", lambda a: 1 / a, operand="+"),
    **unary("log2", lambda a: 1 / (a * mp.ln2), mp.log, "+"),
    **unary("log10", lambda a: 1 / (a * mp.ln10), operand="+"),
    **unary("log1p", lambda a: 1 / (1 + a)),
    **unary("sin", mp.cos),
    **unary("cos", lambda a: -mp.sin(a)),
    **binary("sincos", mp.sin, lambda a: -mp.sin(a), "x", "(F(sincos)(a, &b, &part), part)"),
    **unary("tan", lambda a: mp.sec(a) ** 2),
    **unary("asin", lambda a: 1 / mp.sqrt(1 - a * a)),
    **unary("acos", lambda a: -1 / mp.sqrt(1 - a * a)),
    **unary("atan", lambda a: 1 / (1 + a * a)),
    **binary("atan2", mp.atan2, lambda a, b: (b / (a * a + b * b), -a / (a * a + b * b))),
    **unary("sinh", cosh, sinh),
    **unary("cosh", sinh, cosh),
    **unary("tanh", lambda a: cosh(a) ** -2, mp.sign),
    **unary("asinh", lambda a: 1 / mp.sqrt(a * a + 1)),
    **unary("acosh", lambda a: 1 / mp.sqrt(a * a - 1), operand="+"),
    **unary("atanh", lambda a: 1 / (1 - a * a)),
    **unary("sinpi", lambda a: mp.pi * mp.cospi(a)),
    **unary("cospi", lambda a: -mp.pi * mp.sinpi(a)),
    **unary("tanpi", lambda a: mp.pi / mp.cospi(a) ** 2, mp.sinpi),
    **unary("erf", gauss, mp.sign),
    **unary("erfc", lambda a: -gauss(a), mp.sign),
    **binary("lgamma gamma", lambda a: mp.re(mp.loggamma(a)), lambda a: polygamma(0, a), "x", "F({})(a)"),
    **binary("lgamma_r", lambda a: mp.re(mp.loggamma(a)), lambda a: polygamma(0, a), "x", "LGAMMA_R(a, &whole)"),
    **unary("tgamma", lambda a: moderate(mp.gamma)(a) * polygamma(0, a), moderate(mp.gamma)),
    "adjit_rt_polygamma": Row(
        "adjit_rt_polygamma((int)a, b)", "ox", polygamma, lambda n, x: (0, polygamma(n + 1, x)), 30
    ),
    **bessel("j", mp.besselj, "x"),
    **bessel("y", mp.bessely, "+"),
}


def analytic(name, value, slope, operands="xx", code="F({})(COMPLEX(a, b))"):
    """The real part's slopes are those of the whole function, by Cauchy and Riemann, and likewise the imaginary."""

    def numbers(parts):
        return [mp.mpc(*parts[i : i + 2]) for i in range(0, len(parts), 2)]

    def largest(*parts):
        """A product of complex numbers may overflow in its terms, so the last two bits of the range aren't judged."""
        z = numbers(parts)
        return max(*map(abs, z), *(4 * abs(v) for v in (value(*z), *as_tuple(slope(*z)))))

    def part(taker, turn):
        def slopes(*parts):
            return tuple(turn * s * step for s in as_tuple(slope(*numbers(parts))) for step in (1, 1j))

        return Row(f"F({taker})({code.format(name)})", operands, largest, slopes, DRAWS // 2)

    return {f"{name}.re": part("creal", 1), f"{name}.im": part("cimag", -1j)}


def as_tuple(slopes):
    return slopes if isinstance(slopes, tuple) else (slopes,)


def cexp(z):
    return exp(z.real) * mp.expj(z.imag)


def csinh(z):
    return mp.mpc(sinh(z.real) * mp.cos(z.imag), cosh(z.real) * mp.sin(z.imag))


def ccosh(z):
    return mp.mpc(cosh(z.real) * mp.cos(z.imag), sinh(z.real) * mp.sin(z.imag))


def root_of_both(z):
    return mp.sqrt(1 + z) * mp.sqrt(1 - z)


PAIR = "COMPLEX(a, b), COMPLEX(c, d)"
COMPLEX_ROWS = {
    **analytic("csqrt", mp.sign, lambda z: 1 / (2 * mp.sqrt(z))),
    **analytic("cexp", cexp, cexp),
    **analytic("clog", mp.sign, lambda z: 1 / z),
    **analytic("clog10", mp.sign, lambda z: 1 / (z * mp.ln10)),
    **analytic("csinh", csinh, ccosh),
    **analytic("ccosh", ccosh, csinh),
    **analytic("ctanh", mp.sign, lambda z: ccosh(z) ** -2),
    **analytic("csin", lambda z: csinh(1j * z), lambda z: ccosh(1j * z)),
    **analytic("ccos", lambda z: ccosh(1j * z), lambda z: 1j * csinh(1j * z)),
    **analytic("ctan", mp.sign, lambda z: ccosh(1j * z) ** -2),
    **analytic("casinh", mp.sign, lambda z: 1 / root_of_both(1j * z)),
    **analytic("cacosh", mp.sign, lambda z: 1 / (mp.sqrt(z - 1) * mp.sqrt(z + 1))),
    **analytic("catanh", mp.sign, lambda z: 1 / (1 - z * z)),
    **analytic("casin", mp.sign, lambda z: 1 / root_of_both(z)),
    **analytic("cacos", mp.sign, lambda z: -1 / root_of_both(z)),
    **analytic("catan", mp.sign, lambda z: 1 / (1 + z * z)),
    **analytic("cpow", mp.power, lambda z, w: (w * z ** (w - 1), z**w * mp.log(z)), "xxp0", f"F(cpow)({PAIR})"),
    **analytic("product", lambda z, w: z * w, lambda z, w: (w, z), "xxxx", PAIR.replace("), ", ") * ")),
    **analytic("quotient", lambda z, w: z / w, lambda z, w: (1 / w, -z / w**2), "xxxx", PAIR.replace("), ", ") / ")),
}
EVERYTHING = ROWS | COMPLEX_ROWS

SOURCE = r"""
#include <complex.h>
#include <math.h>
#define COMPLEX __builtin_complex
#define LLVM(name) __asm__("llvm." name TYPE)
real F(sinpi)(real), F(cospi)(real), F(tanpi)(real), F(adjit_stop_gradient)(real);
real F(adjit_times)(real, real), F(adjit_value_of)(real, real), llvm_fence(real) LLVM("arithmetic.fence");
double adjit_rt_polygamma(double, double);
#define BOTH(name) real llvm_min##name(real, real) LLVM("min" #name), llvm_max##name(real, real) LLVM("max" #name);
BOTH(num) BOTH(imum) BOTH(imumnum)

void f(long n, const int *row, const real *x, real *y) {
  for (long i = 0; i < n; i++) {
    real a = x[i], b = x[n + i], c = x[2 * n + i], d = x[3 * n + i], part;
    int whole;
    switch (row[i]) { default: %s }
  }
}
"""
SPELLINGS = {
    "float": ["-DF(name)=name##f", '-DTYPE=".f32"', "-DLGAMMA_R=lgammaf_r"],
    "double": ["-DF(name)=name", '-DTYPE=".f64"', "-DLGAMMA_R=lgamma_r"],
}


@functools.cache
def half_turns(precision):
    """Older C libraries lack these three."""
    real, suffix = getattr(ctypes, f"c_{precision}"), "f" * (precision == "float")
    functions = {"sinpi": mp.sinpi, "cospi": mp.cospi, "tanpi": lambda x: mp.sinpi(x) / (mp.cospi(x) or mp.nan)}
    return {name + suffix: ctypes.CFUNCTYPE(real, real)(lambda x, f=f: float(f(x))) for name, f in functions.items()}


def compiled(codes, precision, flags):
    source = SOURCE % "\n".join(f"case {k}: y[i] = {code}; break;" for k, code in enumerate(codes))
    program = adjit.Program.from_c(
        source, flags=["-D_GNU_SOURCE", f"-Dreal={precision}", *SPELLINGS[precision], *flags]
    )
    for name, function in half_turns(precision).items():
        program.add_symbol(name, function)
    return program["f"].declare(f"row[n], x[{OPERANDS}, n] -> y[n]")


def judged(row, point, kind):
    """The slopes at a point with their tolerances, or None if there are none in range."""
    info, x = np.finfo(kind), [mp.mpf(float(v)) for v in point]
    value, slopes = row.value(*x), as_tuple(row.slopes(*x))
    if not isinstance(value, mp.mpf) or not all(abs(v) < float(info.max) for v in (value, *slopes)):
        return None
    moved = [
        as_tuple(row.slopes(*x[:i], x[i] + mp.mpf(float(np.spacing(point[i]))), *x[i + 1 :]))
        for i, letter in enumerate(row.operands)
        if letter not in EXACT
    ]
    verdicts = []
    for i, slope in enumerate(slopes):
        error = float(info.eps) * abs(slope) + sum(abs(other[i] - slope) for other in moved)
        subnormal = max(1, float(info.smallest_normal) / abs(slope)) if slope else 1
        verdicts.append((float(mp.re(slope)), float(ULPS * error * subnormal)))
    return verdicts


@functools.cache
def samples(name, precision):
    row, kind, rng, found = EVERYTHING[name], PRECISIONS[precision], random.Random(name), []
    for _ in range(row.draws):
        point = [kind(DRAW[letter](rng, np.finfo(kind))) for letter in row.operands]
        try:
            with mp.workprec(BITS):
                verdicts = judged(row, point, kind)
        except (ZeroDivisionError, ValueError):  # a pole
            continue
        if verdicts:
            found.append((point, verdicts))
    assert len(found) >= row.draws / 8, f"{name} has too few points in its domain"
    return found


def slopes_in_both_modes(f, rows, x):
    ones = np.ones_like(x[0])
    forward = [adjit.jvp(f, (rows, x), (None, np.outer(unit, ones)))[1] for unit in np.eye(OPERANDS, dtype=x.dtype)]
    return {"forward": np.array(forward), "reverse": adjit.vjp(f, rows, x, argnums="x")[1](ones)[0]}


def wrong_slopes(names, precision, flags=(), wanted=lambda *_: True):
    cases = [(k, *sample) for k, name in enumerate(names) for sample in samples(name, precision) if wanted(*sample)]
    rows = np.array([k for k, _, _ in cases], np.int32)
    x = np.array([point + [0] * (OPERANDS - len(point)) for _, point, _ in cases], PRECISIONS[precision]).T.copy()
    f = compiled([EVERYTHING[name].code for name in names], precision, flags)
    return [
        f"{names[k]}{tuple(map(float, point))} in operand {i}, {mode}: {got[i, column]} for {slope} ± {tolerance:.1e}"
        for mode, got in slopes_in_both_modes(f, rows, x).items()
        for column, (k, point, verdicts) in enumerate(cases)
        for i, (slope, tolerance) in enumerate(verdicts)
        if not abs(float(got[i, column]) - slope) <= tolerance
    ]


def test_every_row_of_the_table_has_a_reference():
    table = (Path(__file__).parents[2] / "ad" / "ir" / "maths.c").read_text()
    names = {name.rstrip("'~") for name in re.findall(r'^ +\{"([^"]+)",', table, re.MULTILINE)}
    assert "tanh" in names
    assert names <= ROWS.keys()


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("names", [ROWS, COMPLEX_ROWS], ids=["real", "complex"])
def test_slopes_keep_their_digits_over_the_whole_range(names, precision):
    assert not wrong_slopes([*names], precision)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", ["tanh", "pow", "atan2", "acosh"])
def test_fast_math_and_vectors_do_not_undo_a_careful_formula(name, precision):
    def is_normal(point, verdicts):
        return all(
            abs(v) >= np.finfo(PRECISIONS[precision]).smallest_normal for v in [*point, *(s for s, _ in verdicts)]
        )

    assert not wrong_slopes([name], precision, ["-ffast-math"], is_normal)


@pytest.mark.parametrize("flags", [[], ["-ffast-math"]])
def test_frexp_and_ldexp_cancel_at_the_ends_of_the_range(flags):
    x = np.zeros((OPERANDS, 4))
    x[0] = 1.5e308, 2.0**-1022, 2.0**-1070, 1.5 * 2.0**1023
    codes = ["ldexp(part, whole)", "scalbn(part * part / 2, whole)"]
    f = compiled([f"(part = frexp(a, &whole), {code})" for code in codes], "double", flags)
    for got in slopes_in_both_modes(f, np.array([0, 0, 0, 1], np.int32), x).values():
        assert got[0].tolist() == [1, 1, 1, 0.75]


@pytest.mark.parametrize("precision", PRECISIONS)
def test_tanh_is_within_4_ulp_where_it_may_be_approximated(precision):
    x = np.zeros((OPERANDS, 1000), PRECISIONS[precision])
    x[0] = [*np.linspace(-3, 3, 900), *np.geomspace(1e-37, 1e37, 100)]
    f = compiled([ROWS["tanh"].code], precision, ["-ffast-math"])
    values = adjit.jvp(f, (np.zeros(1000, np.int32), x), (None, np.ones_like(x)))[0]
    with mp.workprec(BITS):
        assert all(
            abs(float(y) - mp.tanh(float(a))) <= 4 * float(np.spacing(abs(y)))
            for a, y in zip(x[0], values, strict=True)
        )


def test_a_negative_power_has_its_slope_where_the_positive_one_overflows():
    f = adjit.Program.from_c("double f(double x, int n) { return __builtin_powi(x, n); }")["f"]
    assert adjit.grad(f)(2.0**128, -7) == -7 * 2.0**-1024
    assert adjit.grad(f)(2.0**530, -1) == -(2.0**-1060)
    assert adjit.grad(adjit.grad(f))(2.0, -2) == 6 / 16


def test_the_curvature_of_tanh_keeps_its_digits():
    second = adjit.grad(
        adjit.grad(adjit.Program.from_c("double tanh(double); double f(double x) { return tanh(x); }")["f"])
    )
    for x in (1e-20, 0.5, 1.99, 2.01, -20, 300):
        assert second(x) == pytest.approx(float(-2 * mp.tanh(x) * mp.sech(x) ** 2), rel=1e-14, abs=0)
