// A dispatcher leads from a handle's stubs to its current code, and remembers all the code that it has led
// to. Any thread may redirect it while others call through it.
#ifndef JIT_CODE_DISPATCHER_H
#define JIT_CODE_DISPATCHER_H

#include "jit/code/code.h"
#include "jit/link/stubs.h"

typedef struct jit_dispatcher jit_dispatcher;

// `stubs` must outlive the dispatcher.
adjit_status jit_dispatcher_create(jit_stubs *, jit_code *, jit_dispatcher **);
void jit_dispatcher_destroy(jit_dispatcher *); // takes null
// The code must have the parts and the signature of the dispatcher's first.
adjit_status jit_dispatcher_redirect(jit_dispatcher *, jit_code *);
// Every dispatcher that leads to `quick`, now or later, leads to `successor` instead.
adjit_status jit_dispatcher_supersede(jit_code *quick, jit_code *successor);
jit_code *jit_dispatcher_code(const jit_dispatcher *);
adjit_fn jit_dispatcher_entry(const jit_dispatcher *, adjit_part); // null if there is no such part
// A new reference to the code that the address, which isn't null, leads to now. Null if it is no entry.
jit_code *jit_dispatcher_code_at(adjit_fn entry);

// What a replay's selector calls: see jit/passes/adapters.h.
adjit_fn jit_dispatcher_choose_replay(const jit_slot *, const jit_tape *);

#endif
