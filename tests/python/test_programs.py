"""Making, changing, pickling and exporting programs, and the library's errors."""

import ctypes
import gc
import multiprocessing
import pickle
import subprocess
from concurrent.futures import ProcessPoolExecutor

import adjit
import numpy as np
import pytest
from numpy.testing import assert_allclose

SQUARE = "define double @f(double %0) {\n %2 = fmul double %0, %0\n ret double %2\n}"


def test_ir_and_files_of_several_languages_link(tmp_path):
    assert adjit.grad(adjit.Program.from_ir(SQUARE)["f"])(arg0=3.0) == 6
    (tmp_path / "-f.ll").write_text(SQUARE)
    (tmp_path / "g h.cpp").write_text('extern "C" { double f(double); double g(double x) { return K * f(x); } }')
    program = adjit.Program.from_file(tmp_path / "-f.ll", str(tmp_path / "g h.cpp"), flags=["-DK=5"])
    assert adjit.grad(program["g"])(3.0) == 30


def test_fortran_brings_its_runtime_also_to_another_process(tmp_path):
    (tmp_path / "f.f90").write_text("""
    real(8) function f(n, x) bind(c)
      integer :: n
      real(8) :: x(n)
      character(8) :: text
      write (text, '(i0)') n
      f = len_trim(text) * sum(x**2)
    end""")
    slope = adjit.grad(adjit.Program.from_file(tmp_path / "f.f90")["f"].declare("arg1[arg0]"))
    assert list(slope(np.ones(10))) == [4] * 10
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert list(pool.submit(slope, [3]).result()) == [6]


def test_each_failure_has_its_exception(program, tmp_path):
    with pytest.raises(adjit.CompileError, match=r"<source>:2:\d+: error.*'y'"):
        adjit.Program.from_c("\ndouble f(double x) { return y; }")
    with pytest.raises(adjit.CompileError):
        adjit.Program.from_ir("no IR")
    with pytest.raises(FileNotFoundError):
        adjit.Program.from_file(tmp_path / "absent.c")
    with pytest.raises(KeyError, match="'cubed'"):
        program["cubed"]
    assert "cube" in program and "cubed" not in program
    with pytest.raises(ValueError, match="null character"):
        program["cube\0d"]
    opaque = adjit.Program.from_c("double getloadavg(double);\ndouble f(double x) { return getloadavg(x); }")
    with pytest.raises(adjit.NotDifferentiableError, match=r"<source>:2.*'getloadavg'"):
        adjit.grad(opaque["f"])(1.0)


def test_ir_that_crashes_its_reader_is_an_error_also_in_a_pickle():
    # LLVM aborts on invalid IR that has this flag, which the escape hides from adjit.
    sound = "define i8 @f(i8 %b) { %a = add i8 %b, 1 ret i8 %a }"
    sound += r'!llvm.module.flags = !{!0} !0 = !{i32 2, !"Debug\20Info Version", i32 3}'
    with pytest.raises(adjit.CompileError, match="reader crashed"):
        adjit.Program.from_ir(sound.replace("%b, 1", "%a, 1"))
    pickled = pickle.dumps(adjit.Program.from_ir(sound))
    with pytest.raises(adjit.CompileError, match="reader crashed"):
        pickle.loads(pickled.replace(b"%b, 1", b"%a, 1"))


def test_a_cpp_exception_and_a_rust_panic_are_raised(tmp_path):
    (tmp_path / "f.cpp").write_text(
        '#include <stdexcept>\nextern "C" double f(double x) { if (x < 0) throw std::domain_error("below"); return x; }'
    )
    (tmp_path / "f.rs").write_text('#[no_mangle] pub extern "C-unwind" fn f(x: f64) -> f64 { assert!(x >= 0.0); x }')
    for name, flags, words in [("f.cpp", [], "std::domain_error: below"), ("f.rs", ["-Cpanic=unwind"], "panicked")]:
        slope = adjit.grad(adjit.Program.from_file(tmp_path / name, flags=flags)["f"])
        with pytest.raises(adjit.ThrownError, match=words):
            slope(-1.0)
        assert slope(1.0) == 1


def test_a_failure_in_a_call_is_raised_also_once_calls_are_quick():
    source = """#include <math.h>
    double f(double x, int n) { for (int i = 0; i < n && x == x; i++) x = sin(x); return x; }"""
    slope = adjit.grad(adjit.Program.from_c(source, tape_limit=1000)["f"])
    assert slope(1.0, 1) == pytest.approx(np.cos(1))
    with pytest.raises(adjit.LimitError):
        slope(1.0, 1_000_000)
    assert slope(1.0, 0) == 1


