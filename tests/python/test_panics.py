"""Rust under the flags that the package chooses for it, with which a panic would abort."""

import adjit
import pytest


def test_a_panic_is_raised_though_the_code_was_compiled_to_abort(tmp_path):
    (tmp_path / "f.rs").write_text(
        '#[no_mangle] pub extern "C" fn f(x: f64) -> f64 { vec![1.0; x.abs() as usize][(x < 0.0) as usize] * x }'
    )
    f = adjit.Program.from_file(tmp_path / "f.rs")["f"]
    for call in (f, adjit.grad(f)):
        for _ in range(2):
            with pytest.raises(adjit.ThrownError, match="panicked"):
                call(-1.0)
        assert call(1.0) == 1
