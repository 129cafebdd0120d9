// Takes the host's arrays to a GPU and back.
#include "gpu/launch/launch.h"

#include <stdlib.h>

typedef struct {
  uintptr_t start, end;
  size_t index;
} span;

static bool is_staged(const gpu_launch *l, gpu_slot slot, size_t index) {
  return l->arrays[index].data && !l->arrays[index].on_device && !gpu_is_inline(slot);
}

static int by_start(const void *left, const void *right) {
  const span *a = left, *b = right;
  return (a->start > b->start) - (a->start < b->start);
}

// Leaves in the words each array's offset, and returns the bytes for all. Each is aligned as it is on the
// host.
static size_t lay_out(const gpu_launch *l, span *spans, size_t count) {
  size_t used = 0;
  uintptr_t end = 0;
  qsort(spans, count, sizeof *spans, by_start);
  for (size_t i = 0; i < count; i++) {
    if (spans[i].start >= end) {
      used = gpu_round_up(used, GPU_ALIGNMENT) + (spans[i].start % GPU_ALIGNMENT);
      end = spans[i].start;
    }
    l->words[l->kernel->plan.slots.at[spans[i].index].word] = used - (end - spans[i].start);
    if (spans[i].end <= end) continue;
    used += spans[i].end - end;
    end = spans[i].end;
  }
  return used;
}

// A recording refers to the places of its arrays, so they are the tape's, and a replay's shadows go there
// again.
void gpu_stage(gpu_launch *l) {
  const gpu_plan *plan = &l->kernel->plan;
  span *spans = POOL_ARRAY(l->pool, span, plan->slots.count);
  size_t count = 0;
  VEC_EACH_INDEXED (slot, slot_index, plan->slots) {
    const uintptr_t start = (uintptr_t)l->arrays[slot_index].data;
    if (l->part == ADJIT_REPLAY && slot.role == GPU_SHADOW)
      l->words[slot.word] = (uintptr_t)l->tape->places[slot_index];
    else if (is_staged(l, slot, slot_index))
      spans[count++] = (span){start, start + l->arrays[slot_index].bytes, slot_index};
  }
  gpu_buffer *buffer = l->part == ADJIT_RECORD ? &l->tape->staging : &l->stream->buffers[GPU_STAGING];
  pool_check(l->pool, gpu_reserve(l->stream, buffer, lay_out(l, spans, count)));
  for (size_t i = 0; i < count; i++)
    l->words[plan->slots.at[spans[i].index].word] += (uintptr_t)buffer->start;
  VEC_EACH_INDEXED (slot, slot_index, plan->slots)
    if (l->part == ADJIT_RECORD && slot.role == GPU_SHADOW) l->tape->places[slot_index] = gpu_place(l, slot);
}

static bool is_needed(const gpu_launch *l, gpu_slot slot, size_t index) {
  const adjit_array a = l->arrays[index];
  const bool is_result = index + 1 == l->kernel->plan.slots.count;
  if (is_result) return a.stride != slot.size || a.bytes != l->items * slot.size;
  return slot.role != GPU_SHADOW || l->part != ADJIT_RECORD;
}

void gpu_upload(const gpu_launch *l) {
  VEC_EACH_INDEXED (slot, i, l->kernel->plan.slots)
    if (is_staged(l, slot, i) && is_needed(l, slot, i))
      pool_check(l->pool, gpu_copy(l->stream, gpu_place(l, slot), l->arrays[i].data, l->arrays[i].bytes));
}

void gpu_download(const gpu_launch *l) {
  VEC_EACH_INDEXED (slot, i, l->kernel->plan.slots)
    if (is_staged(l, slot, i) && gpu_writes(l, slot))
      pool_check(l->pool, gpu_copy(l->stream, l->arrays[i].data, gpu_place(l, slot), l->arrays[i].bytes));
}
