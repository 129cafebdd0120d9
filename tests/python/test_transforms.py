"""Each transformation against closed forms."""

from concurrent.futures import ThreadPoolExecutor

import adjit
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

X = np.array([1.0, 2.0, 3.0])
A = np.array([[1.0, -2.0, 3.0], [0.5, 4.0, -1.0]])


def test_gradients_compose_and_stay_the_same_when_called_again(program):
    first = adjit.grad(program["cube"])
    second = adjit.value_and_grad(first)
    third = adjit.grad(adjit.grad(first))
    for x in 2.0, 2.0, 2, 5.0:
        assert (first(x), second(x), third(x)) == (3 * x * x, (3 * x * x, 6 * x), 6)
    assert type(first(2.0)) is type(first(2)) is float
    with pytest.raises(TypeError, match="'x'"):
        first("2")


def test_argnums_picks_by_position_or_name_and_in_its_order(program):
    power = program["power"]
    for _ in range(2):
        assert adjit.grad(power, (2, 0))(2.0, 3, 5.0) == (8, 60)
    assert adjit.grad(power, "scale")(2.0, 3, 5.0) == adjit.grad(power, -1)(2.0, n=3, scale=5.0) == 8
    assert adjit.grad(power, [0])(2.0, 3, 5.0) == (60,)
    assert adjit.grad(adjit.grad(power, 0), 2)(2.0, 3, 5.0) == 12
    with pytest.raises(TypeError, match="'n' holds no floats"):
        adjit.grad(power, 1)(2.0, 3, 5.0)
    for wrong in 3, "y", (0, 0), ():
        with pytest.raises(ValueError, match="arg"):
            adjit.grad(power, wrong)


def test_a_gradient_has_its_argument_s_shape_and_type(program):
    assert_array_equal(adjit.grad(program["cubes"])(6, A), 3 * A**2)
    assert_array_equal(adjit.grad(program["cubes"])(6, A.T), 3 * A.T**2)
    dx, dw = adjit.grad(program["single"], (0, 1))(3.0, [2.0, 1.0])
    assert (type(dx), dx, dw.dtype, list(dw)) == (np.float32, 12, np.float32, [9, 1])
    assert type(adjit.grad(program["extended"])(1.5)) is np.longdouble


def test_one_array_passed_twice_is_two_arguments(program):
    assert_array_equal(adjit.grad(program["dot"], (1, 2))(3, X, X), [X, X])
    x = np.array([3.0])
    assert adjit.grad(program["shortcut"], 0)(x, x) == [3]
    assert adjit.jvp(program["cubes"], (3, X), (None, X)) == (36, 108)


def test_derivatives_leave_what_the_function_writes_alone(program):
    x, y = X.copy(), np.full(2, 7.0)
    assert_array_equal(adjit.jacrev(program["square"])(3, x), np.diag(2 * X))
    assert_array_equal(adjit.jvp(program["square"], (3, x), (None, X)), [X**2, 2 * X**2])
    assert_allclose(adjit.jacobian(program["layer"], "x")(2, 3, A, x, y), A * np.cos(X))
    assert_array_equal(adjit.grad(program["quartic"])(3, x, x.copy(), x.copy(), [0]), 4 * X**3)
    assert (list(x), list(y)) == (list(X), [7, 7])


def test_a_written_array_mustn_t_overlap_another_unless_the_function_is_declared(program):
    x = np.arange(4.0)
    with pytest.raises(ValueError, match="'y', which the function writes, overlaps 'x'"):
        adjit.jacobian(program["layer"])(2, 2, np.eye(2), x[:2], x[1:3])
    with pytest.raises(ValueError, match="'y', which the function writes, overlaps 'x'"):
        program["layer"](2, 2, np.eye(2), x[::2], x[:2])
    add = adjit.Program.from_c("void f(const double *x, double *y) { y[0] += x[1], y[1] += x[0]; }")["f"]
    assert_array_equal(add.declare("x[2], y[2] -> y")(x[1:3], x[1:3]), [3, 3])


