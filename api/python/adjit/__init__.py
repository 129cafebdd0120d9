"""Exact derivatives of compiled code, made at run time.

>>> import adjit
>>> cube = adjit.Program.from_c("double f(double x) { return x * x * x; }")["f"]
>>> adjit.grad(cube)(2.0)
12.0
"""

from adjit import _library
from adjit._callable import Function
from adjit._compiled import Compiled
from adjit._devices import Device, DeviceArray, devices
from adjit._frameworks import to_jax, to_torch
from adjit._function import as_function
from adjit._library import (
    CompileError,
    DeviceError,
    Error,
    FrozenError,
    InvalidArgumentError,
    LimitError,
    NotDifferentiableError,
    NotFoundError,
    OutOfMemoryError,
    ThrownError,
)
from adjit._maps import Mapped, vmap
from adjit._matrices import HessianProduct, Jacobian, check_grad, hessian, hvp, jacfwd, jacobian, jacrev
from adjit._program import Program
from adjit._rules import Outside
from adjit._sparse import SparseDerivative, sparse_hessian, sparse_jacobian
from adjit._transforms import Pullback, grad, jvp, value_and_grad, vjp

__all__ = [
    "CompileError",
    "Compiled",
    "Device",
    "DeviceArray",
    "DeviceError",
    "Error",
    "FrozenError",
    "Function",
    "HessianProduct",
    "InvalidArgumentError",
    "Jacobian",
    "LimitError",
    "Mapped",
    "NotDifferentiableError",
    "NotFoundError",
    "OutOfMemoryError",
    "Outside",
    "Program",
    "Pullback",
    "SparseDerivative",
    "ThrownError",
    "as_function",
    "check_grad",
    "devices",
    "grad",
    "hessian",
    "hvp",
    "jacfwd",
    "jacobian",
    "jacrev",
    "jvp",
    "sparse_hessian",
    "sparse_jacobian",
    "to_jax",
    "to_torch",
    "value_and_grad",
    "vjp",
    "vmap",
]
__version__: str = _library.text("version")
