#include "jit/code/dispatcher.h"

#include <stdlib.h>

typedef struct visit {
  struct visit *older;
  jit_code *code;
} visit;

struct jit_dispatcher {
  jit_stubs *stubs;
  jit_slot *slots[JIT_PARTS];
  _Atomic(visit *) history; // only grows
  _Atomic(jit_code *) current;
  jit_dispatcher *next, **link; // among all the process's, once it is whole
};

// Over the list, every redirection and every code's successor. Calls take no lock.
static pthread_mutex_t all_lock = PTHREAD_MUTEX_INITIALIZER;
static jit_dispatcher *all;

static bool has_led_to(const jit_dispatcher *dispatcher, const jit_code *code) {
  const visit *v = dispatcher->history;
  while (v && v->code != code) v = v->older;
  return v != NULL;
}

static adjit_status remember(jit_dispatcher *dispatcher, jit_code *code) {
  if (has_led_to(dispatcher, code)) return ADJIT_OK;
  visit *v = malloc(sizeof *v);
  if (!v) return error_out_of_memory();
  *v = (visit){dispatcher->history, jit_code_retain(code)};
  dispatcher->history = v;
  return ADJIT_OK;
}

static adjit_status lead_to(jit_dispatcher *dispatcher, jit_code *code) {
  if (code->successor) code = code->successor;
  TRY(remember(dispatcher, code));
  dispatcher->current = code;
  for (size_t part = ADJIT_WHOLE; part <= ADJIT_RECORD; part++)
    if (dispatcher->slots[part]) dispatcher->slots[part]->target = code->entries[part];
  return ADJIT_OK;
}

// In one step, so that the dispatcher can't miss its code's successor.
static adjit_status enlist(jit_dispatcher *dispatcher, jit_code *code) {
  pthread_mutex_lock(&all_lock);
  const adjit_status status = lead_to(dispatcher, code);
  if (status == ADJIT_OK) {
    dispatcher->next = all;
    dispatcher->link = &all;
    if (all) all->link = &dispatcher->next;
    all = dispatcher;
  }
  pthread_mutex_unlock(&all_lock);
  return status;
}

static void delist(const jit_dispatcher *dispatcher) {
  pthread_mutex_lock(&all_lock);
  if (dispatcher->link) *dispatcher->link = dispatcher->next;
  if (dispatcher->next) dispatcher->next->link = dispatcher->link;
  pthread_mutex_unlock(&all_lock);
}

jit_code *jit_dispatcher_code_at(adjit_fn entry) {
  jit_code *code = NULL;
  pthread_mutex_lock(&all_lock);
  for (const jit_dispatcher *dispatcher = all; dispatcher && !code; dispatcher = dispatcher->next)
    for (size_t part = 0; part < JIT_PARTS; part++)
      if (jit_dispatcher_entry(dispatcher, (adjit_part)part) == entry)
        code = jit_code_retain(dispatcher->current);
  pthread_mutex_unlock(&all_lock);
  return code;
}

adjit_status jit_dispatcher_create(jit_stubs *stubs, jit_code *code, jit_dispatcher **created) {
  jit_dispatcher *dispatcher = calloc(1, sizeof *dispatcher);
  if (!dispatcher) return error_out_of_memory();
  dispatcher->stubs = stubs;
  adjit_status status = remember(dispatcher, code);
  for (size_t part = 0; part < JIT_PARTS && status == ADJIT_OK; part++)
    if (code->entries[part]) status = jit_stubs_take(stubs, &dispatcher->slots[part]);
  if (status == ADJIT_OK) status = enlist(dispatcher, code);
  if (status != ADJIT_OK) {
    jit_dispatcher_destroy(dispatcher);
    return status;
  }
  if (dispatcher->slots[ADJIT_REPLAY]) {
    dispatcher->slots[ADJIT_REPLAY]->context = dispatcher;
    dispatcher->slots[ADJIT_REPLAY]->target = code->replay_selector;
  }
  *created = dispatcher;
  return ADJIT_OK;
}

void jit_dispatcher_destroy(jit_dispatcher *dispatcher) {
  if (!dispatcher) return;
  delist(dispatcher);
  for (size_t part = 0; part < JIT_PARTS; part++)
    jit_stubs_give_back(dispatcher->stubs, dispatcher->slots[part]);
  for (visit *v = dispatcher->history, *older = NULL; v; v = older) {
    older = v->older;
    jit_code_release(v->code);
    free(v);
  }
  free(dispatcher);
}

adjit_status jit_dispatcher_redirect(jit_dispatcher *dispatcher, jit_code *code) {
  pthread_mutex_lock(&all_lock);
  const adjit_status status = lead_to(dispatcher, code);
  pthread_mutex_unlock(&all_lock);
  return status;
}

adjit_status jit_dispatcher_supersede(jit_code *quick, jit_code *successor) {
  adjit_status status = ADJIT_OK;
  pthread_mutex_lock(&all_lock);
  quick->successor = jit_code_retain(successor);
  for (jit_dispatcher *dispatcher = all; dispatcher && status == ADJIT_OK; dispatcher = dispatcher->next)
    if (dispatcher->current == quick) status = lead_to(dispatcher, successor);
  pthread_mutex_unlock(&all_lock);
  return status;
}

jit_code *jit_dispatcher_code(const jit_dispatcher *dispatcher) { return dispatcher->current; }

adjit_fn jit_dispatcher_entry(const jit_dispatcher *dispatcher, adjit_part part) {
  return (unsigned)part < JIT_PARTS && dispatcher->slots[part] ? jit_stub_of(dispatcher->slots[part]) : NULL;
}

// Any other tape goes to the current code, which refuses it.
adjit_fn jit_dispatcher_choose_replay(const jit_slot *slot, const jit_tape *tape) {
  const jit_dispatcher *dispatcher = slot->context;
  const jit_code *code =
      tape && has_led_to(dispatcher, tape->recorder) ? tape->recorder : dispatcher->current;
  return code->entries[ADJIT_REPLAY];
}
