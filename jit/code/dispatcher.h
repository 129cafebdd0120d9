// A route leads from a handle's stubs to its current code, and remembers all the code that it has led to.
// Any thread may redirect it while others call through it.
#ifndef JIT_CODE_DISPATCHER_H
#define JIT_CODE_DISPATCHER_H

#include "jit/code/code.h"
#include "jit/link/stubs.h"

typedef struct jit_route jit_route;

// `stubs` must outlive the route.
adjit_status jit_route_create(jit_stubs *, jit_code *, jit_route **);
void jit_route_destroy(jit_route *); // takes null
// The code must have the parts and the signature of the route's first.
adjit_status jit_route_redirect(jit_route *, jit_code *);
// Every route that leads to `quick`, now or later, leads to `successor` instead.
adjit_status jit_route_supersede(jit_code *quick, jit_code *successor);
jit_code *jit_route_code(const jit_route *);
adjit_fn jit_route_entry(const jit_route *, adjit_part); // null if there is no such part
// A new reference to the code that the address, which isn't null, leads to now. Null if it is no entry.
jit_code *jit_route_code_at(adjit_fn entry);

// What a replay's router calls: see jit/passes/adapters.h.
adjit_fn jit_route_choose_replay(const jit_slot *, const jit_tape *);

#endif
