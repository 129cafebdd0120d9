// Closures: libffi takes a library's call apart, and the argument map puts an entry's call together.
#include "api/core/handles.h"
#include "api/embed/argument_map.h"
#include "jit/llvm/host.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MOST_ARGUMENTS = 64, MOST_RESULT_BYTES = 64 };

struct adjit_closure {
  adjit_derivative *derivative;
  ffi_closure *page; // libffi's own pages would be both writable and executable
  ffi_cif interface;
  argument_map mapping;
  argument_source sources[MOST_ARGUMENTS];
  abi_class parameters[MOST_ARGUMENTS];
  ffi_type *types[MOST_ARGUMENTS];
  void *constants[MOST_ARGUMENTS];
};

// The processor is little-endian, so each member starts where the union does.
typedef union {
  uint64_t integer;
  float single;
  double real;
  char *pointer;
  char bytes[MOST_RESULT_BYTES];
} value;

typedef struct {
  const argument_map *mapping;
  void **given;
  value values[MOST_ARGUMENTS];
  void *scratch[MOST_ARGUMENTS];
  size_t scratch_count;
} call;

static uint64_t extend(const void *bytes, abi_class type) {
  uint64_t bits = 0;
  memcpy(&bits, bytes, type.size);
  const uint64_t sign = type.kind == ABI_SIGNED ? UINT64_C(1) << ((8 * type.size) - 1) : 0;
  return (bits ^ sign) - sign;
}

static void convert_float(const void *from, size_t from_size, void *to, size_t to_size) {
  const double real = from_size == sizeof(float) ? *(const float *)from : *(const double *)from;
  if (to_size == sizeof(float))
    *(float *)to = (float)real;
  else
    *(double *)to = real;
}

// The IR doesn't say whether an integer is signed, so one that has to be narrowed must fit as a signed one.
static adjit_status narrow(uint64_t bits, abi_class from, abi_class to, value *out) {
  out->integer = bits;
  if (to.size >= from.size || extend(&bits, (abi_class){ABI_SIGNED, to.size}) == bits) return ADJIT_OK;
  return error_set(ADJIT_INVALID_ARGUMENT, "a closure was given %jd, which doesn't fit the entry's %zu bits",
                   (intmax_t)bits, 8 * to.size);
}

static adjit_status fetch(const call *c, place from, abi_class wanted, value *out) {
  if (from.kind == PLACE_NUMBER)
    return narrow(from.number, (abi_class){ABI_INTEGER, sizeof(size_t)}, wanted, out);
  const void *given = c->given[from.parameter];
  const abi_class type = c->mapping->parameters.at[from.parameter];
  if (from.kind == PLACE_MEMBER && !*(char *const *)given)
    return error_set(ADJIT_INVALID_ARGUMENT,
                     "a closure needs a member of its parameter %zu, counting from 0, which is NULL",
                     from.parameter);
  if (from.kind == PLACE_MEMBER)
    memcpy(out, *(char *const *)given + from.number, wanted.size);
  else if (wanted.kind == ABI_FLOAT)
    convert_float(given, type.size, out, wanted.size);
  else
    return narrow(extend(given, type), type, wanted, out);
  return ADJIT_OK;
}

// A caller that wants no gradient passes NULL, and the entry still needs somewhere to put it.
static adjit_status fetch_zeros(call *c, const argument_source *w, value *out) {
  size_t bytes = w->element;
  out->integer = 0;
  for (size_t i = 0; i < w->factor_count; i++) {
    TRY(fetch(c, w->factors[i], (abi_class){ABI_INTEGER, sizeof(size_t)}, out));
    if (__builtin_mul_overflow(bytes, out->integer, &bytes) || bytes > PTRDIFF_MAX)
      return error_set(ADJIT_INVALID_ARGUMENT, "a closure was given a count that is negative, or too large");
  }
  out->pointer = NULL;
  if (*(void **)c->given[w->from.parameter]) TRY(fetch(c, w->from, w->type, out));
  if (out->pointer)
    memset(out->pointer, 0, bytes);
  else
    out->pointer = c->scratch[c->scratch_count++] = calloc(bytes + 1, 1);
  return out->pointer ? ADJIT_OK : error_out_of_memory();
}

static adjit_status call_entry(const adjit_closure *closure, call *c, value *result) {
  void *arguments[MOST_ARGUMENTS];
  for (size_t i = 0; i < c->mapping->sources.count; i++) {
    const argument_source *w = &c->mapping->sources.at[i];
    arguments[i] = w->is_constant ? closure->constants[i] : &c->values[i];
    if (!w->is_constant)
      TRY(w->element ? fetch_zeros(c, w, &c->values[i]) : fetch(c, w->from, w->type, &c->values[i]));
  }
  return adjit_call(closure->derivative, ADJIT_WHOLE, result, arguments);
}

