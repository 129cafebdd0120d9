"""What a call takes, converts and refuses."""

import ctypes
import inspect
import threading

import adjit
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

X = np.array([1.0, 2.0, 3.0])


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def test_scalars_of_every_type_go_in_and_come_out(program):
    assert [program["cube"](x) for x in (2.0, 2, np.float32(2), np.array(2.0), True, 2.0)] == [8, 8, 8, 8, 1, 8]
    assert program["power"](scale=3, x=2.0, n=np.int64(-1)) == 1.5
    assert (result := program["single"](0.5, [4.0, 1.0])) == 2 and type(result) is np.float32
    x = 1 + np.longdouble(2) ** -60
    assert program["extended"](x) == x * x != 1
    assert program["is_odd"](-3) is True
    assert program["twice"].declare("n: uint32 -> return: uint32")(2**31 - 1) == 2**32 - 2
    assert program["twice"](np.uint32(2**31 + 2)) == 4
    assert_allclose(program["turn"](0.5), [np.cos(0.5), np.sin(0.5)])


def test_a_function_has_the_signature_of_its_source(program, layer):
    assert str(inspect.signature(program["power"])) == "(x, n, scale)"
    assert str(inspect.signature(adjit.grad(layer))) == "(a, x)"
    assert str(inspect.signature(program["copy"])) == "(n, from_, to)"
    with pytest.raises(TypeError, match=r"power\(x, n, scale\).*'scale'"):
        program["power"](1.0, 2)


@pytest.mark.parametrize(
    "x",
    [
        [1, 2, 3],
        (1.0, 2.0, 3.0),
        np.array([1, 2, 3]),
        X.astype(np.float32),
        X.astype(">f8"),
        np.repeat(X, 2)[::2],
        read_only(X),
        np.frombuffer(b"\0" + X.tobytes(), offset=1),
        (ctypes.c_double * 3)(1, 2, 3),
    ],
)
def test_what_is_only_read_is_converted(program, x):
    assert program["cubes"](3, x) == 36
    assert_array_equal(adjit.grad(program["cubes"])(3, x), 3 * X**2)


def test_arrays_pass_without_a_copy():
    where = adjit.Program.from_c("long f(const double *x, double *y) { *y = *x; return (char *)x - (char *)y; }")["f"]
    x, y = read_only(X), np.zeros(1)
    assert where(x, y) == x.ctypes.data - y.ctypes.data
    assert y[0] == 1


def test_indices_are_narrowed_only_if_they_fit(program):
    for index in [2, 0], np.array([2, 0]), np.array([2, 0], np.uint32):
        assert program["gather"](2, index, X) == 10
    with pytest.raises(OverflowError, match=r"'index'.*int32"):
        program["gather"](2, np.array([2**32, 0]), X)


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("cube", ["2"], TypeError, "'x'"),
        ("cube", [None], TypeError, "'x'"),
        ("cube", [2j], TypeError, "'x' must be float64, not complex128"),
        ("cube", [X], TypeError, "'x' must be a number"),
        ("power", [1.0, 2.5, 1.0], TypeError, "'n' must be int32"),
        ("power", [1.0, 2**31, 1.0], OverflowError, "'n'.*np.uint32"),
        ("cubes", [2**70, X], OverflowError, "'n'"),
        ("cubes", [3, X * 1j], TypeError, "'x' must be float64, not complex128"),
        ("cubes", [3, "some text that is long enough"], TypeError, "'x'"),
        ("cubes", [3, [[1.0], [2.0, 3.0]]], TypeError, "'x'"),
        ("cubes", [3, np.ma.masked_equal(X, 2)], TypeError, "'x' has masked"),
        ("single", [1.0, X], TypeError, "'w' must be float32, not float64"),
        ("gather", [1, [0.0], X], TypeError, "'index' must be int32"),
        ("square", [3, [1.0, 2.0, 3.0]], TypeError, "'x', which the function writes, must be a NumPy array"),
        ("square", [3, X.astype(np.float32)], TypeError, "'x'.*must be float64"),
        ("square", [3, read_only(X)], ValueError, "'x'.*must be writable"),
        ("square", [3, np.zeros(6)[::2]], ValueError, "'x'.*must be C-contiguous"),
        ("copy", [1, [1], np.zeros(1)], TypeError, "'from_'.*doesn't show"),
        ("configured", [1.0, np.zeros(4, np.int32)], TypeError, "'s' points to mixed types"),
    ],
)
def test_a_wrong_argument_is_named(program, name, arguments, error, message):
    with pytest.raises(error, match=rf"{name}\(\): argument {message}"):
        program[name](*arguments)