def test_a_frozen_program_can_be_copied_and_changed():
    program = adjit.Program.from_ir(SQUARE)
    assert program["f"](3.0) == 9
    with pytest.raises(adjit.FrozenError):
        program.add_inactive("f")
    assert adjit.grad(program.copy().add_inactive("f")["f"])(3.0) == 0
    assert adjit.grad(program["f"])(3.0) == 6


def test_a_function_learns_from_ir_that_is_added_later():
    program = adjit.Program.from_c("double g(const double *); double f(const double *x) { return g(x); }")
    slope = adjit.grad(program["f"], 0)
    program.add_c("double g(const double *x) { return 3 * *x; }")
    assert slope([1]) == [3]


def test_symbols_and_variables_are_live_and_keep_their_owners():
    table = np.array([2.0])
    source = "extern double table[]; double scale = 3; double f(double x) { return scale * table[0] * x; }"
    program = adjit.Program.from_c(source).add_symbol("table", table)
    slope, scale = adjit.grad(program["f"]), program.variable("scale")
    assert slope(1.0) == 6
    table[0], scale[...] = 5, 7
    del program, table
    gc.collect()
    assert slope(1.0) == 35


def test_options_reach_the_library(tmp_path):
    program = adjit.Program.from_ir(SQUARE, cache=tmp_path / "cache")
    assert adjit.grad(program["f"])(3.0) == 6
    assert any((tmp_path / "cache").iterdir())
    assert adjit.grad(adjit.Program.from_ir(SQUARE, tiered=True, vector_maths=True)["f"])(3.0) == 6


def test_an_exported_derivative_runs_without_adjit(tmp_path):
    program, request = adjit.Program.from_ir(SQUARE), ("f", "Reverse, Active, Active", "df")
    (tmp_path / "df.o").write_bytes(program.export(*request, "object"))
    subprocess.run(["clang-22", "-shared", "df.o", "-o", "df.so"], cwd=tmp_path, check=True)
    slope, one = ctypes.c_double(0), ctypes.c_double(1)
    ctypes.CDLL(tmp_path / "df.so").df(ctypes.c_double(3), ctypes.byref(slope), ctypes.byref(one))
    assert slope.value == 6
    assert b"df(" in program.export(*request, "header")


def test_derivatives_are_shipped_to_new_processes(program, layer):
    a, x = np.eye(2), np.array([1.0, 2.0])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert list(pool.map(adjit.grad(adjit.grad(program["cube"])), [1.0, 2.0])) == [6, 12]
        assert_allclose(pool.submit(adjit.jacobian(layer, "x"), a, x).result(), np.diag(np.cos(x)))
        assert_allclose(pool.submit(adjit.hvp(program["cubes"]), 2, x, x).result(), 6 * x * x)


def test_a_program_that_arrives_twice_is_built_once_unless_it_was_changed():
    pickled = pickle.dumps(adjit.Program.from_ir(SQUARE))
    first = pickle.loads(pickled)
    assert pickle.loads(pickled) is first
    first.add_inactive("f")
    assert adjit.grad(pickle.loads(pickled)["f"])(3.0) == 6


def test_each_pickle_has_the_variables_and_arrays_of_its_moment():
    source = "extern double table[]; double scale = 3; double f(double x) { return scale * table[0] * x; }"
    program = adjit.Program.from_c(source).add_symbol("table", table := np.array([2.0]))
    slope, slopes = adjit.grad(program["f"]), []
    for array, value in (table, 2), (table, 5), (program.variable("scale"), 7):
        array[...] = value
        slopes.append(pickle.loads(pickle.dumps(slope)))
    assert [slope(1.0) for slope in slopes] == [6, 15, 35]


def test_a_constant_can_t_be_written():
    constant = adjit.Program.from_c("const double c = 3;").variable("c")
    assert constant == 3
    with pytest.raises(ValueError, match="read-only"):
        constant[...] = 4


def test_a_pickle_in_another_format_is_refused_before_its_contents_are_looked_up(program, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("adjit._pickles.FORMAT", 0)
        pickled = pickle.dumps(adjit.grad(program["cube"])).replace(b"Gradient", b"Outdated")
    with pytest.raises(pickle.UnpicklingError, match=r"format 0, but .* format 1"):
        pickle.loads(pickled)


def test_check_finite_names_the_line_of_the_first_infinite_derivative():
    source = "#include <math.h>\ndouble f(double x) {\n  return 2 * sqrt(x);\n}\n"
    slope = adjit.grad(adjit.Program.from_c(source, check_finite=True)["f"])
    assert slope(4.0) == 0.5
    with pytest.raises(FloatingPointError, match=":3: an adjoint is infinite"):
        slope(0.0)
