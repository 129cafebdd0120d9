import adjit
import jax
import jax.numpy as jnp
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

A = np.array([[1.0, -2.0, 3.0], [0.5, 4.0, -1.0]])
X = np.array([1.0, 2.0, 3.0])


@pytest.fixture
def doubles():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


def test_it_composes_as_jax_s_own_function_does(layer, doubles):
    def derivatives(f):
        loss = jax.value_and_grad(lambda a, x: jnp.sum(f(a, 2 * x) ** 2), (0, 1))
        return loss(A, X), jax.jit(jax.vmap(loss, (None, 0)))(A, A), jax.jacrev(f, 1)(A, X), f(A, X)

    found, expected = derivatives(adjit.to_jax(layer)), derivatives(lambda a, x: a @ jnp.sin(x))
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-12), found, expected)


def test_sizes_are_static_and_single_precision_is_converted(program):
    cubes = adjit.to_jax(program["cubes"])
    gradient = jax.jit(jax.grad(lambda x: cubes(3, x)))(jnp.array(X))
    assert (gradient.dtype, gradient.tolist()) == (np.float32, [3, 12, 27])
    gather = adjit.to_jax(program["gather"])
    assert jax.jit(jax.grad(lambda x, index: gather(1, index, x)))(X, jnp.array([2])).tolist() == [0, 0, 6]


def test_unused_and_integer_outputs(program):
    quartic = adjit.to_jax(program["quartic"].declare("x[n] -> return, squares[n], largest", scratch="work[n]"))
    assert jax.grad(lambda x: quartic(x)[1].sum())(X).tolist() == [2, 4, 6]
    assert quartic(X)[2] == 2


@pytest.mark.parametrize("effect", ["calls++;", ""])
def test_a_long_scan_has_a_function_s_effects_once_for_each_step(doubles, effect):
    program = adjit.Program.from_c(f"int calls; double f(double x) {{ {effect} return x + x * x / 1000; }}")

    def slope(f):
        return float(jax.grad(lambda x: jax.lax.scan(lambda x, _: (f(x), None), x, length=40)[0])(1.0))

    assert slope(adjit.to_jax(program["f"])) == pytest.approx(slope(lambda x: x + x * x / 1000), rel=1e-12)
    assert program.variable("calls", np.int32) == (40 if effect else 0)


def test_a_tuple_reaches_numba_as_one():
    function = adjit.to_jax(numba.njit(lambda p, shape: (p + p)[2] * p[1] * np.ones(shape).sum()))
    assert jax.grad(lambda a: function((a, 5.0), (2, 3)))(1.0) == 30
