// The functions that adjit provides for generated code.
#ifndef JIT_CODE_RUNTIME_SYMBOLS_H
#define JIT_CODE_RUNTIME_SYMBOLS_H

void *jit_runtime_symbol(const char *name); // null if absent

#endif
