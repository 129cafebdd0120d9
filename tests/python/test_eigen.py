"""Eigen's decompositions to higher orders, and where they have no derivative. tests/languages has the rest."""

import functools
import tempfile
from pathlib import Path

import adjit
import numpy as np
import pytest

SOURCE = """
#include <Eigen/Eigenvalues>
#include <Eigen/Geometry>
#include <Eigen/LU>
#include <Eigen/SVD>
using namespace Eigen;
using Given = Map<const Matrix<double, 3, 3, RowMajor>>;
extern "C" {
// The first three are an element of a cube, from a decomposition.
double cube(const double *x) {
  const SelfAdjointEigenSolver<Matrix3d> s((Given(x)));
  return (s.eigenvectors().row(1) * s.eigenvalues().array().cube().matrix().asDiagonal()).dot(s.eigenvectors().row(0));
}
double cube_of_expression(const double *x) {
  const SelfAdjointEigenSolver<Matrix3d> s(2 * Given(x));
  return (s.eigenvectors().row(1) * s.eigenvalues().array().cube().matrix().asDiagonal()).dot(s.eigenvectors().row(0));
}
double singular_cube(const double *x) {
  const JacobiSVD<Matrix3d> s(Given(x), ComputeFullU | ComputeFullV);
  return (s.matrixU().row(1) * s.singularValues().array().cube().matrix().asDiagonal()).dot(s.matrixV().row(0));
}
double largest_vector(const double *x) {
  const double element = SelfAdjointEigenSolver<Matrix3d>(Given(x)).eigenvectors()(0, 2);
  return element * SelfAdjointEigenSolver<Matrix3d>(Given(x)).eigenvectors()(2, 2);
}
double determinant(const double *x) { return Matrix3d(Given(x)).partialPivLu().determinant(); }
double solved(const double *x) { return Matrix3d(Given(x)).colPivHouseholderQr().solve(Vector3d(1, 2, 3))(1); }
double fully_solved(const double *x) { return Matrix3d(Given(x)).fullPivHouseholderQr().solve(Vector3d(1, 2, 3))(1); }
double direct_cube(const double *x) {
  SelfAdjointEigenSolver<Matrix2d> s;
  s.computeDirect(Given(x).topLeftCorner<2, 2>());
  return (s.eigenvectors().row(1) * s.eigenvalues().array().cube().matrix().asDiagonal()).dot(s.eigenvectors().row(0));
}
double general_product(const double *x) { return EigenSolver<Matrix3d>(Given(x), false).eigenvalues().prod().real(); }
double schur_vector(const double *x) { return RealSchur<Matrix3d>(Given(x)).matrixU()(0, 1); }
double rotation_vector(const double *x) {
  const Vector3d w(x);
  const AngleAxisd again(AngleAxisd(w.norm(), w.normalized()).toRotationMatrix());
  return again.angle() * again.axis().dot(Vector3d(1, 2, 3));
}
}
"""
GENERAL = np.array([[2, 0.3, -0.4], [0.5, 1, 0.2], [0.1, -0.7, 3]])
DIAGONAL = np.diag([1.0, 2, 3])
DIRECTION = np.arange(9.0).reshape(3, 3) / 4 - 0.7


@functools.cache
def program():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "decompositions.cpp")
        path.write_text(SOURCE)
        return adjit.Program.from_file(path, flags=["-I/usr/include/eigen3", "-DNDEBUG", "-DEIGEN_DONT_VECTORIZE"])


def symmetric_cube(a):
    return np.linalg.matrix_power(np.tril(a) + np.tril(a, -1).T, 3)[1, 0]


def cubic_along(f, point):
    """The coefficients of a cubic along DIRECTION, from the constant up."""
    return np.polynomial.polynomial.polyfit([-1, 0, 1, 2], [f(point + t * DIRECTION) for t in (-1, 0, 1, 2)], 3)


@pytest.mark.parametrize(
    ("name", "reference"), [("cube", symmetric_cube), ("singular_cube", lambda a: (a @ a.T @ a)[1, 0])]
)
def test_a_decomposition_has_two_derivatives_even_of_a_diagonal_matrix(name, reference):
    gradient, hessian = adjit.grad(program()[name]), adjit.hessian(program()[name])
    for point in GENERAL, DIAGONAL:
        wanted, direction = cubic_along(reference, point), DIRECTION.ravel()
        assert gradient(point.ravel()) @ direction == pytest.approx(wanted[1], rel=1e-11)
        assert direction @ hessian(point.ravel()) @ direction == pytest.approx(2 * wanted[2], rel=1e-11)


@pytest.mark.parametrize(
    ("name", "point", "message"),
    [
        ("cube", np.eye(3), "found equal eigenvalues"),
        ("cube", np.diag([2.0, 2, 0]), "found equal eigenvalues"),
        ("singular_cube", np.eye(3), "found equal singular values"),
        ("cube_of_expression", DIAGONAL, "assign the expression to a Matrix"),
        ("determinant", np.eye(3, k=1), "PartialPivLU met a pivot"),
        ("solved", DIAGONAL, "only zeros below the diagonal"),
        ("fully_solved", DIAGONAL, "only zeros below the diagonal"),
        ("direct_cube", np.eye(3), "found equal eigenvalues"),
        ("general_product", np.triu(GENERAL), "skip steps for this matrix"),
        ("schur_vector", np.triu(GENERAL, -1), "had nothing to do"),
    ],
)
def test_the_entry_fails_where_there_is_no_derivative_to_give(name, point, message):
    gradient = adjit.grad(program()[name])
    assert np.isfinite(gradient(GENERAL.ravel())).all()
    with pytest.raises(adjit.NotDifferentiableError, match=message):
        gradient(point.ravel())


def test_a_vector_has_its_derivative_while_other_eigenvalues_are_equal():
    assert adjit.grad(program()["largest_vector"])(np.diag([1.0, 1, 3]).ravel()) == pytest.approx(np.eye(9)[6] / 2)


def test_a_determinant_has_its_cofactors_when_the_last_pivot_is_zero():
    point = np.array([4, 2, 1, 2, 1, 0.5, 1, 3, 2])
    assert adjit.grad(program()["determinant"])(point) == pytest.approx([0.5, -3.5, 5, -1, 7, -10, 0, 0, 0])


def test_general_eigenvalues_have_their_derivatives_where_the_reduction_is_skipped():
    gradient = adjit.grad(program()["general_product"])
    for point in DIAGONAL, np.triu(GENERAL, -1):
        assert gradient(point.ravel()) == pytest.approx((np.linalg.det(point) * np.linalg.inv(point).T).ravel())


def test_a_rotation_vector_comes_back_with_its_derivative_at_the_identity():
    assert adjit.grad(program()["rotation_vector"])(np.zeros(3)) == pytest.approx([1, 2, 3])
