"""Ties and shortcuts in Numba's code, and in Hessians."""

import adjit
import numpy as np
import pytest
from numba import njit


@njit
def fused_loss(w, rows, labels):
    z = rows @ w
    return np.sum(np.maximum(z, 0) - z * labels + np.log1p(np.exp(-np.abs(z))))


@njit
def loss_in_steps(w, rows, labels):
    z = rows @ w
    negated = -z
    tails = np.log1p(np.exp(-np.abs(negated)))
    return np.sum(np.where(z > 0, z, 0.0) - z * labels + tails)


@njit
def scalar_loss(w, rows, labels):
    total = 0.0
    for i in range(len(labels)):
        z = 0.0
        for j in range(len(w)):
            if w[j] != 0:
                z += rows[i, j] * w[j]
        total += max(0.0, z) - z * labels[i] + np.log1p(np.exp(-abs(z)))
    return total


@njit
def library_loss(w, rows, labels):
    z = rows @ w
    return np.sum(np.logaddexp(0, z) - z * labels)


ROWS, LABELS = np.array([[1.0, 2], [-0.5, 0.3], [0.7, -1]]), np.array([1.0, 0, 1])


@pytest.mark.parametrize("loss", [fused_loss, loss_in_steps, scalar_loss, library_loss])
def test_a_logistic_regression_has_a_gradient_at_zero(loss):
    np.testing.assert_allclose(adjit.grad(loss)(np.zeros(2), ROWS, LABELS), ROWS.T @ (0.5 - LABELS))


def test_a_logistic_regression_has_a_hessian_at_zero():
    np.testing.assert_allclose(adjit.hessian(scalar_loss)(np.zeros(2), ROWS, LABELS), ROWS.T @ ROWS / 4)


def test_a_sign_times_a_function_of_the_magnitude_has_its_slope_at_zero():
    assert adjit.grad(njit(lambda x: np.sign(x) * np.log1p(np.abs(x))))(0.0) == 1


def test_a_skipped_column_of_a_triangular_solve_keeps_its_derivative():
    @njit
    def total(load, lower):
        x = load.copy()
        for j in range(len(x)):
            if x[j] == 0:
                continue
            x[j] /= lower[j, j]
            for i in range(j + 1, len(x)):
                x[i] -= x[j] * lower[i, j]
        return x.sum()

    lower = np.array([[2.0, 0, 0], [1, 3, 0], [-1, 0.5, 4]])
    np.testing.assert_allclose(adjit.grad(total)(np.zeros(3), lower), np.linalg.solve(lower.T, np.ones(3)))


def test_an_early_return_ahead_of_array_code_keeps_its_derivative():
    @njit
    def energy(strength, x):
        if strength == 0:
            return 0.0
        return strength * np.sum(np.sin(x) ** 2)

    x = np.array([0.3, 0.4])
    assert adjit.grad(energy)(0.0, x) == pytest.approx(np.sum(np.sin(x) ** 2))


def test_an_interpolation_has_its_slope_at_a_knot():
    knots = np.arange(9.0)
    gradient = adjit.grad(njit(lambda x, knots, values: np.interp(x, knots, values).sum()))
    for count in 3, 12:  # with more points than knots, Numba finds all the slopes first
        np.testing.assert_allclose(gradient(np.arange(count) / 2, knots, 2 * knots + 1), 2)


def test_the_square_of_a_librarys_norm_is_curved_at_the_origin():
    kernel = njit(lambda x: np.exp(-(np.linalg.norm(x) ** 2)))
    np.testing.assert_allclose(adjit.hessian(kernel)(np.zeros(2)), -2 * np.eye(2))
