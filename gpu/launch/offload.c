// A launch on a GPU. If an item outgrows its slab, all that the launch wrote is put back, and it runs again
// with larger slabs, and with fewer threads if memory is short.
#include "gpu/control.h"
#include "gpu/launch/launch.h"

#include <string.h>

enum { FIRST_ROOM = 128, SECTOR = 32, WAVES = 8 };

typedef struct {
  gpu_launch *l;
  const gpu_plan *plan;
  const gpu_driver *driver;
  gpu_context *context;
  gpu_buffer *buffers;
  gpu_function *function;
} launch_state;

#define CHECK(f, call) pool_check((f)->l->pool, call)

static bool is_undone(const gpu_launch *l, gpu_slot slot, size_t index) {
  return l->arrays[index].on_device && gpu_writes(l, slot) && index + 1 < l->kernel->plan.slots.count;
}

// The host's arrays need no copy, as they haven't changed.
static void save_or_restore(const launch_state *f, bool restore) {
  const gpu_launch *l = f->l;
  size_t bytes = 0;
  VEC_EACH_INDEXED (slot, i, f->plan->slots)
    if (is_undone(l, slot, i)) bytes += gpu_round_up(l->arrays[i].bytes, GPU_ALIGNMENT);
  CHECK(f, gpu_reserve(l->stream, &f->buffers[GPU_UNDO], bytes));
  char *copy = f->buffers[GPU_UNDO].start;
  VEC_EACH_INDEXED (slot, index, f->plan->slots) {
    const adjit_array a = l->arrays[index];
    if (!is_undone(l, slot, index) || !a.bytes) continue;
    CHECK(f, gpu_copy(l->stream, restore ? a.data : copy, restore ? copy : a.data, a.bytes));
    copy += gpu_round_up(a.bytes, GPU_ALIGNMENT);
  }
}

// An odd number of sectors, so that the slabs don't all start in one set of the cache.
static size_t room_now(const launch_state *f) {
  if (!f->plan->uses_arena) return 0;
  if (f->l->part == ADJIT_REPLAY) return f->l->tape->room;
  const size_t known = f->l->kernel->room;
  return gpu_round_up(known > FIRST_ROOM ? known : FIRST_ROOM, (size_t)2 * SECTOR) + SECTOR;
}

static void reserve_each(const launch_state *f, gpu_buffer *buffer, size_t count, size_t bytes) {
  adjit_status status = bytes && count > PTRDIFF_MAX / bytes
                            ? ADJIT_OUT_OF_MEMORY
                            : gpu_reserve(f->l->stream, buffer, count * bytes);
  if (status == ADJIT_OUT_OF_MEMORY)
    pool_fail(f->l->pool, status, "the device has no room for %zu items that need %zu bytes each", count,
              bytes);
  CHECK(f, status);
}

// As many as keep the GPU busy, unless their memory would take more than half of what is free.
static size_t choose_threads(const launch_state *f, size_t slab) {
  const size_t each = slab + f->plan->scratch_bytes, resident = f->l->stream->device->facts.threads;
  const size_t most = each ? resident : resident * WAVES;
  size_t threads = f->l->items < most ? f->l->items : most, spare = 0;
  const gpu_buffer slabs = f->buffers[GPU_SLABS], stacks = f->buffers[GPU_STACKS];
  if (!each || (slab <= slabs.size / threads && f->plan->scratch_bytes <= stacks.size / threads))
    return threads;
  CHECK(f, f->driver->room(f->context, &spare));
  const size_t fit = (spare + slabs.size + stacks.size) / 2 / each;
  return fit >= threads ? threads : fit >= GPU_BLOCK ? fit / GPU_BLOCK * GPU_BLOCK : 1;
}

static void queue_kernel(const launch_state *f, size_t blocks) {
  gpu_launch *l = f->l;
  void **values = POOL_ARRAY(l->pool, void *, f->plan->words);
  size_t *sizes = POOL_ARRAY(l->pool, size_t, f->plan->words);
  for (size_t i = 0; i < f->plan->words; i++) values[i] = &l->words[i], sizes[i] = sizeof *l->words;
  if (l->stream->running && l->stream->running != l->kernel) CHECK(f, gpu_wait(l->stream));
  if (!l->stream->running) l->stream->running = gpu_kernel_retain(l->kernel);
  CHECK(f,
        f->driver->launch(f->context, l->stream->queue, f->function, blocks, f->plan->words, values, sizes));
}

// Where not even a block's threads have room, the items go one at a time.
static void queue_items(const launch_state *f, size_t threads) {
  gpu_launch *l = f->l;
  const size_t step = threads == 1 ? 1 : l->items;
  for (size_t first = 0; first < l->items; first += step) {
    l->words[GPU_FIRST] = first;
    l->words[GPU_END] = first + step;
    queue_kernel(f, gpu_round_up(threads, GPU_BLOCK) / GPU_BLOCK);
  }
}

