// What a kernel has in place of the tape's runtime and of the C library. It is compiled to bitcode and
// inlined, and each thread gets its own copy of the variables.
//
// An item owns one slab of the arena. Its tape and its heap grow upwards there, and its stack downwards.
// Nothing is freed before the item ends. A residual has an address in the slab, but is kept in a second
// array, which has the first word of every slab, then the second word of every slab, and so on.
#include "gpu/control.h"
#include "gpu/embedded/library.h"

// NOLINTBEGIN(bugprone-suspicious-include): one module, from the library's own sources
#include "gpu/embedded/maths.c"
#include "jit/runtime/inspector.c"
#include "jit/runtime/polygamma.c"
// NOLINTEND(bugprone-suspicious-include)

#include <stdalign.h>
#include <stdbool.h>

typedef struct note {
  struct note *older;
  char *block, *copy;
  size_t size;
} note;

// Opens the slab of a recording.
typedef struct {
  alignas(RT_ALIGNMENT) void *frame;
  char *top;
  note *pointers, *undone;
  bool replayed;
} recording;

static rt_head head;
static char *slab, *cells;
static size_t room, slab_count;
static gpu_control *control;
static note *pointers, *undone;
static int32_t running;

_Noreturn void adjit_device_exit(void);

char *adjit_device_begin(char *arena, size_t bytes, size_t count, size_t number, gpu_control *reports) {
  head.top = slab = arena + (number * bytes);
  head.limit = slab + bytes;
  cells = arena + (count * bytes) + (number * sizeof(uint64_t));
  room = bytes;
  slab_count = count;
  control = reports;
  pointers = undone = NULL;
  return slab;
}

char *adjit_device_cell(const char *address, size_t alignment) {
  const size_t offset = (size_t)(address - slab),
               within = alignment < sizeof(uint64_t) ? offset % sizeof(uint64_t) : 0;
  return cells + ((offset - within) * slab_count) + within;
}

_Noreturn void adjit_device_fail(uint64_t number) {
  control->failure = number;
  adjit_device_exit();
}

static size_t left(void) { return (size_t)(head.limit - head.top); }

static void demand(size_t bytes) {
  if (bytes < left() && left() - bytes >= RT_ALIGNMENT) return;
  control->needed = bytes > INT64_MAX ? INT64_MAX : room - left() + bytes + RT_ALIGNMENT;
  adjit_device_exit();
}

static size_t rounded(size_t bytes) { return (bytes + RT_ALIGNMENT - 1) & ~(size_t)(RT_ALIGNMENT - 1); }

void *adjit_rt_allocate(size_t bytes) {
  demand(bytes);
  char *block = head.top;
  head.top += rounded(bytes);
  return __builtin_assume_aligned(block, RT_ALIGNMENT);
}

static size_t padded(size_t bytes, size_t padding) {
  return bytes > SIZE_MAX - padding ? SIZE_MAX : bytes + padding;
}

void *adjit_device_push(size_t bytes, size_t alignment) {
  const size_t slack = alignment > RT_ALIGNMENT ? alignment - 1 : 0;
  demand(padded(bytes, slack));
  head.limit -= rounded(bytes);
  head.limit -= (uintptr_t)head.limit & slack;
  return head.limit;
}
char *adjit_device_mark(void) { return head.limit; }
void adjit_device_pop(char *mark) { head.limit = mark; }

static void start_replay(recording *r) {
  head.frame = r->frame;
  head.top = r->top;
  pointers = r->pointers;
  for (const note *n = r->undone; n; n = n->older)
    __builtin_memcpy(r->replayed ? n->block : n->copy, r->replayed ? n->copy : n->block, n->size);
  r->replayed = true;
}

rt_head *adjit_rt_enter(adjit_tape *tape, int32_t part, uint64_t identity, rt_watch *place) {
  (void)tape, (void)place;
  (void)identity; // the host has checked
  running = part;
  if (part == ADJIT_RECORD) adjit_rt_allocate(sizeof(recording));
  if (part == ADJIT_REPLAY) start_replay((recording *)slab);
  return &head;
}

void adjit_rt_leave(int32_t succeeded) {
  (void)succeeded;
  if (running == ADJIT_RECORD)
    *(recording *)slab = (recording){head.frame, head.top, pointers, undone, false};
}

rt_head *adjit_rt_tape(void) { return &head; }
void adjit_rt_rewind(char *mark) { head.top = mark; }

static note *new_note(note contents) {
  note *fresh = adjit_rt_allocate(sizeof contents);
  *fresh = contents;
  return fresh;
}

void adjit_rt_note_pointers(void *shadow, size_t bytes, int32_t level) {
  (void)level; // a map has one order
  pointers = new_note((note){pointers, shadow, NULL, bytes});
}

void adjit_rt_wipe_pointers(int32_t level) {
  (void)level;
  for (const note *n = pointers; n; n = n->older) __builtin_memset(n->block, 0, n->size);
}

void adjit_rt_note_undone(char *block, size_t bytes) {
  if (block) undone = new_note((note){undone, block, adjit_rt_allocate(bytes), bytes});
}

// A block of the heap has its size before it, as a shadow on the tape does.
static void *allocate(size_t bytes, size_t alignment) {
  char *block = (char *)adjit_rt_allocate(padded(bytes, alignment)) + RT_ALIGNMENT;
  if (alignment > RT_ALIGNMENT) block += -(uintptr_t)block & (alignment - 1);
  __builtin_memcpy(block - RT_ALIGNMENT, &bytes, sizeof bytes);
  return block;
}

size_t adjit_rt_block_size(char *shadow, int32_t on_heap) {
  (void)on_heap;
  size_t size = 0;
  if (shadow) __builtin_memcpy(&size, shadow - RT_ALIGNMENT, sizeof size);
  return size;
}

int32_t adjit_rt_is_lent(const char *shadow) {
  (void)shadow;
  return 0;
}

LIBRARY("malloc", void *, malloc, size_t bytes) { return allocate(bytes, RT_ALIGNMENT); }
LIBRARY("_Znwm", void *, new, size_t bytes) { return allocate(bytes, RT_ALIGNMENT); }
LIBRARY("_Znam", void *, new_array, size_t bytes) { return allocate(bytes, RT_ALIGNMENT); }
LIBRARY("malloc_usable_size", size_t, usable_size, void *block) { return adjit_rt_block_size(block, 1); }

LIBRARY("aligned_alloc", void *, aligned_alloc, size_t alignment, size_t bytes) {
  return allocate(bytes, alignment > RT_ALIGNMENT ? alignment : RT_ALIGNMENT);
}

LIBRARY("posix_memalign", int, posix_memalign, void **block, size_t alignment, size_t bytes) {
  *block = device_aligned_alloc(alignment, bytes);
  return 0;
}

LIBRARY("calloc", void *, calloc, size_t count, size_t size) {
  const size_t bytes = size && count > SIZE_MAX / size ? SIZE_MAX : count * size;
  return __builtin_memset(allocate(bytes, RT_ALIGNMENT), 0, bytes);
}

LIBRARY("realloc", void *, realloc, void *old, size_t bytes) {
  const size_t had = adjit_rt_block_size(old, 1);
  void *fresh = allocate(bytes, RT_ALIGNMENT);
  if (old) __builtin_memcpy(fresh, old, had < bytes ? had : bytes);
  return fresh;
}

double adjit_stop_gradient(double x) { return x; }
float adjit_stop_gradientf(float x) { return x; }
