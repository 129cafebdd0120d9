#include "jit/code/dispatcher.h"

#include <stdlib.h>

typedef struct visit {
  struct visit *older;
  jit_code *code;
} visit;

struct jit_route {
  jit_stubs *stubs;
  jit_slot *slots[JIT_PARTS];
  _Atomic(visit *) history; // only grows
  _Atomic(jit_code *) current;
  jit_route *next, **link; // among all the process's, once it is whole
};

// Over the list, every redirection and every code's successor. Calls take no lock.
static pthread_mutex_t all_lock = PTHREAD_MUTEX_INITIALIZER;
static jit_route *all;

static bool has_led_to(const jit_route *route, const jit_code *code) {
  const visit *v = route->history;
  while (v && v->code != code) v = v->older;
  return v != NULL;
}

static adjit_status remember(jit_route *route, jit_code *code) {
  if (has_led_to(route, code)) return ADJIT_OK;
  visit *v = malloc(sizeof *v);
  if (!v) return error_out_of_memory();
  *v = (visit){route->history, jit_code_retain(code)};
  route->history = v;
  return ADJIT_OK;
}

static adjit_status lead_to(jit_route *route, jit_code *code) {
  if (code->successor) code = code->successor;
  TRY(remember(route, code));
  route->current = code;
  for (size_t part = ADJIT_WHOLE; part <= ADJIT_RECORD; part++)
    if (route->slots[part]) route->slots[part]->target = code->entries[part];
  return ADJIT_OK;
}

// In one step, so that the route can't miss its code's successor.
static adjit_status enlist(jit_route *route, jit_code *code) {
  pthread_mutex_lock(&all_lock);
  const adjit_status status = lead_to(route, code);
  if (status == ADJIT_OK) {
    route->next = all;
    route->link = &all;
    if (all) all->link = &route->next;
    all = route;
  }
  pthread_mutex_unlock(&all_lock);
  return status;
}

static void delist(const jit_route *route) {
  pthread_mutex_lock(&all_lock);
  if (route->link) *route->link = route->next;
  if (route->next) route->next->link = route->link;
  pthread_mutex_unlock(&all_lock);
}

jit_code *jit_route_code_at(adjit_fn entry) {
  jit_code *code = NULL;
  pthread_mutex_lock(&all_lock);
  for (const jit_route *route = all; route && !code; route = route->next)
    for (size_t part = 0; part < JIT_PARTS; part++)
      if (jit_route_entry(route, (adjit_part)part) == entry) code = jit_code_retain(route->current);
  pthread_mutex_unlock(&all_lock);
  return code;
}

adjit_status jit_route_create(jit_stubs *stubs, jit_code *code, jit_route **created) {
  jit_route *route = calloc(1, sizeof *route);
  if (!route) return error_out_of_memory();
  route->stubs = stubs;
  adjit_status status = remember(route, code);
  for (size_t part = 0; part < JIT_PARTS && status == ADJIT_OK; part++)
    if (code->entries[part]) status = jit_stubs_take(stubs, &route->slots[part]);
  if (status == ADJIT_OK) status = enlist(route, code);
  if (status != ADJIT_OK) {
    jit_route_destroy(route);
    return status;
  }
  if (route->slots[ADJIT_REPLAY]) {
    route->slots[ADJIT_REPLAY]->context = route;
    route->slots[ADJIT_REPLAY]->target = code->replay_router;
  }
  *created = route;
  return ADJIT_OK;
}

void jit_route_destroy(jit_route *route) {
  if (!route) return;
  delist(route);
  for (size_t part = 0; part < JIT_PARTS; part++) jit_stubs_give_back(route->stubs, route->slots[part]);
  for (visit *v = route->history, *older = NULL; v; v = older) {
    older = v->older;
    jit_code_release(v->code);
    free(v);
  }
  free(route);
}

adjit_status jit_route_redirect(jit_route *route, jit_code *code) {
  pthread_mutex_lock(&all_lock);
  const adjit_status status = lead_to(route, code);
  pthread_mutex_unlock(&all_lock);
  return status;
}

adjit_status jit_route_supersede(jit_code *quick, jit_code *successor) {
  adjit_status status = ADJIT_OK;
  pthread_mutex_lock(&all_lock);
  quick->successor = jit_code_retain(successor);
  for (jit_route *route = all; route && status == ADJIT_OK; route = route->next)
    if (route->current == quick) status = lead_to(route, successor);
  pthread_mutex_unlock(&all_lock);
  return status;
}

jit_code *jit_route_code(const jit_route *route) { return route->current; }

adjit_fn jit_route_entry(const jit_route *route, adjit_part part) {
  return (unsigned)part < JIT_PARTS && route->slots[part] ? jit_stub_of(route->slots[part]) : NULL;
}

// Any other tape goes to the current code, which refuses it.
adjit_fn jit_route_choose_replay(const jit_slot *slot, const jit_tape *tape) {
  const jit_route *route = slot->context;
  const jit_code *code = tape && has_led_to(route, tape->recorder) ? tape->recorder : route->current;
  return code->entries[ADJIT_REPLAY];
}