static bool reports(const launch_state *f) { return f->plan->uses_arena || f->plan->failures.count; }

static gpu_control attempt(const launch_state *f) {
  gpu_launch *l = f->l;
  const size_t room = room_now(f), threads = choose_threads(f, l->tape ? 0 : GPU_ARENA_HALVES * room);
  l->words[GPU_SLAB_COUNT] = l->tape ? l->items : threads;
  gpu_buffer *slabs = l->tape ? &l->tape->slabs : &f->buffers[GPU_SLABS];
  reserve_each(f, slabs, l->words[GPU_SLAB_COUNT], GPU_ARENA_HALVES * room);
  reserve_each(f, &f->buffers[GPU_STACKS], threads, f->plan->scratch_bytes);
  if (l->tape) l->tape->room = room;
  l->words[GPU_ROOM] = room;
  l->words[GPU_ARENA] = (uintptr_t)slabs->start;
  l->words[GPU_SCRATCH] = (uintptr_t)f->buffers[GPU_STACKS].start;
  gpu_upload(l);
  gpu_control *control = POOL_NEW(l->pool, gpu_control);
  if (reports(f))
    CHECK(f, f->driver->clear(f->context, l->stream->queue, f->buffers[GPU_SMALL].start, sizeof *control));
  queue_items(f, threads);
  if (reports(f)) CHECK(f, gpu_copy(l->stream, control, f->buffers[GPU_SMALL].start, sizeof *control));
  if (reports(f)) CHECK(f, gpu_wait(l->stream));
  if (control->needed) l->kernel->room = control->needed > 2 * room ? control->needed + FIRST_ROOM : 2 * room;
  return *control;
}

static void send_variables(const launch_state *f) {
  gpu_launch *l = f->l;
  if (!reports(f) && !f->plan->variable_bytes) return;
  CHECK(f, gpu_reserve(l->stream, &f->buffers[GPU_SMALL], GPU_ALIGNMENT + f->plan->variable_bytes));
  char *start = f->buffers[GPU_SMALL].start;
  l->words[GPU_CONTROL] = (uintptr_t)start;
  l->words[GPU_VARIABLES] = (uintptr_t)(start + GPU_ALIGNMENT);
  CHECK(f, gpu_copy(l->stream, start + GPU_ALIGNMENT, l->variables, f->plan->variable_bytes));
}

static bool uses_host_memory(const launch_state *f) {
  VEC_EACH_INDEXED (slot, i, f->plan->slots)
    if (f->l->arrays[i].data && !f->l->arrays[i].on_device && !gpu_is_inline(slot)) return true;
  return f->plan->variable_bytes;
}

static void fly(const launch_state *f) {
  gpu_launch *l = f->l;
  pool *p = l->pool;
  gpu_stage(l);
  send_variables(f);
  const bool repeatable = f->plan->uses_arena && l->part != ADJIT_REPLAY;
  if (repeatable) save_or_restore(f, false);
  gpu_control control = attempt(f);
  for (; control.needed && repeatable; control = attempt(f)) save_or_restore(f, true);
  if (control.needed)
    pool_fail(
        p, ADJIT_LIMIT,
        "a custom rule's replay needs more memory than the record left; record again, which will leave more");
  if (control.failure > f->plan->failures.count)
    pool_fail(p, ADJIT_DEVICE_ERROR, "an item overwrote the launch's memory");
  if (control.failure) {
    const gpu_failure failure = f->plan->failures.at[control.failure - 1];
    pool_fail(p, failure.status, "%s", failure.message);
  }
  gpu_download(l);
  if (uses_host_memory(f)) CHECK(f, gpu_wait(l->stream));
}

// Nothing that is queued may outlast the host's memory that it refers to, however the launch ends.
static void drain(void *stream) {
  char message[1024] = {0};
  strncpy(message, error_message(), sizeof message - 1);
  if (*(adjit_stream **)stream && gpu_wait(*(adjit_stream **)stream) != ADJIT_OK)
    error_set(ADJIT_OK, "%s", message);
}

void gpu_offload(gpu_launch *l) {
  adjit_device *device = l->stream->device;
  const launch_state f = {l,
                          &l->kernel->plan,
                          device->vendor->driver,
                          device->context,
                          l->stream->buffers,
                          gpu_kernel_load(l->pool, l->kernel, device)};
  adjit_stream **unfinished = POOL_NEW(l->pool, adjit_stream *);
  *unfinished = l->stream;
  pool_defer(l->pool, drain, (void *)unfinished);
  fly(&f);
  *unfinished = NULL;
}