def test_a_written_array_mustn_t_be_a_variable_of_the_program():
    program = adjit.Program.from_c("double g = 1; double f(double *a) { *a *= 2; return g * g; }")
    variable = program.variable("g", shape=1)
    with pytest.raises(ValueError, match="'a', which the function writes, overlaps 'g'"):
        adjit.grad(program["f"])(variable)
    assert program["f"](variable) == 4


def test_one_array_passed_twice_is_refused_where_that_changes_the_value():
    source = "double f(const double *x, const double *y) { return x == y ? 0 : x[0] * y[0]; }"
    with pytest.raises(ValueError, match="'x' is the same array as 'y', and the function tests for that"):
        adjit.grad(adjit.Program.from_c(source)["f"])(X, X)


def test_views_that_are_only_read_stay_in_one_array():
    source = "double f(const double *x, const double *last) { return x[0] * x[0] * (last - x); }"
    assert_array_equal(adjit.grad(adjit.Program.from_c(source)["f"])(X, X[2:]), [4, 0, 0])


def test_scratch_memory_that_comes_first_needs_argnums():
    source = "double f(double *work, const double *x, int i) { work[0] = x[0] * x[0]; return work[i]; }"
    with pytest.raises(TypeError, match="'work' is written as well as read"):
        adjit.grad(adjit.Program.from_c(source)["f"])([0.0], X, 0)


def test_other_outputs_come_along_as_aux(program):
    quartic = program["quartic"].declare("x[n] -> return, squares[n], largest", scratch="work[n]")
    (value, (squares, largest)), gradient = adjit.value_and_grad(quartic, has_aux=True)(X)
    assert (value, list(squares), largest, list(gradient)) == (98, [1, 4, 9], 2, [4, 32, 108])
    assert adjit.grad(quartic, has_aux=True)(X)[1][1] == 2
    value, pullback, (_, largest) = adjit.vjp(quartic, X, has_aux=True)
    assert (value, largest, list(pullback(0.5)[0])) == (98, 2, [2, 16, 54])
    _, pullback = adjit.vjp(quartic, X)
    assert_array_equal(pullback((1.0, [1, 0, 0], None))[0], [6, 32, 108])
    assert adjit.jvp(quartic, (X,), ([1, 0, 0],))[1][::2] == (4, None)
    with pytest.raises(TypeError, match="has_aux"):
        adjit.grad(quartic)(X)


def test_what_has_no_gradient_is_refused(program, layer):
    with pytest.raises(TypeError, match=r"scalar output.*\(2,\)"):
        adjit.grad(layer)(A, X)
    with pytest.raises(TypeError, match="no floating-point argument"):
        adjit.grad(program["twice"])(1)
    with pytest.raises(TypeError, match=r"numba\.njit"):
        adjit.grad(lambda x: x)
    with pytest.raises(TypeError, match="can't be transformed again"):
        adjit.grad(adjit.jacobian(layer))


def test_jvp_takes_a_tangent_for_each_argument_or_for_argnums(program, layer):
    assert adjit.jvp(program["power"], (2.0, 3, 5.0), (1.0, None, 2)) == (40, 76)
    assert adjit.jvp(program["power"], (2.0, 3, 5.0), (2.0, 1.0), argnums=("scale", "x")) == (40, 76)
    assert_allclose(adjit.jvp(program["turn"], (0.5,), (1.0,))[1], [-np.sin(0.5), np.cos(0.5)])
    with pytest.raises(ValueError, match=r"'x''s tangent must have the shape \(3,\)"):
        adjit.jvp(layer, (A, X), (None, [1.0]))
    with pytest.raises(TypeError, match="needs 2 tangents"):
        adjit.jvp(layer, (A, X), (X,))
    with pytest.raises(TypeError, match="primals must be a tuple"):
        adjit.jvp(program["cube"], 1.0, 1.0)


