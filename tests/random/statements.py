"""General statements: control flow, calls, pointers, structs and the heap."""

from dataclasses import replace

from expressions import SMALL, Scope
from reduction import optional


def assignment(s: Scope) -> str:
    place, value = s.place(), s.value()
    forms = ["{0} = {1};", "{0} = {1};", "{0} += 0.3 * {1};", "{0} -= 0.2 * {1};", "{0} *= cos({1});"]
    return s.pick(*forms, "{0} = 0.5 * {0} + 0.5 * {1};").format(place, value) + "\n"


def exchange(s: Scope) -> str:
    a, b, t = s.place(), s.place(), s.name("t")
    return s.pick(f"{{\ndouble {t} = {a};\n{a} = {b};\n{b} = {t};\n}}\n", f"{a} = {b};\n", f"{a} = {s.number()};\n")


def jump(s: Scope) -> str:
    return f"if ({s.condition()}) {s.pick(*s.jumps)};\n" if s.jumps else assignment(s)


def bulk(s: Scope) -> str:
    if not s.buffers:
        return assignment(s)
    to = f"{s.pick(*s.buffers)} + {s.pick(0, 0, 1, 3, 'm')}"
    size = f"{s.pick(1, 2, 5, 'n', 'm', '(n + m)', s.counter()[0])} * sizeof(double)"
    return s.pick(
        f"memset({to}, 0, {size});\n",
        f"memcpy({to}, data + {s.pick(0, 1)}, {size});\n",
        *[f"memmove({to}, {s.pick(*s.buffers, *s.inputs)} + {s.pick(0, 1, 2, 'n')}, {size});\n"] * 3,
    )


def repoint(s: Scope) -> str:
    if not s.pointers:
        return assignment(s)
    p, q, t = s.pick(*s.pointers), s.pick(*s.pointers), s.name("t")
    return s.pick(
        f"{p} = {s.pick(*s.targets)} + {s.pick(0, 1, 2, 4)};\n",
        f"{p} = {s.condition()} ? {s.pick(*s.buffers)} : {s.pick(*s.buffers)};\n",
        f"{{\ndouble *{t} = {p};\n{p} = {q};\n{q} = {t};\n}}\n",
    )


def call(s: Scope) -> str:
    if not s.procedures or not s.buffers:
        return assignment(s)
    callee, t = s.pick(*s.procedures), s.name("t")
    if s.chance(0.3):
        callee = f"({s.condition()} ? {callee} : {s.pick(*s.procedures)})"
    arguments = f"n, m, {s.pick(*s.inputs, *s.buffers)}, data, {s.pick(*s.buffers)}, {s.value(1)}, {s.pick(0, 1, 2)}"
    # The callee may write to the place, so the call is sequenced before it is read.
    return f"{{\ndouble {t} = {callee}({arguments});\n{s.place()} += 0.4 * {t};\n}}\n"


def struct(s: Scope) -> str:
    if not s.has_structs:
        return assignment(s)
    a, b = s.pick(("c", "d"), ("d", "c"))
    return s.pick(f"{a} = {b};\n", f"memcpy(&{a}, &{b}, sizeof {a});\n", f"{a} = turn({b}, {s.value(1)});\n")


def linked_list(s: Scope) -> str:
    head, node = s.name("head"), s.name("node")
    header, inner = s.loop()
    push = f"struct cell *{node} = (struct cell *)malloc(sizeof *{node});\n{node}->v = {inner.value()};\n"
    push += f"{node}->next = {head};\n{head} = {node};\n"
    pop = f"struct cell *{node} = {head};\n{assignment(s.plus(values=[f'{node}->v'] * 3))}"
    pop += f"{head} = {node}->next;\nfree({node});\n"
    return f"{{\nstruct cell *{head} = 0;\n{header}{push}}}\nwhile ({head}) {{\n{pop}}}\n}}\n"


def branch(s: Scope, depth: int) -> str:
    otherwise = f"else {{\n{block(s, depth)}}}\n" if s.chance(0.5) else ""
    return f"if ({s.condition()}) {{\n{block(s, depth)}}}\n{optional(otherwise)}"


def counted_loop(s: Scope, depth: int) -> str:
    header, inner = s.loop()
    return f"{header}{block(inner.plus(jumps=['break', 'continue']), depth)}}}\n"


