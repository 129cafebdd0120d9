"""C++17's special functions against mpmath, where libstdc++ takes shortcuts and elsewhere.

At -O0 they are checked to the second order. At -O2, where some have been inlined, to the first.
"""

import functools
import itertools
import math
import subprocess

import adjit
import mpmath as mp
import pytest


def polynomial_legendre(degree, order, x):
    return mp.diff(lambda t: mp.legendre(degree, t), x, order)


def spherical_legendre(degree, order, theta):
    size = mp.sqrt((2 * degree + 1) / (4 * mp.pi) * mp.factorial(degree - order) / mp.factorial(degree + order))
    return size * (-mp.sin(theta)) ** order * polynomial_legendre(degree, order, mp.cos(theta))


def spherical_bessel(n, x):
    return x**n / mp.fac2(2 * n + 1) * mp.hyp0f1(n + 1.5, -x * x / 4)


ORDERS_AND_ARGUMENTS = [(0, 0.7), (1, 1e-5), (1, 2), (1.5, 3.1), (2, 6.5), (0.3, 40), (30, 21)]
AT_ZERO = [(0, 0), (1, 0), (2, 0)]
# A function's whole parameters and then its real ones. It is differentiated in each of the latter, and in all.
FUNCTIONS = {
    "cyl_bessel_j(a, b)": (mp.besselj, [*ORDERS_AND_ARGUMENTS, *AT_ZERO, (0.5, 1001)]),
    "cyl_bessel_i(a, b)": (mp.besseli, [*ORDERS_AND_ARGUMENTS, *AT_ZERO, (2.5, 500)]),
    "cyl_bessel_k(a, b)": (mp.besselk, [*ORDERS_AND_ARGUMENTS, (2.5, 500)]),
    "cyl_neumann(a, b)": (mp.bessely, [*ORDERS_AND_ARGUMENTS, (0.5, 1001)]),
    "sph_bessel(n, a)": (spherical_bessel, [(0, 0), (1, 0), (2, 0), (1, 0.4), (3, 9)]),
    "sph_neumann(n, a)": (lambda n, x: mp.sqrt(mp.pi / (2 * x)) * mp.bessely(n + 0.5, x), [(0, 1), (3, 9)]),
    "legendre(n, a)": (mp.legendre, [(4, 1), (3, -1), (5, 0), (5, 0.3)]),
    "assoc_legendre(n, m, a)": (
        lambda n, m, x: (1 - x * x) ** (m / 2) * polynomial_legendre(n, m, x),
        [(3, 0, 1), (4, 0, -1), (4, 2, -1), (3, 1, 0), (5, 3, 0.6), (1, 2, 0.5)],
    ),
    "sph_legendre(n, m, a)": (spherical_legendre, [(3, 0, 0), (3, 1, 0), (4, 2, 0), (2, 1, math.pi), (5, 3, 1)]),
    "laguerre(n, a)": (lambda n, x: mp.laguerre(n, 0, x), [(0, 0), (3, 0), (4, 2)]),
    "assoc_laguerre(n, m, a)": (mp.laguerre, [(3, 2, 0), (5, 1, 1)]),
    "hermite(n, a)": (mp.hermite, [(4, 0), (5, 1)]),
    "comp_ellint_1(a)": (lambda k: mp.ellipk(k * k), [(0,), (0.999,)]),
    "comp_ellint_2(a)": (lambda k: mp.ellipe(k * k), [(0,), (0.6,)]),
    "comp_ellint_3(a, b)": (lambda k, n: mp.ellippi(n, k * k), [(0, 0), (0.5, -3), (0.5, 0.9)]),
    "ellint_1(a, b)": (lambda k, p: mp.ellipf(p, k * k), [(0, 0), (0.5, 0), (0.5, math.pi / 2), (0.9, 4)]),
    "ellint_2(a, b)": (lambda k, p: mp.ellipe(p, k * k), [(0, 1), (0.5, 0), (0.5, math.pi / 2)]),
    "ellint_3(a, b, c)": (lambda k, n, p: mp.ellippi(n, p, k * k), [(0, 0, 0), (0.5, 0.25, 1)]),
    "beta(a, b)": (mp.beta, [(1, 1), (2, 0.5)]),
    "expint(a)": (mp.ei, [(1,), (-1,), (-0.3,), (-7,), (50,)]),
    "riemann_zeta(a)": (mp.zeta, [(0,), (-1,), (-2,), (2,), (0.5,), (-20,), (21,)]),
}
CASES = "".join(f"case {i}: return std::{call};\n" for i, call in enumerate(FUNCTIONS))
SOURCE = f"""
#include <cmath>
extern "C" double f(double t, int which, int moving, unsigned n, unsigned m, double a, double b, double c) {{
  if (moving & 1) a += t;
  if (moving & 2) b += t;
  if (moving & 4) c += t;
  switch (which) {{ {CASES} }}
  return 0;
}}
"""


@functools.cache
def derivatives(level):
    command = ["clang-22", "-xc++", "-std=c++17", level, "-fPIC", "-c", "-emit-llvm", "-o", "-", "-"]
    f = adjit.Program.from_ir(subprocess.run(command, input=SOURCE.encode(), capture_output=True, check=True).stdout)[
        "f"
    ]
    first = adjit.grad(f, argnums=0)
    return [first, adjit.grad(first, argnums=0)] if level == "-O0" else [first]


def wrong_derivatives(call, level):
    reference, points = FUNCTIONS[call]
    wholes = call.count("(n,") + call.count(" m,")
    for point in points:
        reals = point[wholes:]
        sets = {2**i for i in range(len(reals))} | {2 ** len(reals) - 1}
        if call.startswith("cyl") and reals[1] == 0:
            sets = {2}  # there is no slope in the order
        for moving in sets:

            def along(t, point=point, reals=reals, moving=moving):
                return reference(*point[:wholes], *(x + t * (moving >> i & 1) for i, x in enumerate(reals)))

            arguments = [*[*point[:wholes], 0, 0][:2], *map(float, [*reals, 0, 0][:3])]
            with mp.workdps(45):
                step = mp.mpf(10) ** -14
                below, at, above = (mp.re(along(t)) for t in (-step, 0 * step, step))
                wanted = (above - below) / (2 * step), (above - 2 * at + below) / step**2
            for derivative, value in zip(derivatives(level), wanted, strict=False):
                got = derivative(0.0, [*FUNCTIONS].index(call), moving, *arguments)
                if not abs(got - value) <= 1e-10 * (abs(value) + abs(at) + (1e-3 if abs(at) < 1e-14 else 0)):
                    yield point, moving, got, float(value)


@pytest.mark.parametrize(("call", "level"), [*itertools.product(FUNCTIONS, ["-O0", "-O2"])])
def test_a_special_function_has_its_derivatives(call, level):
    assert not [*wrong_derivatives(call, level)]