def test_lanes_lie_along_the_first_axis(program, layer):
    directions = np.arange(15.0).reshape(5, 3)
    assert_allclose(adjit.jvp(layer, (A, X), (None, directions), width=5)[1], (directions * np.cos(X)) @ A.T)
    assert_array_equal(adjit.jvp(program["cube"], (2.0,), ([1, 2],), width=2)[1], [12, 24])
    seeds = directions[:, :2]
    da, dx = adjit.vjp(layer, A, X, width=5)[1](seeds)
    assert_allclose(da, seeds[:, :, None] * np.sin(X))
    assert_allclose(dx, seeds @ A * np.cos(X))
    with pytest.raises(ValueError, match="width"):
        adjit.vjp(layer, A, X, width=0)


def test_a_pullback_replays_many_times_and_outlives_its_arguments(program):
    x = X.copy()
    value, pullback = adjit.vjp(program["cubes"], 3, x)
    _, other = adjit.vjp(program["cubes"], 3, -2 * X, argnums=1)
    x.fill(np.nan)
    answers = [pullback(1.0), pullback(2.0)]
    assert value == 36 and answers[0][0] is None
    assert_array_equal([answers[0][1], answers[1][1], *other(1.0)], [3 * X**2, 6 * X**2, 12 * X**2])
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(lambda s: pullback(s)[1][0], range(200))), 3 * np.arange(200))


def test_a_pullback_doesn_t_run_the_function_again():
    program = adjit.Program.from_c("int calls; double f(double x) { calls++; return x * x; }")
    _, pullback = adjit.vjp(program["f"], 3.0)
    assert [pullback(1.0), pullback(2.0)] == [(6,), (12,)]
    assert program.variable("calls", np.int32) == 1


@pytest.mark.parametrize("options", [{}, {"mode": "forward", "width": 2}, {"mode": "reverse", "width": 1}])
def test_a_jacobian_has_the_output_s_axes_and_then_the_argument_s(layer, options):
    da, dx = adjit.jacobian(layer, (0, 1), **options)(A, X)
    assert_allclose(da, np.eye(2)[:, :, None] * np.sin(X))
    assert_allclose(dx, A * np.cos(X))


def test_jacobians_of_scalars_and_of_nothing(program, layer):
    assert adjit.jacobian(program["cube"])(2.0) == adjit.hessian(program["cube"])(2.0) == 12
    assert adjit.jacobian(layer, 1)(np.zeros((0, 3)), X).shape == (0, 3)


def test_second_derivatives(program):
    x = np.arange(1.0, 12.0)
    assert_array_equal(adjit.hessian(program["cubes"])(11, x), np.diag(6 * x))
    assert adjit.hessian(program["power"], (0, 2))(2.0, 3, 5.0) == ((60, 12), (12, 0))
    v = np.array([1.0, 0.0, -1.0])
    assert_array_equal(adjit.hvp(program["cubes"], (3, X), (None, v)), 6 * X * v)
    assert_array_equal(adjit.hvp(program["cubes"])(3, X, v), 6 * X * v)
    assert adjit.hvp(program["power"])(2.0, 0.5, 3, 5.0) == 30
    assert adjit.hvp(program["power"], (2.0, 3, 5.0), (1.0, None, 1.0)) == (72, 12)


def test_check_grad_names_an_entry_that_differences_cannot_resolve():
    f = adjit.Program.from_c("double f(double x, double y) { return x * x + y * y; }")["f"]
    with pytest.warns(RuntimeWarning, match="with respect to y is 2, but differences give 0, and can't resolve it"):
        adjit.check_grad(f, 1e9, 1.0)


def test_check_grad_passes_a_right_derivative_and_locates_a_wrong_one(program, layer):
    assert adjit.check_grad(layer, A, X) < 1e-9
    assert adjit.check_grad(adjit.grad(program["power"]), 2.0, 3, 5.0) < 1e-9
    source = (
        "double adjit_stop_gradient(double); double f(const double *x) { return x[0] * adjit_stop_gradient(x[1]); }"
    )
    with pytest.raises(AssertionError, match=r"the result with respect to x\[1\] is 0, but differences give 3"):
        adjit.check_grad(adjit.Program.from_c(source)["f"], [3.0, 4.0])
    with pytest.raises(TypeError, match="float64"):
        adjit.check_grad(program["single"], 1.0, [1.0, 2.0])
