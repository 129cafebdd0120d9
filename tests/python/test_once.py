"""A function's effects happen once in each call, however many passes a derivative takes."""

import adjit
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

X = np.arange(1.0, 21.0)


@numba.njit
def seed():
    np.random.seed(1)


@numba.njit
def draw():
    return np.random.random()


@numba.njit
def noisy(x):
    print("ran")
    return x * x * np.random.random()


@pytest.fixture(scope="module")
def counted():
    program = adjit.Program.from_c("""
    int runs;
    void f(long n, long m, const double *x, double *y) {
      runs++;
      for (long i = 0; i < n; i++) y[i % m] += runs * x[i] * x[i] * x[i];
    }""")
    return program["f"].declare("x[n], m -> y[m]"), program.variable("runs", np.int32)


@pytest.mark.parametrize(
    ("transform", "m", "expected"),
    [
        (adjit.jacobian, 20, np.diag(3 * X**2)),
        (lambda f: adjit.jacrev(f, width=2), 5, np.tile(np.eye(5), 4) * 3 * X**2),
        (adjit.hessian, 1, np.diag(6 * X)),
        (lambda f: lambda *a: adjit.sparse_jacobian(f, pattern=np.ones((20, 20)))(*a).toarray(), 20, np.diag(3 * X**2)),
        (lambda f: lambda *a: adjit.sparse_jacobian(f)(*a).toarray(), 20, np.diag(3 * X**2)),
        (lambda f: lambda *a: adjit.sparse_hessian(f)(*a).toarray(), 1, np.diag(6 * X)),
    ],
)
def test_a_matrix_comes_from_one_run(counted, transform, m, expected):
    function, runs = counted
    runs[...] = 0
    assert_array_equal(transform(function)(X, m), expected)
    assert runs == 1


def test_a_function_without_effects_needs_no_tape_for_its_columns():
    source = """double sin(double);
    void f(long n, const double *x, double *y) {
      for (long i = 0; i < n; i++) { y[i] = x[i]; for (int t = 0; t < 1000; t++) y[i] += sin(y[i]) * 1e-30; }
    }"""
    function = adjit.Program.from_c(source, tape_limit=1000)["f"].declare("x[n] -> y[n]")
    assert_allclose(adjit.jacfwd(function)(X), np.eye(20))


@pytest.mark.parametrize(
    "diagonal",
    [
        lambda: np.diag(adjit.jacobian(noisy)(X)),
        lambda: np.diag(adjit.jacrev(noisy)(X)),
        lambda: adjit.jvp(noisy, (X,), (np.ones(20),))[1],
        lambda: adjit.vjp(noisy, X)[1](np.ones(20))[0],
        lambda: 2 * adjit.as_function(noisy)(X) / X,
        lambda: 2 * adjit.vmap(noisy, device="cpu:1")(X[None])[0] / X,
        lambda: adjit.sparse_jacobian(noisy)(X).diagonal(),
        lambda: adjit.sparse_jacobian(noisy, pattern=np.eye(20))(X).diagonal(),
    ],
)
def test_numba_draws_and_prints_once_for_an_array_that_it_returns(diagonal, capsys):
    seed()
    first, second = draw(), draw()
    seed()
    assert_allclose(diagonal(), 2 * X * first)
    assert (draw(), capsys.readouterr().out) == (second, "ran\n")


def test_an_output_may_have_a_random_size_also_beside_a_gradient():
    @numba.njit
    def sample(x):
        kept = x[np.random.random(x.size) < 0.5]
        return (kept**3).sum(), kept, np.ones(2)

    seed()
    _, kept, _ = sample(X)
    seed()
    gradient, (found, ones) = adjit.grad(sample, has_aux=True)(X)
    assert_array_equal(gradient, 3 * X**2 * np.isin(X, kept))
    assert (list(found), list(ones)) == (list(kept), [1, 1])
    seed()
    _, (curvature, (moved, still)) = adjit.jvp(adjit.grad(sample, has_aux=True), (X,), (X,))
    assert_array_equal(curvature, 2 * gradient)
    assert (list(moved), list(still)) == (list(kept), [0, 0])


def test_a_gradient_takes_an_array_of_one_element(capsys):
    assert adjit.grad(noisy)(np.zeros(1)) == [0]
    assert capsys.readouterr().out == "ran\n"
    with pytest.raises(ValueError, match="grad needs a scalar output"):
        adjit.grad(noisy)(X)


def test_jax_learns_a_shape_without_output(capsys):
    assert adjit.to_jax(noisy)(X).block_until_ready().shape == X.shape
    assert capsys.readouterr().out == "ran\n"


def test_a_call_that_raises_isn_t_made_again(capsys):
    @numba.njit
    def inverse(x):
        print("ran")
        return 1 / x

    slope = adjit.grad(inverse)
    assert slope(2.0) == -0.25
    with pytest.raises(ZeroDivisionError):
        slope(0.0)
    assert capsys.readouterr().out == "ran\n" * 2
