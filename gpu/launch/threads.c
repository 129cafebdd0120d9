// The host as a device. Its threads take chunks of items in turn, and sum shared adjoints in copies of their
// own, so that they never wait for each other and the sums come out the same each time.
#include "gpu/launch/launch.h"

#include "jit/llvm/catch.h"
#include "jit/runtime/tape/tape.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNKS_FOR_EACH_THREAD = 16, MESSAGE_BYTES = 1024 };
enum { STRIPE = 16 << 10, BYTES_FOR_EACH_ADDER = 1 << 20 };

typedef struct {
  const gpu_launch *launch;
  size_t number, count; // of the workers
  size_t adders;        // how many of them add up the copies
  atomic_bool *failed;
  uint64_t *words;
  pthread_t thread;
  bool started;
  adjit_status status;
  char message[MESSAGE_BYTES];
} worker;

static size_t bytes_of(const gpu_launch *l, gpu_slot slot, size_t index) {
  return slot.size ? slot.size : l->arrays[index].bytes;
}

// Each copy is aligned as its original is.
static size_t room_for_copy(const gpu_launch *l, gpu_slot slot, size_t index) {
  const bool copied = slot.element && l->arrays[index].data;
  return copied ? gpu_round_up(bytes_of(l, slot, index), GPU_ALIGNMENT) + GPU_ALIGNMENT : 0;
}

static char *copy_of(const worker *w, gpu_slot slot) {
  return gpu_place(&(gpu_launch){.words = w->words}, slot);
}

static void clear_copies(const worker *w) {
  const gpu_launch *l = w->launch;
  VEC_EACH_INDEXED (slot, i, l->kernel->plan.slots)
    if (room_for_copy(l, slot, i)) memset(copy_of(w, slot), 0, bytes_of(l, slot, i));
}

static void *work(void *context) {
  worker *w = context;
  if (w->number && w->launch->part != ADJIT_RECORD) clear_copies(w);
  void (*kernel)(void *) = (void (*)(void *))w->launch->kernel->code->entries[ADJIT_WHOLE];
  const size_t items = w->launch->items, chunk = (items / (w->count * CHUNKS_FOR_EACH_THREAD)) + 1;
  const adjit_status untaken = tape_take_status(); // the first worker is the caller's thread
  for (size_t first = w->number * chunk; first < items && !*w->failed; first += w->count * chunk) {
    w->words[GPU_FIRST] = first;
    w->words[GPU_END] = items - first < chunk ? items : first + chunk;
    w->status = jit_catch("an item", kernel, w->words);
    if (w->status == ADJIT_OK) w->status = tape_take_status();
    if (w->status == ADJIT_OK) continue;
    strncpy(w->message, error_message(), sizeof w->message - 1);
    *w->failed = true;
  }
  tape_put_back_status(untaken);
  return NULL;
}

static void provide_tapes(const gpu_launch *l) {
  adjit_map_tape *tape = l->tape;
  if (tape->tape_count >= l->items) return;
  jit_tape **more =
      (jit_tape **)pool_require(l->pool, reallocarray((void *)tape->tapes, l->items, sizeof *more));
  for (tape->tapes = more; tape->tape_count < l->items; tape->tape_count++) {
    pool_check(l->pool, jit_tape_create(&more[tape->tape_count]));
    tape_start_small(more[tape->tape_count]->tape);
  }
}

// A replay must find its record's shadows, so the copies of those are the tape's.
static void provide_copies(const gpu_launch *l, worker *workers, gpu_role role, gpu_buffer *buffer) {
  const gpu_plan *plan = &l->kernel->plan;
  size_t bytes = 0;
  VEC_EACH_INDEXED (slot, index, plan->slots)
    if (slot.role == role) bytes += room_for_copy(l, slot, index) * (workers->count - 1);
  pool_check(l->pool, gpu_reserve(l->stream, buffer, bytes));
  char *next = buffer->start;
  VEC_EACH_INDEXED (slot, slot_index, plan->slots)
    for (size_t i = 1; slot.role == role && room_for_copy(l, slot, slot_index) && i < workers->count; i++) {
      workers[i].words[slot.word] = (uintptr_t)next + (l->words[slot.word] % GPU_ALIGNMENT);
      next += room_for_copy(l, slot, slot_index);
    }
}

// Bytes that are no numbers stay zero in a copy, and are left alone.
#define ADD_ALL(type, to, from, bytes)                                                                       \
  for (size_t at = 0; at < (bytes) / sizeof(type); at++)                                                     \
    if (((const type *)(from))[at] != 0) ((type *)(to))[at] += ((const type *)(from))[at];

