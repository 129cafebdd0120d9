// Maps: a derivative goes through the kernel generator, and then to its vendor or to the host's compiler.
#include "ad/extensions/maps/maps.h"
#include "api/core/differentiate.h"
#include "api/spec/spec.h"
#include "gpu/generator/generate.h"
#include "gpu/launch/launch.h"
#include "jit/runtime/tape/tape.h"

#include <stdlib.h>
#include <string.h>

struct adjit_map {
  pthread_mutex_t lock; // over `kernel`
  gpu_kernel *kernel;
  uint64_t identity;
};

typedef struct {
  const char *function, *spec, *target;
  const size_t *shared;
  size_t shared_count;
  const adjit_options *options;
  bool is_gpu_primal, is_retry;
  gpu_kernel *made;
} map_job;

static bool *find_shared(pool *p, const map_job *job, prototype function) {
  bool *shared = POOL_ARRAY(p, bool, function.parameters.count);
  for (size_t i = 0; i < job->shared_count; i++) {
    if (job->shared[i] >= function.parameters.count)
      pool_fail(p, ADJIT_INVALID_ARGUMENT,
                "parameter %zu can't be shared: they count from 0, and the function is %s", job->shared[i],
                prototype_text(p, function));
    shared[job->shared[i]] = true;
  }
  return shared;
}

static const char *shape_of(const gpu_generator *g, prototype function) {
  const char *shared = "";
  for (size_t i = 0; i < function.parameters.count; i++)
    if (g->shared[i]) shared = pool_format(g->pool, "%s %zu", shared, i);
  return pool_format(g->pool, "\"%s\" of %s on %s, sharing%s", spec_text(g->pool, g->spec, function),
                     jit_type_text(g->pool, prototype_type(g->pool, function)), g->target,
                     *shared ? shared : " none");
}

// The copy borrows from the original.
static adjit_options options_for_items(const gpu_generator *g, adjit_options options) {
  if (options.active_globals.count)
    GPU_REFUSE(g, "the variable '%s' is active; pass it as a shared argument",
               options.active_globals.at[0].name);
  if (options.tape_limit && !g->plan->on_host)
    GPU_REFUSE(g, "a GPU's tape can't have a limit; set that to 0");
  ad_map *items = POOL_NEW(g->pool, ad_map);
  *items = (ad_map){g->contended, !g->plan->on_host};
  options.map = items;
  options.inputs_unchanged &= !g->writes_variables; // an item's variables don't last until its replay
  if (g->plan->on_host) return options;
  options.vector_maths = false;
  options.disabled |= ad_options_named("reorder"); // which only serves a vectoriser
  return options;
}

// Differentiation rewrites much that a GPU can't run, such as `qsort`, variadic calls and x86's intrinsics.
// So a Primal that was refused is tried again as a derivative with nothing active, which has the same entry.
static const char *spec_to_differentiate(pool *p, const map_job *job, ad_spec spec, prototype function) {
  if (!job->is_retry) return job->spec;
  spec.mode = AD_FORWARD;
  return spec_text(p, &spec, function);
}

static void compile_map(pool *p, jit_frozen_program *frozen, void *context) {
  static atomic_ulong serial;
  map_job *job = context;
  gpu_kernel k = {.frozen = frozen, .target = job->target, .vendor = gpu_vendor_of(p, job->target)};
  LLVMValueRef copy = jit_frozen_copy(p, frozen, job->function);
  const prototype function = prototype_of(p, copy, job->function);
  const ad_spec spec = spec_parse(p, job->spec, function);
  k.plan = (gpu_plan){.on_host = !k.vendor, .split = ad_mode_is_split(spec.mode)};
  gpu_generator g = {.pool = p,
                     .plan = &k.plan,
                     .frozen = frozen,
                     .function = job->function,
                     .target = job->target,
                     .spec = &spec,
                     .shared = find_shared(p, job, function)};
  k.shape = shape_of(&g, function);
  gpu_analyse_usage(&g, copy);
  job->is_gpu_primal = k.vendor && spec.mode == AD_PRIMAL;

  const adjit_options options = options_for_items(&g, *job->options);
  derivative_request r = {.function = job->function};
  VEC_PUSH(p, r.specs, spec_to_differentiate(p, job, spec, function));
  if (!k.vendor) k.code = jit_code_create(p, frozen);
  const differentiated_module d =
      differentiate_request(p, frozen, r, &options, "adjit.item", k.code ? (uintptr_t)k.code : 1);
  const char *name = k.vendor ? GPU_KERNEL : pool_format(p, "adjit.map.%lu.%s", serial++, job->function);
  gpu_generate(&g, d.module, d.entries, name);
  if (k.vendor)
    k.binary = k.vendor->build(p, d.module, job->target, job->function);
  else
    jit_code_load(p, k.code, d.module, (jit_symbols){0}, (const char *[JIT_PARTS]){name});
  job->made = gpu_kernel_retain(gpu_kernel_create(p, &k));
}

adjit_status adjit_map_compile(adjit_program *program, const char *function, const char *spec,
                               const char *target, const size_t *shared, size_t shared_count,
                               const adjit_options *options, adjit_map **map) {
  static atomic_ulong identities;
  REQUIRE_OUTPUT(map);
  REQUIRE(program);
  REQUIRE(function);
  REQUIRE(spec);
  if (shared_count) REQUIRE(shared);
  adjit_map *made = malloc(sizeof *made);
  if (!made) return error_out_of_memory();
  map_job job = {.function = function,
                 .spec = spec,
                 .target = target ? target : "cpu",
                 .shared = shared,
                 .shared_count = shared_count,
                 .options = options ? options : &program->engine->options};
  const error_copy earlier = error_save();
  adjit_status status = program_run(program, PROGRAM_FREEZE, compile_map, &job);
  job.is_retry = status == ADJIT_NOT_DIFFERENTIABLE && job.is_gpu_primal;
  if (job.is_retry) {
    error_restore(&earlier);
    status = program_run(program, PROGRAM_FREEZE, compile_map, &job);
  }
  *made = (adjit_map){PTHREAD_MUTEX_INITIALIZER, job.made, ++identities};
  if (status == ADJIT_OK)
    *map = made;
  else
    adjit_map_destroy(made);
  return status;
}

