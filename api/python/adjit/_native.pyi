from collections.abc import Callable
from typing import Any, TypeAlias

# Calls an entry, and gives the slots that `outputs` numbers, nested as they are there; -1 is the result.
#
# `codes` has a letter for each parameter, then one for the result. These take the next of `values`:
#   d  a float        i, l  an int of 32 or 64 bits        v  a buffer that holds the value
#   p  a pointer: a buffer without gaps, in any order, or an address
# These are pointers to a double of the call's own:
#   0, 1  which starts as that number                      !  a guard, whose bits must stay zero
# A result is a float for `d`, None for `-`, and otherwise bytes.
#
# Gives NotImplemented, and calls nothing, if the values don't fit the codes. Gives a guard's bits as an int if they
# have changed. A failure's status goes to `check`.
def call(
    check: Callable[[int], None], derivative: int, part: int, codes: bytes, outputs: object, values: tuple[Any, ...], /
) -> Any: ...

# As `call`, but gives NotImplemented unless the table's first value, or None if it is empty, is `first`. A guard's bits
# go to `report`. It is here because a function in Python around `call` would double the time of a call.
def call_watched(table: dict[Any, Any], first: object, report: Callable[[int], None], /, *operands: Any) -> Any: ...

# As adjit_block: the companion, the values and their initial contents, or None for each; is_input and is_output.
Block: TypeAlias = tuple[Any, Any, Any, bool, bool]

# Fills the matrix with adjit_passes_advance, and has `run` make each pass. The arrays are buffers without gaps.
def make_passes(
    check: Callable[[int], None],
    run: Callable[[], None],
    direction: int,
    width: int,
    split: bool,
    blocks: list[Block],
    matrix: Any,
    /,
) -> None: ...