def test_a_direct_call_writes_in_place_and_refuses_overlap(program):
    x = X.copy()
    assert program["square"](3, x) is None
    assert_array_equal(x, X**2)
    with pytest.raises(ValueError, match="'y', which the function writes, overlaps 'x'"):
        program["layer"](2, 2, np.eye(2), x[:2], x[1:])


def test_structs_strings_and_raw_pointers_pass(program):
    class Settings(ctypes.Structure):
        _fields_ = ("power", ctypes.c_int), ("scale", ctypes.c_double)

    slope = adjit.grad(program["configured"])
    structured = np.array((3, 0.5), np.dtype([("power", "i4"), ("scale", "f8")], align=True))
    settings = Settings(3, 0.5)
    assert [slope(2.0, s) for s in (structured, settings, ctypes.pointer(settings), None)] == [6, 6, 6, 1]
    assert adjit.grad(program["configured"], "s")(2.0, structured)["scale"] == 8
    assert program["labelled"](1.0, "four") == program["labelled"](1.0, b"four") == 4
    with pytest.raises(TypeError, match=r"'x'.*not a pointer"):
        adjit.grad(program["cubes"], 1)(3, X.ctypes.data_as(ctypes.c_void_p))


def test_a_declaration_fills_in_sizes_and_allocates_outputs(program, layer):
    a = np.arange(6.0).reshape(2, 3)
    assert_allclose(layer(a, X), a @ np.sin(X))
    assert_allclose(layer(np.asfortranarray(a), x=list(X)), a @ np.sin(X))
    assert layer(np.zeros((0, 3)), X).shape == (0,)
    quartic = program["quartic"].declare("x[n] -> return, squares[n], largest", scratch="work[2 * n - n]")
    total, squares, largest = quartic(X)
    assert (total, list(squares), largest) == (98, [1, 4, 9], 2)
    assert program["by_reference"].declare("x[n]")([2, 3, 5]) == 10
    assert list(program["copy"].declare("from_: float64[n] -> to: float64[n]")([1, 2])) == [1, 2]


def test_a_declared_function_leaves_its_arguments_alone(program):
    x = X.copy()
    assert_array_equal(program["square"].declare("x[n] -> x")(x), X**2)
    assert_array_equal(x, X)


def test_a_declared_function_checks_shapes(program, layer):
    with pytest.raises(ValueError, match=r"'x' must have the shape \[n\] = \(2,\), not \(3,\)"):
        layer(np.eye(2), X)
    with pytest.raises(ValueError, match=r"'a' must have the shape \[m, n\], not \(3,\)"):
        layer(X, X)
    with pytest.raises(TypeError, match="'x' must be an array"):
        layer(np.eye(2), None)
    with pytest.raises(ValueError, match=r"'x' must have the shape \[n\] = \(4,\)"):
        program["cubes"].declare("n, x[n]")(4, X)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("a[m, n], z[n] -> y[m]", "no 'z', only m, n, a, x, y"),
        ("a[m, n], x[n]", "'y' must be an argument"),
        ("a[m, n], x[n] -> y[k]", "'k' is neither"),
        ("a[m, n], y[m] -> x[n]", "never writes 'x'"),
        ("a[m, n], x: float32[n] -> y[m]", "'x' is float64 in the code"),
        ("a[m, n], x[n] -> y[print(m)]", "an extent is made of"),
        ("a[m, n] x[n] -> y[m]", "expected NAME"),
        ("m[2], a[m, n], x[n] -> y[m]", "'m' is no pointer"),
        ("a[m, n], x[n], x -> y[m]", "listed twice"),
    ],
)
def test_a_wrong_declaration_says_what_is_wrong(program, declaration, message):
    with pytest.raises(ValueError, match=message):
        program["layer"].declare(declaration)


def test_the_gil_is_released_during_a_call():
    source = """#include <time.h>
    double wait(double x, volatile int *flags) {
      flags[0] = 1;
      for (clock_t end = clock() + 30 * CLOCKS_PER_SEC; clock() < end;) if (flags[1]) return x;
      return 0;
    }"""
    wait, flags = adjit.Program.from_c(source)["wait"], np.zeros(2, np.int32)

    def answer():
        while not flags[0]:
            pass
        flags[1] = 1

    threading.Thread(target=answer, daemon=True).start()
    assert wait(1.0, flags) == 1
