"""What is differentiated, and with respect to what, unless the user says. The library decides."""

from collections.abc import Sequence
from typing import NamedTuple

from adjit import _library
from adjit._kernel import RESULT, Kernel, Slots, leaves
from adjit._parameters import Parameter


def _operand(parameter: Parameter, floating: bool, is_array: bool) -> _library.Operand:
    return _library.Operand(floating, is_array, parameter.read, parameter.written, parameter.written_first)


def _with_role(role: int, roles: Sequence[int]) -> list[int]:
    return [index for index, bits in enumerate(roles) if bits & role]


def default_outputs(parameters: Sequence[Parameter], result: Parameter | None) -> Slots:
    """A function that has nothing to differentiate still gives its result."""
    operands = [_operand(p, p.floating, p.pointer) for p in parameters]
    roles = _library.default_roles(operands, _library.Operand(bool(result and result.floating)))
    written = _with_role(_library.ROLE_OUTPUT, roles[:-1])
    if result and not written:
        return RESULT
    return written[0] if len(written) == 1 else tuple(written)


class Inputs(NamedTuple):
    """Positions of arguments."""

    every: list[int]
    first: list[int]  # two, if the choice is in doubt


def default_inputs(kernel: Kernel, floating: Sequence[bool], arrays: Sequence[bool]) -> Inputs:
    """Takes, for each argument, whether it may have a derivative and whether it is an array."""
    operands = list(map(_operand, map(kernel.parameter, kernel.inputs), floating, arrays))
    outputs = [output for output in map(kernel.parameter, leaves(kernel.outputs)) if output.floating]
    gives_array = any(output.pointer and not output.cell for output in outputs)
    roles = _library.default_roles(operands, _library.Operand(bool(outputs), gives_array))
    return Inputs(_with_role(_library.ROLE_INPUT, roles), _with_role(_library.ROLE_FIRST_INPUT, roles))
