"""What a compiled Numba function does with its values, as the types that Numba gave its operations show."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from numba.core import ir, types


class _Operation(NamedTuple):
    op: str
    given: list[Any]  # the types of its operands
    signature: Any  # to which Numba converts them
    computes: bool  # it is neither a test of truth nor a call of the user's own functions


def _operations(compiled: Any, seen: set[int]) -> Iterator[_Operation]:
    """Those of its callees too. What Numba took from its cache has none to show."""
    annotation = compiled.type_annotation
    if id(compiled) in seen or not hasattr(annotation, "calltypes"):
        return
    seen.add(id(compiled))
    for node, signature in annotation.calltypes.items():
        if signature is None:
            continue
        op = node.op if isinstance(node, ir.Expr) else "print" if isinstance(node, ir.Print) else "store"
        callee = annotation.typemap.get(node.func.name) if op == "call" else None
        operands = node.args if op == "call" else [node.lhs, node.rhs] if "binop" in op else []
        is_own = isinstance(callee, types.Dispatcher)
        computes = not is_own and getattr(callee, "typing_key", None) is not bool
        yield _Operation(op, [annotation.typemap.get(operand.name) for operand in operands], signature, computes)
        if callee is not None and is_own and (overload := callee.dispatcher.overloads.get(signature.args)):
            yield from _operations(overload, seen)


def is_real(type_: Any) -> bool:
    return isinstance(getattr(type_, "dtype", type_), types.Float)


def truncations(compiled: Any) -> int:
    """How many floats go where an integer is wanted, as in `range`, which Numba allows."""
    pairs = (zip(given, signature.args, strict=False) for _, given, signature, _ in _operations(compiled, set()))
    return sum(isinstance(a, types.Float) and isinstance(b, types.Integer) for pair in pairs for a, b in pair)


def real_operands(compiled: Any) -> int:
    """How many floats it computes with."""
    return sum(is_real(type_) for _, given, _, computes in _operations(compiled, set()) if computes for type_ in given)


def derives_lists(compiled: Any) -> bool:
    """As `+`, `*` and slices do, which mean something else for an array."""
    return any(
        isinstance(signature.return_type, types.List) and any(isinstance(a, types.List) for a in signature.args)
        for _, _, signature, _ in _operations(compiled, set())
    )


def changes_lists(compiled: Any) -> bool:
    """By assignment, in place or with a method."""
    return any(
        isinstance(signature.args[0] if op in ("store", "inplace_binop") else signature.recvr, types.List)
        for op, _, signature, _ in _operations(compiled, set())
    )


def _statements(blocks: Iterable[Any]) -> Iterator[Any]:
    for statement in (statement for block in blocks for statement in block.body):
        yield statement
        if hasattr(statement, "loop_body"):  # a parallel loop
            yield from _statements([statement.init_block, *statement.loop_body.values()])


def frozen_values(compiled: Any) -> dict[str, Any]:
    """What its own global and enclosing variables held when it was compiled."""
    blocks = getattr(compiled.type_annotation, "blocks", {})
    loops = getattr((compiled.metadata or {}).get("parfor_diagnostics"), "hoist_info", {}).values()
    statements = [*_statements(blocks.values()), *(hoisted for loop in loops for hoisted in loop["hoisted"])]
    values = (statement.value for statement in statements if isinstance(statement, ir.Assign))
    return {value.name: value.value for value in values if isinstance(value, ir.Global | ir.FreeVar)}
