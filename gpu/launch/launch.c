// What a launch does on any device: it checks the arrays and the tape, and fills the kernel's words.
#include "gpu/launch/launch.h"

#include <stdlib.h>
#include <string.h>

#define REJECT(l, ...) pool_fail((l)->pool, ADJIT_INVALID_ARGUMENT, __VA_ARGS__)

bool gpu_writes(const gpu_launch *l, gpu_slot slot) {
  const bool only_pointers = slot.role == GPU_SHADOW && l->part == ADJIT_RECORD;
  return slot.written && gpu_takes_part(slot, l->part) && !only_pointers;
}

static const char *name_of(const gpu_launch *l, size_t index) {
  return index + 1 == l->kernel->plan.slots.count
             ? "the result"
             : pool_format(l->pool, "argument %zu (counting from 0)", index);
}

static void check_extent(const gpu_launch *l, size_t index, gpu_slot slot, adjit_array a) {
  const size_t last = slot.shared ? 0 : l->items - 1, least = slot.size ? slot.size : a.stride && last;
  if (a.bytes < least || (a.stride && last > (a.bytes - least) / a.stride))
    REJECT(l, "%s has %zu bytes, which is too few for %zu item%s with a stride of %zu", name_of(l, index),
           a.bytes, last + 1, last ? "s" : "", a.stride);
  if (last && a.bytes && gpu_writes(l, slot) && (!a.stride || a.stride < slot.size))
    REJECT(l,
           "%s is written, and with a stride of %zu the items would race; give each its own, or compile "
           "the map with that parameter shared",
           name_of(l, index), a.stride);
  if (!gpu_is_inline(slot) && slot.size &&
      ((uintptr_t)a.data | (last ? a.stride : 0)) % gpu_alignment_of(slot.size))
    REJECT(l, "%s, or its stride, isn't a multiple of %zu bytes", name_of(l, index),
           gpu_alignment_of(slot.size));
}

static void check_array(const gpu_launch *l, size_t index, gpu_slot slot, adjit_array a) {
  const bool is_result = index + 1 == l->kernel->plan.slots.count, offloaded = l->kernel->vendor != NULL;
  if (!a.data && (a.bytes || (slot.size && !is_result)))
    REJECT(l, "the data of %s is NULL", name_of(l, index));
  if (!a.data) return;
  check_extent(l, index, slot, a);
  if (offloaded && a.on_device && gpu_is_inline(slot))
    REJECT(l, "%s is a shared value, and must be on the host", name_of(l, index));
  if (offloaded && !a.on_device && slot.holds_pointers)
    REJECT(l, "%s holds pointers, so it can't be copied to the device; build it there", name_of(l, index));
}

static bool overlap(const gpu_launch *l, adjit_array a, adjit_array b) {
  return (!l->kernel->vendor || a.on_device == b.on_device) && a.bytes && b.bytes &&
         (uintptr_t)a.data < (uintptr_t)b.data + b.bytes && (uintptr_t)b.data < (uintptr_t)a.data + a.bytes;
}

static void check_arrays(gpu_launch *l) {
  const gpu_plan *plan = &l->kernel->plan;
  VEC_EACH_INDEXED (slot, i, plan->slots) {
    adjit_array *a = &l->arrays[i];
    if (!gpu_takes_part(slot, l->part) || (slot.role == GPU_VALUE && !slot.size)) *a = (adjit_array){0};
    if (slot.shared || !a->data) a->stride = 0;
    if (gpu_takes_part(slot, l->part)) check_array(l, i, slot, *a);
  }
  VEC_EACH_INDEXED (common, index, plan->slots)
    VEC_EACH_INDEXED (own, own_index, plan->slots)
      if (common.shared && !gpu_is_inline(common) && !own.shared && gpu_writes(l, own) &&
          overlap(l, l->arrays[index], l->arrays[own_index]))
        REJECT(l, "%s is written by each item, and overlaps %s, which is shared", name_of(l, own_index),
               name_of(l, index));
}

// Where atomics are undefined, the items sum into a copy, as they do for an array of the host's.
static void locate_array(gpu_launch *l, size_t index, gpu_slot slot) {
  const adjit_device *device = l->stream->device;
  const char *vendor = device->vendor->name;
  gpu_memory memory;
  pool_check(l->pool, device->vendor->driver->locate(device->context, l->arrays[index].data, &memory));
  if (memory.access == GPU_OF_ANOTHER)
    REJECT(l, "%s is on %s:%d, but the map runs on %s:%zu; copy it there, or run the map on that device",
           name_of(l, index), vendor, memory.owner, vendor, device->index);
  if (memory.access == GPU_UNREACHABLE)
    REJECT(l,
           "%s is said to be on %s:%zu, but that device can't reach its address; pass it as an array of the "
           "host's",
           name_of(l, index), vendor, device->index);
  if (memory.access == GPU_FINE_GRAINED && slot.shared && slot.written && !slot.holds_pointers)
    l->arrays[index].on_device = false;
}

static void locate_arrays(gpu_launch *l) {
  VEC_EACH_INDEXED (slot, i, l->kernel->plan.slots)
    if (l->arrays[i].on_device && l->arrays[i].bytes) locate_array(l, i, slot);
}

static void check_device(const gpu_launch *l) {
  const adjit_device *device = l->stream->device;
  if (device->vendor != l->kernel->vendor)
    REJECT(l,
           "the map was compiled for %s, but the stream's device is %s; compile it for adjit_device_target",
           l->kernel->target, device->facts.chip);
}