static void respond(ffi_cif *interface, void *answer, void **given, void *context) {
  (void)interface;
  const adjit_closure *closure = context;
  const argument_map *w = &closure->mapping;
  call c; // too large to clear for each call
  c.mapping = w;
  c.given = given;
  c.scratch_count = 0;
  value result = {.bytes = {0}};
  if (w->entry_result.kind == ABI_FLOAT)
    convert_float(&(double){NAN}, sizeof(double), &result, w->entry_result.size);
  derivative_note_failure(call_entry(closure, &c, &result));
  while (c.scratch_count) free(c.scratch[--c.scratch_count]);

  void *stored = w->stores_result ? *(void **)given[w->result_place] : NULL;
  if (stored) memcpy(stored, &result, w->entry_result.size);
  if (w->result.kind == ABI_FLOAT)
    convert_float(&result, w->entry_result.size, answer, w->result.size);
  else if (w->result.kind != ABI_VOID)
    *(ffi_arg *)answer = extend(&result, w->result);
}

static void keep_argument_map(pool *p, adjit_closure *closure, argument_map w) {
  bool fits = w.sources.count <= MOST_ARGUMENTS && w.parameters.count <= MOST_ARGUMENTS &&
              w.entry_result.size <= sizeof(value);
  VEC_EACH (item, w.sources) fits &= item.is_constant || item.type.size <= sizeof(value);
  if (!fits)
    pool_fail(p, ADJIT_LIMIT, "a closure and its entry may have %d parameters each, and values of %zu bytes",
              MOST_ARGUMENTS, sizeof(value));
  VEC_EACH_INDEXED (item, i, w.sources) closure->sources[i] = item;
  VEC_EACH_INDEXED (type, index, w.parameters) {
    closure->parameters[index] = type;
    closure->types[index] = abi_ffi_type(type);
  }
  closure->mapping = w;
  closure->mapping.sources.at = closure->sources;
  closure->mapping.parameters.at = closure->parameters;
}

static void keep_constants(pool *p, adjit_closure *closure, void **constants) {
  VEC_EACH_INDEXED (w, i, closure->mapping.sources) {
    if (!w.is_constant) continue;
    if (!constants || !*constants)
      pool_fail(p, ADJIT_INVALID_ARGUMENT,
                "the closure needs the address of a value for the entry's argument %zu, counting from "
                "0, but it is NULL",
                i);
    closure->constants[i] = pool_require(p, malloc(w.type.size + 1));
    memcpy(closure->constants[i], *constants++, w.type.size);
  }
}

static void write_page(pool *p, adjit_closure *closure) {
  void *page = mmap(NULL, JIT_HOST_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) pool_out_of_memory(p);
  closure->page = page;
  if (ffi_prep_cif(&closure->interface, FFI_DEFAULT_ABI, (unsigned)closure->mapping.parameters.count,
                   abi_ffi_type(closure->mapping.result), closure->types) != FFI_OK ||
      ffi_prep_closure_loc(page, &closure->interface, respond, closure, page) != FFI_OK ||
      mprotect(page, JIT_HOST_PAGE_BYTES, PROT_READ | PROT_EXEC) != 0)
    pool_fail(p, ADJIT_INTERNAL_ERROR, "libffi or the system would not make an executable closure");
}

typedef struct {
  const char *signature, *arguments;
  void **constants;
  adjit_closure *made;
} closure_job;

static void build(pool *p, void *context) {
  const closure_job *job = context;
  const abi_classes entry = abi_parse(p, job->made->derivative->abi);
  keep_argument_map(p, job->made, argument_map_parse(p, job->signature, job->arguments, entry));
  keep_constants(p, job->made, job->constants);
  write_page(p, job->made);
}

adjit_status adjit_closure_create(adjit_derivative *derivative, const char *signature, const char *arguments,
                                  void **constants, adjit_closure **closure) {
  REQUIRE_OUTPUT(closure);
  REQUIRE(derivative);
  REQUIRE(signature);
  REQUIRE(arguments);
  if (!adjit_entry(derivative, ADJIT_WHOLE)) return ADJIT_INVALID_ARGUMENT;
  closure_job job = {signature, arguments, constants, calloc(1, sizeof *job.made)};
  if (!job.made) return error_out_of_memory();
  job.made->derivative = derivative_retain(derivative);
  adjit_status status = pool_run(build, &job);
  if (status == ADJIT_OK)
    *closure = job.made;
  else
    adjit_closure_destroy(job.made);
  return status;
}

void adjit_closure_destroy(adjit_closure *closure) {
  if (!closure) return;
  if (closure->page) munmap(closure->page, JIT_HOST_PAGE_BYTES);
  for (size_t i = 0; i < MOST_ARGUMENTS; i++) free(closure->constants[i]);
  adjit_derivative_destroy(closure->derivative);
  free(closure);
}

adjit_fn adjit_closure_entry(const adjit_closure *closure) {
  if (!closure) error_set(ADJIT_INVALID_ARGUMENT, "the closure is NULL");
  return closure ? (adjit_fn)closure->page : NULL;
}
