"""A Numba function sees what a plain call gives it, and the argument that is differentiated is never a guess."""

import collections

import adjit
import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

X = np.array([1.0, 2.0])
Point = collections.namedtuple("Point", "a b")


@numba.njit
def product(a, b):
    return np.sum(np.asarray(a) ** 2 * b)


@pytest.mark.parametrize("a", [3, np.int32(3), True, np.array([3]), [3]])
def test_an_integer_before_a_float_needs_argnums(a):
    for call in lambda: adjit.grad(product)(a, 2.0), lambda: adjit.hessian(product)(a, 2.0):
        with pytest.raises(TypeError, match=r"'a' holds integers.*argnums=0 or argnums=1"):
            call()


def test_argnums_settles_it_and_a_product_with_the_hessian_asks_too():
    assert adjit.grad(product, 0)(3, 2.0) == adjit.grad(product)(3, 2) == 12
    with pytest.raises(TypeError, match="'a' holds integers"):
        adjit.hvp(product)(3, 1.0, 2.0)


def test_counts_indices_and_flags_are_skipped():
    @numba.njit
    def mean(n, index, negate, x):
        total = 0.0
        for i in range(n):
            total += x[index[i]] ** 2
        return -total / n if negate else total / n

    assert_array_equal(adjit.grad(mean)(2, np.array([1, 1]), True, X), [0, -4])


def test_an_output_that_comes_first_isn_t_differentiated():
    @numba.njit
    def squares(y, x):
        for i in range(x.size):
            y[i] = x[i] ** 2

    for x in X, [1, 2]:
        assert_array_equal(adjit.jacobian(squares)([0.0, 0.0], x), np.diag(2 * X))


def adds(y, x):
    for i in range(x.size):
        y[i] += x[i] ** 2


def adds_and_returns(y, x):
    y += x**2
    return y


def works(y, x):
    for i in range(x.size):
        y[i] = x[i] ** 2
    return y.sum()


@pytest.mark.parametrize("source", [adds, adds_and_returns, works])
def test_what_may_be_an_output_or_scratch_memory_needs_argnums(source):
    with pytest.raises(TypeError, match=r"'y' is written as well as read.*argnums=0 or argnums=1"):
        adjit.jacobian(numba.njit(source))(np.zeros(2), X)


@pytest.mark.parametrize(
    ("source", "p", "factor"),
    [
        (lambda x, p: x * len(p + p), (1.0, 2.0), 4),
        (lambda x, p: x * len(p + p), [1.0, 2.0], 4),
        (lambda x, p: x * p[0][p[1][1]] * len(p[1] + p[1]), (X, (0.5, 1)), 8),
        (lambda x, p: x * p.a * X[p.b], Point(3.0, 1), 6),
        (lambda x, p: x if p is None else x * p, None, 1),
        (lambda x, p: x * p.sum(), (1.0, 2.0), 3),  # no plain call takes this, so it is an array
    ],
)
def test_tuples_and_lists_keep_their_types(source, p, factor):
    assert adjit.value_and_grad(numba.njit(source))(2.0, p) == (2 * factor, factor)


def test_a_tuple_has_a_derivative_and_may_be_an_item():
    function = numba.njit(lambda p: (p + p)[2] ** 2 * p[1])
    assert_array_equal(adjit.grad(function)((3, 2.0)), [12, 9])
    assert_array_equal(adjit.vmap(adjit.grad(function))([(3.0, 2.0), (1.0, 1.0)]), [[12, 9], [2, 1]])
    assert_array_equal(adjit.grad(numba.njit(lambda p: p[0] * X[p[1]]))((3.0, 1)), [2, 0])
    with pytest.raises(TypeError, match="'p' is no array, nor a tuple or list that makes one"):
        adjit.grad(function)((X, 1.0))


def test_an_array_keeps_its_layout():
    @numba.njit
    def doubled(a):
        flat = a.ravel()  # a view only of an array in C's order
        flat *= 2
        return a[0, 1]

    for a in np.ones((2, 2)), np.ones((2, 2), order="F"), np.ones((2, 4))[:, ::2]:
        value, gradient = adjit.value_and_grad(doubled)(a)
        assert value == gradient[0, 1] == gradient.sum() == doubled(a)


@pytest.mark.parametrize("options", [{}, {"parallel": True}])
@pytest.mark.filterwarnings("ignore::numba.NumbaPerformanceWarning")
def test_derivatives_follow_recompile(options):
    k = 2.0
    inner = numba.njit(lambda x: k * x)
    function = numba.njit(lambda x: inner(x) * x, **options)
    slope = adjit.grad(function)
    assert slope(1.0) == slope(1.0) == 4
    k = 10.0
    inner.recompile()
    assert slope(1.0) == 2 * function(1.0) == 4  # Numba keeps the callee that it linked in
    function.recompile()
    assert slope(1.0) == 2 * function(1.0) == 20


def test_a_parallel_function_whose_constants_have_changed_must_be_recompiled():
    k = 2.0

    @numba.njit(parallel=True)
    def total(x):
        result = 0.0
        for i in numba.prange(x.size):
            result += k * x[i]
        return result

    assert total(X) == 6
    k = 10.0
    with pytest.raises(ValueError, match=r"another value of 'k'.*recompile"):
        adjit.grad(total)(X)


@pytest.mark.filterwarnings("ignore::numba.NumbaPerformanceWarning")
def test_so_must_one_whose_callee_has_changed():
    k = 3.0
    inner = numba.njit(lambda x: k * x)

    @numba.njit(parallel=True)
    def total(x):
        result = 0.0
        for i in numba.prange(x.size):
            result += inner(x[i])
        return result

    assert total(X) == 9
    k = 10.0
    inner.recompile()
    with pytest.raises(ValueError, match=r"other constants or callees.*recompile"):
        adjit.grad(total)(X)
    total.recompile()
    assert_array_equal(adjit.grad(total)(X), [10, 10])


def test_code_from_numba_s_cache_keeps_its_constants(tmp_path):
    path = tmp_path / "model.py"
    path.write_text("def f(n, x):\n    return sum([K * x[i] ** 2 for i in range(n)])\n")

    def load(k):
        exec(compile(path.read_text(), str(path), "exec"), scope := {"K": k, "__name__": __name__})
        return numba.njit(scope["f"], cache=True)

    assert load(3.0)(2, X) == 15
    cached = load(10.0)
    value, gradient = adjit.value_and_grad(cached)(2, X)
    assert value == cached(2, X) == 15
    assert_array_equal(gradient, 6 * X)


def test_a_written_argument_mustn_t_overlap_another():
    @numba.njit
    def doubles(a, b):
        a[0] *= 2
        return b[0] ** 2

    x, items = np.ones(4), [1.0]
    for a, b in (x, x), (x[1:], x[:2]), (items, items):
        with pytest.raises(ValueError, match="'a', which the function writes, overlaps 'b'"):
            adjit.grad(doubles)(a, b)
    assert adjit.value_and_grad(doubles)(x[::2], x[1::2])[0] == 1


def test_the_determinant_of_a_singular_matrix_is_refused():
    singular = np.array([[1.0, 2.0], [2.0, 4.0]])
    with pytest.raises(adjit.NotDifferentiableError, match="exactly singular"):
        adjit.grad(numba.njit(lambda a: np.linalg.det(a)))(singular)