def open_loop(s: Scope, depth: int) -> str:
    k = s.name("k")
    inner = s.plus(counters=[(k, SMALL)], jumps=["break", "continue"])
    return f"{{\nlong {k} = 0;\ndo {{\n{block(inner, depth)}}} while (++{k} < 5 && {inner.condition()});\n}}\n"


def switch(s: Scope, depth: int) -> str:
    ends = ["break;\n", "break;\n", ""]
    cases = [f"{label}: {{\n{block(s, depth, 1)}}}\n{s.pick(*ends)}" for label in ("case 0", "case 2", "default")]
    s.random.shuffle(cases)
    return f"switch (({s.counter()[0]} + n + ({s.condition()})) % 4) {{\n{''.join(map(optional, cases))}}}\n"


def forward_goto(s: Scope, depth: int) -> str:
    label = s.name("out")
    return f"{{\n{block(s.plus(jumps=[f'goto {label}'] * 2), depth)}}}\n{label}:;\n"


def goto_loop(s: Scope, depth: int) -> str:
    """A loop with two entries, which makes the control flow irreducible."""
    k, top, middle = s.name("k"), s.name("top"), s.name("middle")
    inner = s.plus(counters=[(k, SMALL)])
    entry = optional(f"if ({s.condition()}) goto {middle};\n")
    body = f"{top}: {{\n{block(inner, depth, 2)}}}\n{middle}: {{\n{block(inner, depth, 1)}}}\n"
    return f"{{\nlong {k} = 0;\n{entry}{body}if (++{k} < {s.pick(2, 3, 4)}) goto {top};\n}}\n"


def view(s: Scope, depth: int) -> str:
    """A pointer of which only the run shows whether it is active."""
    r, arrays = s.name("r"), s.inputs + s.buffers
    body = block(s.plus(inputs=[r] * 3), depth)
    return f"{{\nconst double *{r} = {s.condition()} ? {s.pick(*arrays)} : {s.pick(*arrays)};\n{body}}}\n"


def allocate(s: Scope, name: str, length: str) -> tuple[str, str]:
    """The declaration of an uninitialised buffer, and its release."""
    heap = f"double *{name} = (double *)malloc(({length}) * sizeof(double));\n", f"free({name});\n"
    cleared = f"double *{name} = (double *)calloc({length}, sizeof(double));\n", heap[1]
    return s.pick(heap, heap, cleared, (f"double {name}[{length}];\n", ""), (f"double {name}[ROOM];\n", ""))


def initialise(s: Scope, name: str, length: str) -> str:
    return s.pick(
        f"memset({name}, 0, ({length}) * sizeof(double));\n",
        f"memcpy({name}, {s.pick('x', 'x', 'data')}, ({length}) * sizeof(double));\n",
        f"for (long i = 0; i < {length}; i++) {name}[i] = {s.pick('x[i]', 'x[i] * data[i]', 'x[i] * x[i]', '0.25')};\n",
    )


def temporary(s: Scope, depth: int) -> str:
    b = s.name("b")
    declaration, release = allocate(s, b, "LEN")  # a procedure's x may have no more to fill it from
    # No jump may skip the release, and no pointer may outlive the buffer.
    inner = replace(s, jumps=(), pointers=()).plus(buffers=[b] * 3)
    body = block(inner, depth)
    if release and s.chance(0.3):
        body += optional(f"{b} = (double *)realloc({b}, (2 * LEN) * sizeof(double));\n")
    return f"{{\n{declaration}{initialise(s, b, 'LEN')}{body}{assignment(inner)}{release}}}\n"


SIMPLE = [assignment] * 8 + [exchange, jump, jump, bulk, repoint, call, call, struct]
COMPOUND = [counted_loop] * 6 + [branch, branch, open_loop, switch, forward_goto, goto_loop, view, temporary]


def statement(s: Scope, depth: int) -> str:
    if depth and s.chance(0.55):
        return linked_list(s) if s.chance(0.03) else s.pick(*COMPOUND)(s, depth - 1)
    return s.pick(*SIMPLE)(s)


def block(s: Scope, depth: int, most: int = 3) -> str:
    return s.some(1, most, lambda: statement(s, depth))
