"""Implicit functions in Numba, against closed forms."""

import math

import adjit
import numba
import numpy as np
import pytest
from adjit import solvers
from numpy.testing import assert_allclose

B = np.array([0.5, 2.0, 1.5])
MIXING = np.array([[0.0, 0.2, 0.1], [0.3, 0.0, 0.0], [0.1, 0.2, 0.1]])
INVERSE = np.linalg.inv(np.eye(3) - MIXING)


@numba.njit
def square_less(x, a):
    return x * x - a


@numba.njit
def step(x, b, mixing):
    y = b.copy()
    for i in range(len(x)):
        for j in range(len(x)):
            y[i] += mixing[i, j] * x[j]
    return y


@numba.njit
def residual(x, b, mixing):
    return x - step(x, b, mixing)


@numba.njit
def iterate(x, b, mixing):
    if b[0] < 0:
        raise ArithmeticError("no solution")
    for _ in range(80):
        x = step(x, b, mixing)
    return x


def test_a_warm_start_has_the_derivatives_of_its_root():
    @numba.njit
    def f(a):
        return solvers.root(2.0, square_less, (a,))

    assert f(4.0) == 2
    assert_allclose([adjit.grad(f)(4.0), adjit.grad(adjit.grad(f))(4.0)], [1 / 4, -1 / 32])
    with pytest.raises(adjit.NotDifferentiableError, match="residual isn't small"):
        adjit.grad(f)(5.0)


def test_an_extremum_moves_with_its_objective():
    objective = numba.njit(lambda x, a: math.exp(x) - a * x)
    f = numba.njit(lambda a: solvers.extremum(0.0, objective, (a,)))
    assert_allclose(adjit.grad(f)(1.0), 1)


@pytest.mark.parametrize(("marker", "function"), [(solvers.solve, residual), (solvers.fixed_point, step)])
def test_a_system_has_the_derivative_of_its_solution(marker, function):
    @numba.njit
    def f(b):
        return marker(np.zeros(3), iterate, function, (b, MIXING))[1]

    assert_allclose([f(B), f.py_func(B)], INVERSE[1] @ B)
    assert_allclose(adjit.grad(f)(B), INVERSE[1])
    with pytest.raises(ArithmeticError, match="no solution"):
        f(-B)


def test_a_linear_solver_of_ones_own_gets_its_factors_back():
    @numba.njit
    def factor(_, factors, _b, _mixing):
        for i in range(9):
            factors[i] = INVERSE[i // 3, i % 3]

    @numba.njit
    def substitute(factors, b, transposed):
        s = np.zeros(3)
        for i in range(9):
            s[i % 3 if transposed else i // 3] += factors[i] * b[i // 3 if transposed else i % 3]
        return s

    @numba.njit
    def f(b):
        return solvers.solve_with(np.zeros(3), iterate, residual, 9, factor, substitute, (b, MIXING))[1]

    assert_allclose(adjit.grad(f)(B), INVERSE[1])


def test_a_bisection_needs_no_marker():
    @numba.njit
    def f(a):
        low, high = 0.0, 10.0
        while high - low > 1e-13:
            middle = (low + high) / 2
            if square_less(middle, a) < 0:
                low = middle
            else:
                high = middle
        return low

    assert_allclose(adjit.grad(f)(2.0), 0.5 / math.sqrt(2))
