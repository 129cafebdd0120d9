"""Which way round Fortran gets a matrix, against NumPy's products."""

import pickle

import adjit
import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

A = np.asfortranarray([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
X = np.array([1.0, -2.0, 3.0])
BY_A = np.eye(2)[:, :, None] * X  # the Jacobian of A @ X


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    path = tmp_path_factory.mktemp("fortran") / "m.f90"
    path.write_text("""
    subroutine mv(m, n, a, x, y) bind(c)
      real(8) :: a(m, n), x(n), y(m)
      do i = 1, m
        y(i) = sum(a(i, :) * x)
      end do
    end
    subroutine scale(m, n, a, b) bind(c)
      real(8) :: a(m, n), b(m, n)
      do i = 1, m
        b(i, :) = i * a(i, :)**2
      end do
    end
    real(8) function length(x) bind(c)
      real(8) :: x(3)
      length = norm2(x)
    end""")
    return adjit.Program.from_file(path).add_c("double second(const double *a) { return a[1]; }")


@pytest.mark.parametrize(
    "a",
    [
        A,
        A.astype(np.int32),
        np.asfortranarray(np.repeat(A, 2, axis=0))[::2],
        A.T.copy().T,
        A.T.copy(),  # its transpose in C's order is the same memory
        A.ravel("F"),
    ],
)
def test_a_matrix_reaches_fortran_as_it_lies(mixed, a):
    y = np.zeros(2)
    mixed["mv"](2, 3, a, X, y)
    assert_array_equal(y, A @ X)


def test_c_keeps_its_own_order_in_the_same_program(mixed):
    assert mixed["second"](A) == A[0, 1]


def test_derivatives_have_the_matrix_s_indices(mixed):
    mv, arguments, v = mixed["mv"], (2, 3, A, X, np.zeros(2)), np.arange(6.0).reshape(2, 3)
    for mode in "forward", "reverse":
        assert_array_equal(adjit.jacobian(mv, mode=mode)(*arguments), BY_A)
    assert_array_equal(adjit.jvp(mv, arguments, [v], argnums=2)[1], v @ X)
    assert_array_equal(adjit.vjp(mv, *arguments, argnums=2)[1]([1, 10])[0], np.outer([1, 10], X))
    assert_array_equal(adjit.sparse_jacobian(mv)(*arguments).toarray(), BY_A.reshape(2, 6))
    pattern = adjit.sparse_jacobian(mv).pattern(*arguments)
    assert_array_equal(pattern.toarray(), BY_A.reshape(2, 6) != 0)
    assert_array_equal(adjit.sparse_jacobian(mv, pattern=pattern)(*arguments).toarray(), BY_A.reshape(2, 6))


def test_a_matrix_is_written_in_fortran_s_order(mixed):
    b, rows = np.zeros_like(A), np.array([[1], [2]])
    mixed["scale"](2, 3, A, b)
    assert_array_equal(b, rows * A**2)
    value, pullback = adjit.vjp(mixed["scale"].declare("arg2[arg0, arg1] -> arg3[arg0, arg1]"), A)
    assert_array_equal([value, pullback(A.copy("C"))[0]], [b, 2 * b])


def test_a_declared_order_serves_every_layout_and_a_map(mixed):
    scale = mixed["scale"].declare("arg2[arg0, arg1] -> arg3[arg0, arg1]", order="F")
    expected = [[1], [2]] * A**2
    for a in A, A.copy("C"), A.tolist():
        assert_array_equal(pickle.loads(pickle.dumps(scale))(a), expected)
    batch = np.array([A, 2 * A])
    value, tangent = adjit.jvp(adjit.vmap(scale), [batch], [batch])
    assert_array_equal([value, tangent / 2], [[expected, 4 * expected]] * 2)
    by_rows = mixed["scale"].declare("arg2[arg1, arg0] -> arg3[arg1, arg0]", order="C")
    assert_array_equal(by_rows(A.copy("C").T), expected.T)


def test_an_order_that_is_in_doubt_is_refused(mixed):
    with pytest.raises(ValueError, match="'arg2' may be meant as Fortran's matrix or as its transpose"):
        mixed["mv"](2, 3, A.copy("C").T, X, np.zeros(2))
    with pytest.raises(ValueError, match="'arg2' may be meant"):
        mixed["mv"].declare("arg2[arg1, arg0], arg3[arg1] -> arg4[arg0]")(A.T.copy("F"), X)
    with pytest.raises(ValueError, match="'arg3' is in C's order while another is in Fortran's"):
        mixed["scale"](2, 3, A, np.zeros((2, 3)))


@pytest.mark.parametrize("a", [A.copy("C"), A.tolist(), A[:, :2].copy("C")])
def test_a_matrix_in_c_s_order_is_refused_unless_the_sizes_ask_for_its_transpose(mixed, a):
    m, n = np.shape(a)
    with pytest.raises(ValueError, match="'arg2' is in C's order, so Fortran would see its transpose"):
        mixed["mv"](m, n, a, X, np.zeros(m))
    with pytest.raises(ValueError, match="'arg2' is in C's order"):
        mixed["mv"].declare("arg2[arg0, arg1], arg3[arg1] -> arg4[arg0]")(a, X[:n])


def test_a_matrix_whose_size_alone_is_given_is_a_vector(mixed):
    y = np.zeros(1)
    mixed["mv"](1, 6, A.copy("C"), np.arange(6.0), y)
    assert y == A.ravel() @ np.arange(6.0)


@pytest.mark.parametrize("x", [[1e200, 0, 1e-80], [0, 1e-130, 1e-320], [3e-323, 0, 4e-323], [3.0, 0, 4.0]])
def test_the_slopes_of_norm2_do_not_underflow(mixed, x):
    length = mp.norm([mp.mpf(v) for v in x])
    for mode in "forward", "reverse":
        assert_allclose(adjit.jacobian(mixed["length"], mode=mode)(x), [float(v / length) for v in x], rtol=1e-15)


def test_norm2_has_its_curvature_where_its_squares_are_out_of_range(mixed):
    unit = np.array([0, 0.6, 0.8])
    for size in 1e-200, 1e200:
        assert_allclose(adjit.hessian(mixed["length"])(size * unit) * size, np.eye(3) - np.outer(unit, unit), 1e-14)


def test_a_matrix_that_has_lost_its_order_needs_a_declared_one(mixed):
    signature = "arg2[arg0, arg1], arg3[arg1] -> arg4[arg0]"
    with pytest.raises(ValueError, match="'arg2' is a matrix of JAX's"):
        adjit.to_jax(mixed["mv"].declare(signature))(A, X)
    assert_array_equal(adjit.to_jax(mixed["mv"].declare(signature, order="F"))(A, X), A @ X)
    with pytest.raises(ValueError, match="'arg2' is a matrix of a device's"):
        adjit.vmap(mixed["mv"].declare(signature), (None, 0))(adjit.Device().put(A), [X])


def test_a_unit_gives_back_constants_but_not_active_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.txt").write_text("2.5\n")
    (tmp_path / "f.f90").write_text("""
    real(8) function f(x, again) bind(c)
      real(8), value :: x
      integer, value :: again
      real(8) :: k
      open (10, file="log.txt")
      write (10, *) x
      close (10)
      open (10, file=trim(merge("log.txt", "k.txt  ", again == 1)))
      read (10, *) k
      close (10)
      f = k * x
    end""")
    slope = adjit.grad(adjit.Program.from_file(tmp_path / "f.f90")["f"])
    assert slope(3.0, 0) == 2.5
    with pytest.raises(adjit.NotDifferentiableError, match="reads back an active number"):
        slope(3.0, 1)


def test_a_number_that_is_read_back_as_an_integer_is_refused(tmp_path):
    (tmp_path / "f.f90").write_text("""
    real(8) function f(x) bind(c)
      real(8), value :: x
      character(40) :: text
      integer(8) :: bits
      write (text, *) transfer(x * x, bits)
      read (text, *) bits
      f = transfer(bits, x) * x
    end""")
    with pytest.raises(adjit.NotDifferentiableError, match="reads back an active number"):
        adjit.grad(adjit.Program.from_file(tmp_path / "f.f90")["f"])(0.5)
