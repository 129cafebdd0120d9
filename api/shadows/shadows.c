// Shadows for structures of pointers. Memory that touches or overlaps is one block, whose shadow is its image
// at W times the size. So a pointer's shadow follows from its address alone, wherever in a block it leads.
#include "ad/ad.h"
#include "api/core/handles.h"
#include "api/core/rules.h"
#include "api/shadows/survey.h"
#include "api/spec/spec.h"
#include "jit/runtime/loans.h"

#include <stdlib.h>
#include <string.h>

enum { LINE = 64 }; // a shadow lies in a cache line as its primal does

struct adjit_shadows {
  size_t width, block_count, word_count;
  adjit_extent *blocks; // sorted
  size_t *offsets;      // of each block's shadow in `memory`
  const char **words;
  loan memory;
};

void *adjit_shadow_of(const adjit_shadows *s, const void *address) {
  const adjit_extent *block = s ? extents_find(s->blocks, s->block_count, address) : NULL;
  if (!block || block->is_constant) return NULL;
  return s->memory.start + s->offsets[block - s->blocks] +
         (((uintptr_t)address - (uintptr_t)block->start) * s->width);
}

static void link_words(const adjit_shadows *s) {
  for (size_t i = 0; i < s->word_count; i++) {
    const void *target = NULL;
    memcpy((void *)&target, s->words[i], sizeof target);
    const void *shadow = adjit_shadow_of(s, target);
    if (shadow) memcpy(adjit_shadow_of(s, s->words[i]), (const void *)&shadow, sizeof shadow);
  }
}

void adjit_shadows_clear(adjit_shadows *s) {
  if (!s) return;
  memset(s->memory.start, 0, s->memory.bytes);
  link_words(s);
}

void adjit_shadows_destroy(adjit_shadows *s) {
  if (!s) return;
  loan_end(&s->memory);
  free(s->blocks);
  free(s->offsets);
  free((void *)s->words);
  free(s->memory.start);
  free(s);
}

static void *copy_of(pool *p, const void *items, size_t count, size_t size) {
  void *copy = pool_require(p, calloc(count + 1, size));
  return count ? memcpy(copy, items, count * size) : copy;
}

static void allocate(pool *p, adjit_shadows *s) {
  s->memory.bytes = 1;
  for (const adjit_extent *b = s->blocks; b < s->blocks + s->block_count; b++) {
    size_t bytes = 0;
    if (!b->is_constant &&
        (__builtin_mul_overflow(b->bytes + LINE, s->width, &bytes) ||
         __builtin_add_overflow(s->memory.bytes, bytes, &s->memory.bytes) || s->memory.bytes > PTRDIFF_MAX))
      pool_out_of_memory(p);
  }
  s->memory.start = pool_require(p, calloc(s->memory.bytes, 1));
  s->offsets = pool_require(p, calloc(s->block_count + 1, sizeof *s->offsets));
  for (size_t i = 0, next = 0; i < s->block_count; i++) {
    if (s->blocks[i].is_constant) continue;
    s->offsets[i] =
        next + ((((uintptr_t)s->blocks[i].start * s->width) - (uintptr_t)(s->memory.start + next)) % LINE);
    next = s->offsets[i] + (s->blocks[i].bytes * s->width);
  }
}

typedef struct {
  const char *function, *spec;
  void **arguments;
  const adjit_extent *extents;
  size_t count;
  adjit_shadows *made;
} order;

static extent_list given_extents(pool *p, const order *o) {
  extent_list given = {0};
  for (const adjit_extent *e = o->extents; e && e < o->extents + o->count; e++) {
    if (e->bytes > PTRDIFF_MAX || (e->bytes && !e->start))
      pool_fail(p, ADJIT_INVALID_ARGUMENT, "extent %td, counting from 0, is no memory", e - o->extents);
    if (e->start) VEC_PUSH(p, given, *e);
  }
  extents_join(&given, false);
  return given;
}

static survey survey_arguments(pool *p, jit_frozen_program *frozen, const order *o, size_t *width) {
  LLVMValueRef function = jit_frozen_copy(p, frozen, o->function);
  const size_t count = LLVMCountParams(function);
  const char *name = pool_format(p, "%s", value_name(function));
  const ad_spec spec = spec_parse(p, o->spec, prototype_of(p, function, name));
  ad_request request = {.function = name, .specs = &spec, .order = 1};
  rules_attach(&request, frozen);
  survey s = {.pool = p, .given = given_extents(p, o)};
  const ad_pointer *parameters = ad_describe_layouts(p, LLVMGetGlobalParent(function), &request);
  for (size_t i = 0; i < count; i++) {
    if (!parameters[i].layout) continue;
    if (!o->arguments[i]) pool_fail(p, ADJIT_INVALID_ARGUMENT, "argument %zu is NULL", i + 1);
    survey_argument(&s, i, *(const char **)o->arguments[i], parameters[i]);
  }
  *width = spec.width;
  return s;
}

static void create(pool *p, jit_frozen_program *frozen, void *context) {
  order *o = context;
  adjit_shadows *made = o->made = pool_require(p, calloc(1, sizeof *made));
  survey s = survey_arguments(p, frozen, o, &made->width);
  VEC_EACH (extent, s.given) VEC_PUSH(p, s.found, extent);
  extents_join(&s.found, true); // one array's end may be the next one's start
  made->blocks = copy_of(p, s.found.at, made->block_count = s.found.count, sizeof *s.found.at);
  made->words = (const char **)copy_of(p, (const void *)s.words.at, made->word_count = s.words.count,
                                       sizeof *s.words.at);
  allocate(p, made);
  link_words(made);
  loan_begin(&made->memory);
}

adjit_status adjit_shadows_create(adjit_program *program, const char *function, const char *spec,
                                  void **arguments, const adjit_extent *extents, size_t count,
                                  adjit_shadows **shadows) {
  REQUIRE_OUTPUT(shadows);
  REQUIRE(program);
  REQUIRE(function);
  REQUIRE(spec);
  REQUIRE(arguments);
  if (count) REQUIRE(extents);
  order o = {function, spec, arguments, extents, count, NULL};
  const adjit_status status = program_run(program, PROGRAM_INSPECT, create, &o);
  if (status == ADJIT_OK)
    *shadows = o.made;
  else
    adjit_shadows_destroy(o.made);
  return status;
}