void adjit_map_destroy(adjit_map *map) {
  if (!map) return;
  gpu_kernel_release(map->kernel);
  pthread_mutex_destroy(&map->lock);
  free(map);
}

static void release_kernel(void *kernel) { gpu_kernel_release(kernel); }

// It stays for as long as the pool does, whatever other threads redirect.
static gpu_kernel *kernel_of(pool *p, adjit_map *map) {
  pthread_mutex_lock(&map->lock);
  gpu_kernel *kernel = gpu_kernel_retain(map->kernel);
  pthread_mutex_unlock(&map->lock);
  pool_defer(p, release_kernel, kernel);
  return kernel;
}

typedef struct {
  adjit_map *map;
  gpu_launch launch;
  const adjit_array *result, *arguments;
} request;

static void launch(pool *p, void *context) {
  request *r = context;
  gpu_launch *l = &r->launch;
  l->pool = p;
  l->kernel = kernel_of(p, r->map);
  const size_t count = l->kernel->plan.slots.count - 1;
  if (count && l->items && !r->arguments)
    pool_fail(p, ADJIT_INVALID_ARGUMENT, "adjit_map_launch: 'arguments' is NULL");
  l->arrays = POOL_ARRAY(p, adjit_array, count + 1);
  for (size_t i = 0; l->items && i < count; i++) l->arrays[i] = r->arguments[i];
  if (r->result) l->arrays[count] = *r->result;
  gpu_run(l);
}

adjit_status adjit_map_launch(adjit_map *map, adjit_stream *stream, adjit_part part, size_t items,
                              const adjit_array *result, const adjit_array *arguments, adjit_map_tape *tape) {
  REQUIRE(map);
  REQUIRE(stream);

  return pool_run(
      launch,
      &(request){map,
                 {.stream = stream, .part = part, .items = items, .tape = tape, .owner = map->identity},
                 result,
                 arguments});
}

static void redirect(pool *p, void *context) {
  adjit_map **maps = context;
  gpu_kernel *from = kernel_of(p, maps[0]), *to = kernel_of(p, maps[1]);
  if (strcmp(from->shape, to->shape) != 0)
    pool_fail(p, ADJIT_INVALID_ARGUMENT, "cannot redirect the map %s to %s", from->shape, to->shape);
  gpu_kernel like = {.frozen = to->frozen,
                     .plan = to->plan,
                     .target = to->target,
                     .shape = to->shape,
                     .vendor = to->vendor,
                     .code = to->code};
  if (to->vendor) like.binary = to->vendor->redirect(p, from->binary, to->binary, to->target);
  gpu_kernel *fresh = gpu_kernel_retain(gpu_kernel_create(p, &like));
  pthread_mutex_lock(&maps[0]->lock);
  gpu_kernel *old = maps[0]->kernel;
  maps[0]->kernel = fresh;
  pthread_mutex_unlock(&maps[0]->lock);
  gpu_kernel_release(old);
}

adjit_status adjit_map_redirect(adjit_map *from, adjit_map *to) {
  REQUIRE(from);
  REQUIRE(to);
  return pool_run(redirect, (void *)(adjit_map *[]){from, to});
}

typedef struct {
  adjit_map *map;
  adjit_map_view view;
  void **bytes;
  size_t *size;
} show_job;

static const char *text_of(pool *p, const gpu_kernel *k, adjit_map_view view) {
  if (view == ADJIT_MAP_DISASSEMBLY) return k->vendor->disassemble(p, k->binary, k->target);
  if (view != ADJIT_MAP_REPORT) pool_fail(p, ADJIT_INVALID_ARGUMENT, "%d is no view of a map", (int)view);
  return pool_format(p, "%sarena: %s\nbuffer: %zu\n", k->vendor->report(p, k->binary, k->target),
                     k->plan.uses_arena ? "yes" : "no", k->plan.scratch_bytes);
}

static void show(pool *p, void *context) {
  const show_job *s = context;
  const gpu_kernel *k = kernel_of(p, s->map);
  if (!k->vendor)
    pool_fail(p, ADJIT_INVALID_ARGUMENT, "only a GPU's map can be shown; for the host, use adjit_export");
  gpu_bytes shown = k->binary.code;
  if (s->view != ADJIT_MAP_CODE) shown.size = strlen(shown.start = text_of(p, k, s->view));
  *s->bytes = pool_require(p, calloc(shown.size + 1, 1));
  memcpy(*s->bytes, shown.start, shown.size);
  if (s->size) *s->size = shown.size;
}

adjit_status adjit_map_show(adjit_map *map, adjit_map_view view, void **bytes, size_t *size) {
  REQUIRE_OUTPUT(bytes);
  REQUIRE(map);
  return pool_run(show, &(show_job){map, view, bytes, size});
}

adjit_status adjit_map_tape_create(adjit_map_tape **tape) {
  REQUIRE_OUTPUT(tape);
  *tape = calloc(1, sizeof **tape);
  return *tape ? ADJIT_OK : error_out_of_memory();
}

void adjit_map_tape_destroy(adjit_map_tape *tape) {
  if (tape) gpu_tape_clear(tape);
  free(tape);
}
