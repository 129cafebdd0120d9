#include "api/spec/caller.h"

#include <stdlib.h>
#include <string.h>

void caller_prepare(pool *p, caller *c, const char *abi, jit_caller *const *compiled) {
  const abi_classes types = abi_parse(p, abi);
  *c = (caller){.count = types.count - 1, .result_bytes = types.at[0].size, .compiled = compiled};
  if (!abi_suits_libffi(abi)) return;
  c->types = (ffi_type **)pool_require(p, calloc(types.count, sizeof *c->types));
  VEC_EACH_INDEXED (type, i, types) c->types[i] = abi_ffi_type(type);
  for (size_t replay = 0; replay < COUNT_OF(c->interfaces); replay++)
    if (ffi_prep_cif(&c->interfaces[replay], FFI_DEFAULT_ABI, (unsigned)c->count,
                     replay ? &ffi_type_void : c->types[0], c->types + 1) != FFI_OK)
      pool_fail(p, ADJIT_INTERNAL_ERROR, "libffi would not prepare a call");
}

void caller_clear(caller *c) { free((void *)c->types); }

void caller_call(const caller *c, adjit_part part, adjit_fn entry, void *result, void **arguments) {
  if (!c->types) {
    c->compiled[part](entry, result, arguments);
    return;
  }
  ffi_arg answer = 0; // libffi fills a whole word
  ffi_call((ffi_cif *)&c->interfaces[part == ADJIT_REPLAY], entry, &answer, arguments);
  if (result && part != ADJIT_REPLAY) memcpy(result, &answer, c->result_bytes);
}