static void check_part(const gpu_launch *l) {
  const bool split = l->kernel->plan.split;
  if (split ? l->part != ADJIT_RECORD && l->part != ADJIT_REPLAY : l->part != ADJIT_WHOLE)
    REJECT(l, "the map has no part %d, only %s", (int)l->part,
           split ? "ADJIT_RECORD and ADJIT_REPLAY" : "ADJIT_WHOLE");
  if (split && !l->tape) REJECT(l, "the tape is NULL; make one with adjit_map_tape_create");
  if (!split && l->tape) REJECT(l, "the map isn't split, so it takes no tape");
}

static bool are_the_same(adjit_array a, adjit_array b) {
  return a.data == b.data && a.stride == b.stride && a.bytes == b.bytes && a.on_device == b.on_device;
}

static void check_recording(const gpu_launch *l) {
  const adjit_map_tape *tape = l->tape;
  if (!tape->recorder || tape->owner != l->owner)
    REJECT(l, "the tape %s; launch this map's ADJIT_RECORD on it first",
           tape->recorder ? "was recorded by another map" : "holds no recording");
  if (tape->items != l->items) REJECT(l, "the tape holds %zu items, not %zu", tape->items, l->items);
  const adjit_device *device = l->stream->device;
  if (device->vendor ? tape->device->index != device->index
                     : tape->device->facts.threads != device->facts.threads)
    REJECT(l, "the tape was recorded on another device");
  VEC_EACH_INDEXED (slot, i, l->kernel->plan.slots)
    if (l->items && slot.role == GPU_SHADOW && !are_the_same(tape->arrays[i], l->arrays[i]))
      REJECT(l, "%s isn't the shadow that the record was given", name_of(l, i));
}

static void check_pointer(const gpu_launch *l, gpu_variable variable, gpu_pointer pointer) {
  uintptr_t held = 0, wanted = (uintptr_t)pointer.addend;
  memcpy(&held, l->variables + variable.offset + pointer.offset, sizeof held);
  if (pointer.target) wanted += (uintptr_t)jit_frozen_place(l->pool, l->kernel->frozen, pointer.target);
  if (held != wanted)
    REJECT(
        l,
        "the variable '%s' holds a pointer that was set at run time, and items can't have their own copy of "
        "what it leads to; pass that as an argument",
        variable.name);
}

static void gather_variables(gpu_launch *l) {
  const gpu_plan *plan = &l->kernel->plan;
  char *room = pool_alloc(l->pool, plan->variable_bytes + GPU_ALIGNMENT, 1);
  l->variables = room + (-(uintptr_t)room % GPU_ALIGNMENT);
  VEC_EACH (variable, plan->variables) {
    memcpy(l->variables + variable.offset, jit_frozen_place(l->pool, l->kernel->frozen, variable.name),
           variable.size);
    VEC_EACH (pointer, variable.pointers) check_pointer(l, variable, pointer);
  }
}

static void fill_words(gpu_launch *l) {
  l->words = POOL_ARRAY(l->pool, uint64_t, l->kernel->plan.words);
  l->words[GPU_PART] = l->part;
  l->words[GPU_END] = l->items;
  VEC_EACH_INDEXED (slot, i, l->kernel->plan.slots) {
    const adjit_array a = l->arrays[i];
    if (gpu_is_inline(slot) && a.data) memcpy(&l->words[slot.word], a.data, slot.size);
    if (gpu_is_inline(slot)) continue;
    l->words[slot.word] = (uintptr_t)a.data;
    l->words[slot.word + 1] = a.stride;
  }
}

static void forget_recording(adjit_map_tape *tape) {
  gpu_kernel_release(tape->recorder);
  tape->recorder = NULL;
}

void gpu_tape_clear(adjit_map_tape *tape) {
  for (size_t i = 0; i < tape->tape_count; i++) jit_tape_destroy(tape->tapes[i]);
  if (tape->device) gpu_release(tape->device, tape->staging.start);
  if (tape->device) gpu_release(tape->device, tape->slabs.start);
  forget_recording(tape);
  gpu_device_release(tape->device);
  free((void *)tape->tapes);
  free((void *)tape->places);
  free(tape->arrays);
  *tape = (adjit_map_tape){0};
}

static void start_recording(const gpu_launch *l) {
  adjit_map_tape *tape = l->tape;
  const size_t count = l->kernel->plan.slots.count;
  if (tape->device != l->stream->device) {
    gpu_tape_clear(tape);
    tape->device = gpu_device_retain(l->stream->device);
  }
  forget_recording(tape);
  free(tape->arrays);
  free((void *)tape->places);
  tape->arrays = calloc(count, sizeof *tape->arrays);
  tape->places = (char **)calloc(count, sizeof *tape->places);
  if (!tape->arrays || !tape->places) pool_out_of_memory(l->pool);
  memcpy(tape->arrays, l->arrays, count * sizeof *tape->arrays);
  tape->items = l->items;
  tape->owner = l->owner;
}

static void release_kernel(void *kernel) { gpu_kernel_release(kernel); }

void gpu_run(gpu_launch *l) {
  check_device(l);
  check_part(l);
  if (l->items) check_arrays(l);
  if (l->items && l->kernel->vendor) locate_arrays(l);
  if (l->part == ADJIT_RECORD) start_recording(l);
  if (l->part == ADJIT_REPLAY) {
    check_recording(l);
    l->kernel = l->tape->recorder; // the map may have been redirected since
    l->tape->recorder = NULL;      // a failure leaves no recording
    pool_defer(l->pool, release_kernel, l->kernel);
  }
  if (l->items) {
    gather_variables(l);
    fill_words(l);
    (l->kernel->vendor ? gpu_offload : gpu_run_on_host)(l);
  }
  if (l->tape) l->tape->recorder = gpu_kernel_retain(l->kernel);
}
