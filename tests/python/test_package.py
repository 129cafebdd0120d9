"""The package's own structure: its imports, what it repeats of adjit.h, and the names that pickles rely on."""

import ast
import ctypes
import graphlib
import pickle
import subprocess
import sys
from pathlib import Path

import adjit
import numpy as np
from adjit import _library
from numpy.testing import assert_allclose

HERE = Path(__file__).parent


def imported_by(path):
    """Wherever the import stands, be it in a function or under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            own = [f"adjit.{a.name}" if a.name.startswith("_") else "adjit" for a in node.names]
            yield from own if node.module == "adjit" else [node.module]


def test_the_imports_form_no_circle():
    paths = Path(adjit.__file__).parent.glob("*.py")
    imports = {f"adjit.{path.stem}".removesuffix(".__init__"): {*imported_by(path)} for path in paths}
    assert "adjit._numba" in imports["adjit._function"]
    graphlib.TopologicalSorter(imports).prepare()


def test_structs_and_constants_are_those_of_the_header():
    claims = []
    for name, value in vars(_library).items():
        if isinstance(value, type) and issubclass(value, ctypes.Structure):
            struct = f"adjit_{name.lower()}"
            claims.append(f"sizeof({struct}) == {ctypes.sizeof(value)}")
            for member, type_ in value._fields_:
                claims.append(f"offsetof({struct}, {member}) == {getattr(value, member).offset}")
                claims.append(f"sizeof(({struct}){{0}}.{member}) == {ctypes.sizeof(type_)}")
        elif name.isupper() and isinstance(value, int):
            claims.append(f"ADJIT_{name} == {value}")
    claims += [f"ADJIT_{name} == {status}" for status, name in enumerate(_library._ERRORS, 1)]
    source = '#include "adjit.h"\n' + "".join(f'_Static_assert({claim}, "");\n' for claim in claims)
    command = ["clang-22", "-fsyntax-only", "-I", HERE / "../../api", "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def halved_slope(primals, tangents):
    return primals[0] ** 2, primals[0] * tangents[0]


def test_pickles_of_the_first_release_still_open():
    """Release 0.1.0 made them of f(x) = x * x, with and without `halved_slope`, and of g(n, x) = x[0] * x[n - 1]."""
    plain, ruled, mapped, hessian, product, sparse = pickle.loads((HERE / "format_1.pickle").read_bytes())
    x = np.array([2.0, 3.0])
    assert (plain(3.0), ruled(3.0)) == (6, 3)
    assert_allclose(mapped(x), x * x)
    assert_allclose([hessian(x), sparse(x).toarray()], [[[0, 1], [1, 0]]] * 2)
    assert_allclose(product(x, x), [3, 2])


def test_openmp_is_loaded_and_its_threads_know_their_numbers_beside_gcc_s_runtime():
    script = """if True:
        import adjit, ctypes
        ctypes.CDLL("libgomp.so.1", ctypes.RTLD_GLOBAL)
        source = '''int omp_get_thread_num(void);
        double f(double x) {
          double sum = 0;
          #pragma omp parallel reduction(+ : sum) num_threads(3)
          sum += omp_get_thread_num() * x;
          return sum;
        }'''
        assert adjit.value_and_grad(adjit.Program.from_c(source, flags=["-fopenmp"])["f"])(2.0) == (6, 3)"""
    subprocess.run([sys.executable, "-c", script], check=True)