static void add_range(void *to, const void *from, size_t bytes, size_t element) {
  if (element == sizeof(double)) {
    ADD_ALL(double, to, from, bytes)
  } else {
    ADD_ALL(float, to, from, bytes)
  }
}

// Adds all the copies to its share of the shadows. The shares go by address, as two shadows may overlap.
static void *add_copies(void *context) {
  const worker *w = context, *all = w - w->number;
  const gpu_launch *l = w->launch;
  VEC_EACH_INDEXED (slot, index, l->kernel->plan.slots) {
    const size_t bytes = room_for_copy(l, slot, index) ? bytes_of(l, slot, index) : 0;
    char *to = l->arrays[index].data;
    for (size_t at = 0, length = 0; at < bytes; at += length) {
      const uintptr_t address = (uintptr_t)to + at;
      length = gpu_round_up(STRIPE - (address % STRIPE), slot.element);
      if (length > bytes - at) length = bytes - at;
      for (size_t i = 1; i < w->count && address / STRIPE % w->adders == w->number; i++)
        add_range(to + at, copy_of(&all[i], slot) + at, length, slot.element);
    }
  }
  return NULL;
}

static void join(worker *w) {
  if (w->started) pthread_join(w->thread, NULL);
  w->started = false;
}

// The first is the caller's thread, which also stands in for any that can't be started.
static void run_all(worker *workers, size_t count, void *(*job)(void *)) {
  for (size_t i = 1; i < count; i++)
    workers[i].started = pthread_create(&workers[i].thread, NULL, job, &workers[i]) == 0;
  for (size_t i = 0; i < count; i++)
    if (workers[i].started)
      join(&workers[i]);
    else
      job(&workers[i]);
}

// The others are still at work if the host has jumped out of one of the caller's items.
static void dismiss(void *context) {
  worker *workers = context;
  *workers->failed = true;
  for (size_t i = 1; i < workers->count; i++) join(&workers[i]);
}

static size_t count_adders(const gpu_launch *l, size_t workers) {
  size_t bytes = 0;
  VEC_EACH_INDEXED (slot, i, l->kernel->plan.slots) bytes += room_for_copy(l, slot, i) * (workers - 1);
  const size_t wanted = 1 + (bytes / BYTES_FOR_EACH_ADDER);
  return wanted < workers ? wanted : workers;
}

static worker *hire(gpu_launch *l, size_t count) {
  const gpu_plan *plan = &l->kernel->plan;
  const size_t scratch = gpu_round_up(plan->scratch_bytes, GPU_ALIGNMENT);
  gpu_buffer *buffers = l->stream->buffers;
  pool_check(l->pool, gpu_reserve(l->stream, &buffers[GPU_STACKS], scratch * count));
  worker *workers = POOL_ARRAY(l->pool, worker, count);
  atomic_bool *failed = POOL_NEW(l->pool, atomic_bool);
  const size_t adders = count_adders(l, count);
  for (size_t i = 0; i < count; i++) {
    workers[i] = (worker){.launch = l, .number = i, .count = count, .adders = adders, .failed = failed};
    workers[i].words =
        memcpy(POOL_ARRAY(l->pool, uint64_t, plan->words), l->words, plan->words * sizeof *l->words);
    workers[i].words[GPU_SCRATCH] = (uintptr_t)buffers[GPU_STACKS].start + (i * scratch);
  }
  provide_copies(l, workers, GPU_SHADOW, l->tape ? &l->tape->staging : &buffers[GPU_STAGING]);
  provide_copies(l, workers, GPU_COMPANION, &buffers[GPU_SMALL]);
  return workers;
}

void gpu_run_on_host(gpu_launch *l) {
  if (l->tape) provide_tapes(l);
  l->words[GPU_ARENA] = l->tape ? (uintptr_t)l->tape->tapes : 0;
  l->words[GPU_VARIABLES] = (uintptr_t)l->variables;
  const size_t threads = l->stream->device->facts.threads, count = l->items < threads ? l->items : threads;
  worker *workers = hire(l, count);
  pool_defer(l->pool, dismiss, workers);
  run_all(workers, count, work);
  for (size_t i = 0; i < count; i++)
    if (workers[i].status != ADJIT_OK) pool_fail(l->pool, workers[i].status, "%s", workers[i].message);
  if (l->part != ADJIT_RECORD) run_all(workers, workers->adders, add_copies);
}
